package brain

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// prose passes a reply's text on, less what a server should have parsed out of
// it: a leading <think> block, and calls that are written as markup.
type prose struct {
	tools []Tool
	emit  func(Delta)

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

func (p *prose) write(text string) {
	p.held += text
	if !p.begun {
		start := strings.TrimLeft(p.held, " \n")
		if len(start) < len(thinkOpen) && strings.HasPrefix(thinkOpen, start) {
			return
		}
		p.begun = true
		if thought, opens := strings.CutPrefix(start, thinkOpen); opens {
			p.held, p.thinking = thought, true
		}
	}
	if p.thinking {
		at, closed := findMarker(p.held, thinkClose)
		if at > 0 {
			p.emit(Delta{Reasoning: p.held[:at]})
		}
		p.held = p.held[at:]
		if !closed {
			return
		}
		p.held = p.held[len(thinkClose):]
		p.thinking, p.thought = false, true
	}
	if p.thought && p.shown.Len() == 0 {
		p.held = strings.TrimLeft(p.held, "\n")
	}
	if len(p.tools) == 0 {
		p.show(len(p.held))
	}
	for !p.calling {
		at, found := findMarker(p.held, callOpen, functionOpen)
		p.show(at)
		if !found {
			return
		}
		p.calling = !inQuotation(p.shown.String())
		if !p.calling {
			p.show(1)
		}
	}
}

func (p *prose) show(n int) {
	if n > 0 {
		p.shown.WriteString(p.held[:n])
		p.emit(Delta{Text: p.held[:n]})
		p.held = p.held[n:]
	}
}

// end returns the text, and the calls that were written in it if those are wanted.
func (p *prose) end(wantCalls bool) (text string, calls []Call) {
	if p.calling && wantCalls {
		calls, p.held = readWrittenCalls(p.held, p.tools)
	}
	p.show(len(p.held))
	return p.shown.String(), calls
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
func readWrittenCalls(text string, tools []Tool) (calls []Call, rest string) {
	for {
		call, after := readWrittenCall(strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(text), callOpen)), tools)
		if call.Name == "" {
			return calls, text
		}
		calls = append(calls, call)
		text = strings.TrimPrefix(strings.TrimSpace(after), callClose)
	}
}

func readWrittenCall(text string, tools []Tool) (call Call, rest string) {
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
	i := slices.IndexFunc(tools, func(tool Tool) bool { return tool.Name == strings.Trim(name, `" `) })
	if !closed || i < 0 {
		return Call{}, text
	}
	body = strings.TrimSpace(body)
	if !IsObject(body) {
		if body, closed = readParameters(body, tools[i].Schema); !closed {
			return Call{}, text
		}
	}
	return Call{ID: NewCallID(), Name: tools[i].Name, Arguments: body}, rest
}

// readParameters makes a JSON object of <parameter=name>value</parameter> elements.
func readParameters(text string, schema json.RawMessage) (arguments string, ok bool) {
	values := object{}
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
