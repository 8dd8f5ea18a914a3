package prompted

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"perch/internal/llm"

	"github.com/tidwall/gjson"
)

// Lenient wraps a model whose server may leave markup in the text. It turns a leading
// <think> block into reasoning, and calls that are written as tags into real calls.
type Lenient struct{ llm.Model }

// Chat implements [llm.Model].
func (m Lenient) Chat(ctx context.Context, request llm.Request, emit func(llm.Event)) (llm.Reply, error) {
	var reasoning strings.Builder
	filter := markupFilter{tools: request.Tools, emit: func(event llm.Event) {
		reasoning.WriteString(event.Reasoning)
		emit(event)
	}}
	reply, err := m.Model.Chat(ctx, request, func(event llm.Event) {
		if event.Text != "" {
			filter.write(event.Text)
		} else {
			filter.emit(event)
		}
	})
	text, written := filter.end(err == nil && len(reply.Calls) == 0 && reply.Finish != llm.Filtered)
	reply.Text, reply.Reasoning, reply.Calls = text, reasoning.String(), append(reply.Calls, written...)
	return reply, err
}

// markupFilter passes a reply's text on, and holds back what may turn out to be markup.
type markupFilter struct {
	tools []llm.Tool
	emit  func(llm.Event)

	shown    strings.Builder
	held     string
	begun    bool // past the place where thinking may open
	thinking bool
	thought  bool
	calling  bool // held begins with a call's markup
}

const (
	thinkOpen, thinkClose = "<think>", "</think>"
	callOpen, callClose   = "<tool_call>", "</tool_call>"
	functionOpen          = "<function="
)

func (f *markupFilter) write(text string) {
	f.held += text
	if !f.begun {
		start := strings.TrimLeft(f.held, " \n")
		if len(start) < len(thinkOpen) && strings.HasPrefix(thinkOpen, start) {
			return
		}
		f.begun = true
		if thought, opens := strings.CutPrefix(start, thinkOpen); opens {
			f.held, f.thinking = thought, true
		}
	}
	if f.thinking {
		at, closed := findMarker(f.held, thinkClose)
		if at > 0 {
			f.emit(llm.Event{Reasoning: f.held[:at]})
		}
		f.held = f.held[at:]
		if !closed {
			return
		}
		f.held = f.held[len(thinkClose):]
		f.thinking, f.thought = false, true
	}
	if f.thought && f.shown.Len() == 0 {
		f.held = strings.TrimLeft(f.held, "\n")
	}
	if len(f.tools) == 0 {
		f.show(len(f.held))
	}
	for !f.calling {
		at, found := findMarker(f.held, callOpen, functionOpen)
		f.show(at)
		if !found {
			return
		}
		f.calling = !inQuotation(f.shown.String())
		if !f.calling {
			f.show(1)
		}
	}
}

func (f *markupFilter) show(n int) {
	if n > 0 {
		f.shown.WriteString(f.held[:n])
		f.emit(llm.Event{Text: f.held[:n]})
		f.held = f.held[n:]
	}
}

// end returns the text, and the calls that were written in it if those are wanted.
func (f *markupFilter) end(wantCalls bool) (text string, calls []llm.Call) {
	if f.calling && wantCalls {
		calls, f.held = readWrittenCalls(f.held, f.tools)
	}
	f.show(len(f.held))
	return f.shown.String(), calls
}

// findMarker returns where the first of markers begins, or where text ends in what may become one.
func findMarker(text string, markers ...string) (at int, found bool) {
	for at := range len(text) {
		for _, marker := range markers {
			if found := strings.HasPrefix(text[at:], marker); found || strings.HasPrefix(marker, text[at:]) {
				return at, found
			}
		}
	}
	return len(text), false
}

// inQuotation reports whether what follows before is in a code fence, a code span or a quotation.
func inQuotation(before string) bool {
	line := before[strings.LastIndex(before, "\n")+1:]
	open := func(text, mark string) bool { return strings.Count(text, mark)%2 == 1 }
	return open(before, "```") || open(before, "~~~") || open(line, "`") || open(line, `"`) ||
		strings.Count(line, "“") > strings.Count(line, "”") || strings.HasSuffix(line, "'") || strings.HasPrefix(strings.TrimSpace(line), ">")
}

// readWrittenCalls reads whole calls of offered tools from the start of text.
func readWrittenCalls(text string, tools []llm.Tool) (calls []llm.Call, rest string) {
	for {
		call, after := readWrittenCall(strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(text), callOpen)), tools)
		if call.Name == "" {
			return calls, text
		}
		calls = append(calls, call)
		text = strings.TrimPrefix(strings.TrimSpace(after), callClose)
	}
}

func readWrittenCall(text string, tools []llm.Tool) (call llm.Call, rest string) {
	var name, body string
	var closed bool
	if function, isFunction := strings.CutPrefix(text, functionOpen); isFunction {
		name, function, _ = strings.Cut(function, ">")
		body, rest, closed = strings.Cut(function, "</function>")
	} else {
		var written json.RawMessage
		decoder := json.NewDecoder(strings.NewReader(text))
		closed = decoder.Decode(&written) == nil
		name, rest = gjson.GetBytes(written, "name").Str, text[decoder.InputOffset():]
		given := gjson.GetBytes(written, "[arguments,parameters].0")
		body = cmp.Or(given.Str, given.Raw)
	}
	i := slices.IndexFunc(tools, func(tool llm.Tool) bool { return tool.Name == strings.Trim(name, `" `) })
	if !closed || i < 0 {
		return llm.Call{}, text
	}
	body = strings.TrimSpace(body)
	if !llm.IsObject(body) {
		if body, closed = readParameters(body, tools[i].Schema); !closed {
			return llm.Call{}, text
		}
	}
	return llm.Call{ID: llm.NewCallID(), Name: tools[i].Name, Arguments: body}, rest
}

// readParameters makes a JSON object of <parameter=name>value</parameter> elements.
func readParameters(text string, schema json.RawMessage) (arguments string, ok bool) {
	values := map[string]any{}
	for ; text != ""; text = strings.TrimSpace(text) {
		var name, value string
		if text, ok = strings.CutPrefix(text, "<parameter="); !ok {
			return "", false
		}
		name, text, _ = strings.Cut(text, ">")
		if value, text, ok = strings.Cut(text, "</parameter>"); !ok {
			return "", false
		}
		value = strings.TrimSuffix(strings.TrimPrefix(value, "\n"), "\n")
		values[name] = value
		wantsText := gjson.GetBytes(schema, "properties."+gjson.Escape(name)+".type").Str == "string"
		if !wantsText && json.Valid([]byte(value)) {
			values[name] = json.RawMessage(value)
		}
	}
	encoded, err := json.Marshal(values)
	return string(encoded), err == nil
}
