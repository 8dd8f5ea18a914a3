package front

import (
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"perch/internal/local/chat"
	"perch/internal/transport"
)

// responses is OpenAI's Responses API, without stored conversations.
type responses struct {
	Instructions string `json:"instructions"`
	Input        loose  `json:"input"`
	Tools        loose  `json:"tools"`
	ToolChoice   loose  `json:"tool_choice"`
	Text         loose  `json:"text"`
	Reasoning    loose  `json:"reasoning"`
	MaxTokens    int    `json:"max_output_tokens"`
	Previous     string `json:"previous_response_id"`
	Stream       bool   `json:"stream"`
	chat.Sampling

	id       string
	created  int64
	sequence int
	finished []any       // the items that were streamed whole
	open     *outputItem // the one that is being streamed
}

func (r *responses) request() (chat.Request, bool, error) {
	r.id, r.created, r.finished = chat.NewID("resp_"), time.Now().Unix(), []any{}
	request := chat.Request{
		Schema: readFormat(r.Text.Get("format")), MaxTokens: max(0, r.MaxTokens), Sampling: r.Sampling,
		NoThinking: r.Reasoning.Get("effort").Str == "none",
	}
	if r.Previous != "" {
		return request, false, chat.Invalid("perch stores no responses; leave out previous_response_id, and send the whole conversation as input")
	}
	if r.Instructions != "" {
		request.Messages = append(request.Messages, chat.Message{Role: chat.System, Text: r.Instructions})
	}
	for _, item := range r.Input.Array() {
		message, err := readItem(item)
		if err != nil {
			return request, false, err
		}
		// One turn of the assistant's is several items here.
		if last := len(request.Messages) - 1; last >= 0 && message.Role == chat.Assistant && request.Messages[last].Role == chat.Assistant {
			turn := &request.Messages[last]
			turn.Text, turn.Calls = turn.Text+message.Text, append(turn.Calls, message.Calls...)
		} else {
			request.Messages = append(request.Messages, message)
		}
	}
	err := readTools(&request, r.Tools.Result, r.ToolChoice.Result)
	return request, r.Stream, err
}

func readItem(item gjson.Result) (chat.Message, error) {
	switch kind := item.Get("type").Str; {
	case item.Type == gjson.String:
		return chat.Message{Role: chat.User, Text: item.Str}, nil
	case kind == "" || kind == "message":
		return readContent(item.Get("role").Str, item.Get("content"))
	case kind == "reasoning":
		return chat.Message{Role: chat.Assistant, Reasoning: item.Get("content.0.text").Str}, nil
	case kind == "function_call":
		call := chat.Call{ID: item.Get("call_id").Str, Name: item.Get("name").Str, Arguments: item.Get("arguments").Str}
		return chat.Message{Role: chat.Assistant, Calls: []chat.Call{call}}, nil
	case kind == "function_call_output":
		message, err := readContent(chat.ToolRole, item.Get("output"))
		message.CallID = item.Get("call_id").Str
		return message, err
	default:
		return chat.Message{}, chat.Invalid("an input item of the type %q is not supported", kind)
	}
}

// The kinds of output item, by the name that their events carry.
const (
	textItem      = "output_text"
	reasoningItem = "reasoning_text"
	callItem      = "function_call_arguments"
)

type outputItem struct {
	kind, id string
	call     *chat.Call
	text     strings.Builder
}

func newItem(kind, text string, call *chat.Call) *outputItem {
	item := &outputItem{kind: kind, id: chat.NewID("item_"), call: call}
	item.text.WriteString(text)
	return item
}

func (i *outputItem) part() object {
	return object{"type": i.kind, "text": i.text.String(), "annotations": []any{}}
}

func (i *outputItem) render(status string) object {
	item := object{"id": i.id, "status": status, "content": []any{}}
	if status == "completed" {
		item["content"] = []any{i.part()}
	}
	switch i.kind {
	case callItem:
		return object{"id": i.id, "status": status, "type": "function_call", "call_id": i.call.ID, "name": i.call.Name, "arguments": i.text.String()}
	case reasoningItem:
		item["type"], item["summary"] = "reasoning", []any{}
	default:
		item["type"], item["role"] = "message", chat.Assistant
	}
	return item
}

func (r *responses) envelope(status string, output []any) object {
	return object{"id": r.id, "object": "response", "created_at": r.created, "model": ModelID, "status": status, "output": output}
}

func (r *responses) conclude(said answer, output []any) object {
	response := r.envelope("completed", output)
	if said.CutOff {
		response["status"], response["incomplete_details"] = "incomplete", object{"reason": "max_output_tokens"}
	}
	usage := tokenUsage(said)
	usage["total_tokens"] = said.PromptTokens + said.AnswerTokens
	response["usage"] = usage
	return response
}

func (r *responses) whole(said answer) any {
	output := []any{}
	if said.reasoning != "" {
		output = append(output, newItem(reasoningItem, said.reasoning, nil).render("completed"))
	}
	if said.text != "" {
		output = append(output, newItem(textItem, said.text, nil).render("completed"))
	}
	for _, call := range said.calls {
		output = append(output, newItem(callItem, call.Arguments, &call).render("completed"))
	}
	return r.conclude(said, output)
}

func (r *responses) send(events *transport.Events, kind string, event object) {
	if !events.Started() && kind != "response.created" {
		r.send(events, "response.created", object{"response": r.envelope("in_progress", []any{})})
	}
	event["type"], event["sequence_number"] = kind, r.sequence
	r.sequence++
	events.Send(kind, event)
}

// sendAboutItem sends an event about the open item.
func (r *responses) sendAboutItem(events *transport.Events, kind, field string, value any) {
	r.send(events, "response."+kind, object{"item_id": r.open.id, "output_index": len(r.finished), "content_index": 0, field: value})
}

func (r *responses) piece(events *transport.Events, delta chat.Delta) {
	kind, text := textItem, delta.Text
	switch {
	case delta.Call != nil:
		kind, text = callItem, delta.Call.Arguments
	case delta.Reasoning != "":
		kind, text = reasoningItem, delta.Reasoning
	}
	if r.open == nil || r.open.kind != kind || kind == callItem {
		r.closeItem(events)
		r.open = newItem(kind, "", delta.Call)
		r.sendAboutItem(events, "output_item.added", "item", r.open.render("in_progress"))
		if kind != callItem {
			r.sendAboutItem(events, "content_part.added", "part", r.open.part())
		}
	}
	r.open.text.WriteString(text)
	r.sendAboutItem(events, kind+".delta", "delta", text)
}

func (r *responses) closeItem(events *transport.Events) {
	switch {
	case r.open == nil:
		return
	case r.open.kind == callItem:
		r.sendAboutItem(events, callItem+".done", "arguments", r.open.text.String())
	default:
		r.sendAboutItem(events, r.open.kind+".done", "text", r.open.text.String())
		r.sendAboutItem(events, "content_part.done", "part", r.open.part())
	}
	item := r.open.render("completed")
	r.sendAboutItem(events, "output_item.done", "item", item)
	r.finished = append(r.finished, item)
}

func (r *responses) end(events *transport.Events, said answer) {
	r.closeItem(events)
	response := r.conclude(said, r.finished)
	r.send(events, "response."+response["status"].(string), object{"response": response})
}

func (r *responses) fail(events *transport.Events, err error) {
	response := r.envelope("failed", r.finished)
	response["error"] = object{"code": "server_error", "message": err.Error()}
	r.send(events, "response.failed", object{"response": response})
}
