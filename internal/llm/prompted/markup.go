package prompted

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync/atomic"

	"perch/internal/llm"

	"github.com/tidwall/gjson"
)

// Lenient wraps a model whose server may leave markup in the text. It turns what comes
// before </think> into reasoning, and calls that are written as tags into real calls.
type Lenient struct {
	llm.Model
	// OmitsThinkTag, if set, remembers whether the model's last reply closed thoughts that it had not opened.
	// The next reply is then reasoning from its first word, and nothing has to be retracted.
	OmitsThinkTag *atomic.Bool
}

// Chat implements [llm.Model].
func (m Lenient) Chat(ctx context.Context, request llm.Request, emit func(llm.Event)) (llm.Reply, error) {
	var reasoning strings.Builder
	calls := newCallFilter(request.Tools, emit)
	remembers := m.OmitsThinkTag != nil && request.Schema == nil && request.Effort != llm.NoThinking
	thoughts := thinkingFilter{presume: remembers && m.OmitsThinkTag.Load(), onlyTagged: request.Schema != nil, emit: func(event llm.Event) {
		if event.Text != "" {
			calls.write(event.Text)
			return
		}
		if event.Retract {
			calls = newCallFilter(request.Tools, emit)
		}
		reasoning.WriteString(event.Reasoning)
		emit(event)
	}}
	reply, err := m.Model.Chat(ctx, request, func(event llm.Event) {
		if event.Text != "" {
			thoughts.write(event.Text)
			return
		}
		thoughts.onlyTagged = thoughts.onlyTagged || event.Reasoning != "" // the server tells the thoughts apart itself
		thoughts.emit(event)
	})
	whole := err == nil && reply.Finish == llm.Complete
	if thoughts.end(whole); remembers && (whole || thoughts.closedAlone) {
		m.OmitsThinkTag.Store(thoughts.closedAlone)
	}
	rest := calls.rest()
	if calls.found() && err == nil && len(reply.Calls) == 0 && (whole || reply.Finish == llm.CutOff) {
		reply.Calls, rest = readWrittenCalls(rest, request.Tools)
	}
	reply.Text, reply.Reasoning = calls.end(rest), reasoning.String()
	return reply, err
}

const (
	callOpen, callClose = "<tool_call>", "</tool_call>"
	functionOpen        = "<function="
)

// newCallFilter holds back the calls of a reply, if there are tools to call.
func newCallFilter(tools []llm.Tool, emit func(llm.Event)) *holdFilter {
	if len(tools) == 0 {
		return &holdFilter{emit: emit}
	}
	return &holdFilter{emit: emit, anywhere: []string{callOpen, functionOpen}}
}

// readWrittenCalls reads whole calls from the start of text. As with a native call, it is for
// the caller to find the tool: the name may be a short one, or that of a tool on demand.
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
		name, rest = gjson.GetBytes(written, "[name,tool].0").Str, text[decoder.InputOffset():]
		given := gjson.GetBytes(written, "[arguments,parameters].0")
		body = cmp.Or(given.Str, given.Raw)
	}
	name = strings.Trim(name, `" `)
	if !closed || name == "" || strings.ContainsFunc(name, func(r rune) bool { return llm.LegalRune(r) != r && r != '.' }) {
		return llm.Call{}, text
	}
	var schema json.RawMessage
	if i := slices.IndexFunc(tools, func(tool llm.Tool) bool { return tool.Name == name }); i >= 0 {
		schema = tools[i].Schema
	}
	body = strings.TrimSpace(body)
	if !llm.IsObject(body) {
		if body, closed = readParameters(body, schema); !closed {
			return llm.Call{}, text
		}
	}
	return llm.Call{ID: llm.NewCallID(), Name: name, Arguments: body}, rest
}

// readParameters makes a JSON object of <parameter=name>value</parameter> elements.
// Without a schema each value stays text, which whoever finds the tool can still convert.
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
		wantsText := schema == nil || gjson.GetBytes(schema, "properties."+gjson.Escape(name)+".type").Str == "string"
		if !wantsText && json.Valid([]byte(value)) {
			values[name] = json.RawMessage(value)
		}
	}
	encoded, err := json.Marshal(values)
	return string(encoded), err == nil
}
