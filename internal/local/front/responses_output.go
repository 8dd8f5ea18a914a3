package front

import (
	"cmp"
	"strings"

	"perch/internal/httpx"
	"perch/internal/local/chat"
)

// The kinds of output item, by the name that their events carry.
const (
	textItem      = "output_text"
	reasoningItem = "reasoning_text"
	callItem      = "function_call_arguments"
)

// The statuses of a response, and of its items.
const (
	inProgress = "in_progress"
	completed  = "completed"
	incomplete = "incomplete"
	failed     = "failed"
)

func endStatus(said answer) string {
	if said.CutOff {
		return incomplete
	}
	return completed
}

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
	part := object{"type": i.kind, "text": i.text.String()}
	if i.kind == textItem {
		part["annotations"], part["logprobs"] = []any{}, []any{}
	}
	return part
}

func (i *outputItem) render(status string) object {
	content := []any{}
	if status != inProgress {
		content = append(content, i.part())
	}
	switch i.kind {
	case callItem:
		return object{"id": i.id, "status": status, "type": "function_call", "call_id": i.call.ID, "name": i.call.Name, "arguments": i.text.String()}
	case reasoningItem:
		return object{"id": i.id, "status": status, "type": "reasoning", "summary": []any{}, "content": content}
	default:
		return object{"id": i.id, "status": status, "type": "message", "role": chat.Assistant, "content": content}
	}
}

// envelope repeats the request's settings, without which a client that validates refuses the response.
func (r *responses) envelope(status string, output []any) object {
	return object{
		"id": r.id, "object": "response", "created_at": r.created, "model": ModelID, "status": status, "output": output,
		"error": nil, "incomplete_details": nil, "metadata": r.Metadata, "instructions": r.Instructions,
		"tools": r.Tools.or("[]"), "tool_choice": r.ToolChoice.or(`"auto"`), "parallel_tool_calls": !r.delivery().oneCall,
		"temperature": r.Temperature, "top_p": r.TopP,
	}
}

func (r *responses) conclude(said answer, output []any) object {
	response := r.envelope(endStatus(said), output)
	if said.CutOff {
		response["incomplete_details"] = object{"reason": "max_output_tokens"}
	}
	response["usage"] = object{
		"input_tokens": said.PromptTokens, "output_tokens": said.AnswerTokens, "total_tokens": said.PromptTokens + said.AnswerTokens,
		"input_tokens_details":  object{"cached_tokens": said.CachedTokens, "cache_write_tokens": 0},
		"output_tokens_details": object{"reasoning_tokens": 0}, // the engines do not count them apart
	}
	return response
}

func (r *responses) whole(said answer) any {
	var items []*outputItem
	if said.reasoning != "" {
		items = append(items, newItem(reasoningItem, said.reasoning, nil))
	}
	if said.text != "" {
		items = append(items, newItem(textItem, said.text, nil))
	}
	for _, call := range said.calls {
		items = append(items, newItem(callItem, call.Arguments, &call))
	}
	output := make([]any, len(items))
	for i, item := range items {
		status := completed
		if i == len(items)-1 {
			status = endStatus(said)
		}
		output[i] = item.render(status)
	}
	return r.conclude(said, output)
}

// send sends the event response.KIND.
func (r *responses) send(events *httpx.Events, kind string, event object) {
	if !events.Started() && kind != "created" {
		r.send(events, "created", object{"response": r.envelope(inProgress, []any{})})
	}
	event["type"], event["sequence_number"] = "response."+kind, r.sequence
	r.sequence++
	events.Send("response."+kind, event)
}

// sendContent sends an event about what the open item holds.
func (r *responses) sendContent(events *httpx.Events, kind string, event object) {
	event["item_id"], event["output_index"] = r.open.id, len(r.finished)
	if r.open.kind != callItem {
		event["content_index"] = 0
	}
	if strings.HasPrefix(kind, textItem) {
		event["logprobs"] = []any{}
	}
	r.send(events, kind, event)
}

func (r *responses) piece(events *httpx.Events, delta chat.Delta) {
	kind, text := textItem, delta.Text
	switch {
	case delta.Call != nil:
		kind, text = callItem, delta.Call.Arguments
	case delta.Reasoning != "":
		kind, text = reasoningItem, delta.Reasoning
	}
	if r.open == nil || r.open.kind != kind || kind == callItem {
		r.closeItem(events, completed)
		r.open = newItem(kind, "", delta.Call)
		r.send(events, "output_item.added", object{"output_index": len(r.finished), "item": r.open.render(inProgress)})
		if kind != callItem {
			r.sendContent(events, "content_part.added", object{"part": r.open.part()})
		}
	}
	r.open.text.WriteString(text)
	r.sendContent(events, kind+".delta", object{"delta": text})
}

func (r *responses) closeItem(events *httpx.Events, status string) {
	switch {
	case r.open == nil:
		return
	case r.open.kind == callItem:
		r.sendContent(events, callItem+".done", object{"name": r.open.call.Name, "arguments": r.open.text.String()})
	default:
		r.sendContent(events, r.open.kind+".done", object{"text": r.open.text.String()})
		r.sendContent(events, "content_part.done", object{"part": r.open.part()})
	}
	item := r.open.render(status)
	r.send(events, "output_item.done", object{"output_index": len(r.finished), "item": item})
	r.finished = append(r.finished, item)
}

func (r *responses) end(events *httpx.Events, said answer) {
	r.closeItem(events, endStatus(said))
	r.send(events, endStatus(said), object{"response": r.conclude(said, r.finished)})
}

func (r *responses) fail(events *httpx.Events, err error) {
	response := r.envelope(failed, r.finished)
	response["error"] = object{"code": cmp.Or(codeOf(err), "server_error"), "message": err.Error()}
	r.send(events, failed, object{"response": response})
}
