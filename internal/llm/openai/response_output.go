package openai

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"perch/internal/httpx"
	"perch/internal/llm"
	"perch/internal/llm/codec"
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

func endStatus(reply llm.Reply) string {
	if reply.Finish == llm.CutOff {
		return incomplete
	}
	return completed
}

type outputItem struct {
	kind, id string
	call     *llm.Call
	text     strings.Builder
}

func newItem(kind, text string, call *llm.Call) *outputItem {
	item := &outputItem{kind: kind, id: codec.NewID("item_"), call: call}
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
		return object{"id": i.id, "status": status, "type": "message", "role": llm.Assistant, "content": content}
	}
}

// envelope repeats the request's settings, without which a client that validates refuses the response.
func (r *Response) envelope(status string, output []any) object {
	return object{
		"id": r.id, "object": "response", "created_at": r.created, "model": r.model, "status": status, "output": output,
		"error": nil, "incomplete_details": nil, "metadata": r.body.Metadata, "instructions": r.body.Instructions,
		"tools": r.body.Tools.Or("[]"), "tool_choice": r.body.ToolChoice.Or(`"auto"`), "parallel_tool_calls": r.body.ParallelCalls.Type != gjson.False,
		"temperature": r.body.Temperature, "top_p": r.body.TopP,
	}
}

func (r *Response) conclude(reply llm.Reply, output []any) object {
	response := r.envelope(endStatus(reply), output)
	if reply.Finish == llm.CutOff {
		response["incomplete_details"] = object{"reason": "max_output_tokens"}
	}
	response["usage"] = object{
		"input_tokens": reply.Usage.PromptTokens, "output_tokens": reply.Usage.AnswerTokens, "total_tokens": reply.Usage.PromptTokens + reply.Usage.AnswerTokens,
		"input_tokens_details":  object{"cached_tokens": reply.Usage.CachedTokens, "cache_write_tokens": 0},
		"output_tokens_details": object{"reasoning_tokens": 0}, // the engines do not count them apart
	}
	return response
}

// Whole is the body of an answer that is not streamed.
func (r *Response) Whole(reply llm.Reply) any {
	var items []*outputItem
	if reply.Reasoning != "" {
		items = append(items, newItem(reasoningItem, reply.Reasoning, nil))
	}
	if reply.Text != "" {
		items = append(items, newItem(textItem, reply.Text, nil))
	}
	for _, call := range reply.Calls {
		items = append(items, newItem(callItem, call.Arguments, &call))
	}
	output := make([]any, len(items))
	for i, item := range items {
		status := completed
		if i == len(items)-1 {
			status = endStatus(reply)
		}
		output[i] = item.render(status)
	}
	return r.conclude(reply, output)
}

// send sends the event response.KIND.
func (r *Response) send(events *httpx.Events, kind string, event object) {
	if !events.Started() && kind != "created" {
		r.send(events, "created", object{"response": r.envelope(inProgress, []any{})})
	}
	event["type"], event["sequence_number"] = "response."+kind, r.sequence
	r.sequence++
	events.Send("response."+kind, event)
}

// sendContent sends an event about what the open item holds.
func (r *Response) sendContent(events *httpx.Events, kind string, event object) {
	event["item_id"], event["output_index"] = r.open.id, len(r.finished)
	if r.open.kind != callItem {
		event["content_index"] = 0
	}
	if strings.HasPrefix(kind, textItem) {
		event["logprobs"] = []any{}
	}
	r.send(events, kind, event)
}

// Send streams a piece of text or reasoning.
func (r *Response) Send(events *httpx.Events, event llm.Event) {
	if event.Reasoning != "" {
		r.sendDelta(events, reasoningItem, event.Reasoning, nil)
	} else {
		r.sendDelta(events, textItem, event.Text, nil)
	}
}

// sendDelta first begins an item, unless the text goes on with the open one.
func (r *Response) sendDelta(events *httpx.Events, kind, text string, call *llm.Call) {
	if r.open == nil || r.open.kind != kind || kind == callItem {
		r.closeItem(events, completed)
		r.open = newItem(kind, "", call)
		r.send(events, "output_item.added", object{"output_index": len(r.finished), "item": r.open.render(inProgress)})
		if kind != callItem {
			r.sendContent(events, "content_part.added", object{"part": r.open.part()})
		}
	}
	r.open.text.WriteString(text)
	r.sendContent(events, kind+".delta", object{"delta": text})
}

func (r *Response) closeItem(events *httpx.Events, status string) {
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

// End streams the reply's calls, and ends the stream.
func (r *Response) End(events *httpx.Events, reply llm.Reply) {
	for _, call := range reply.Calls {
		r.sendDelta(events, callItem, call.Arguments, &call)
	}
	r.closeItem(events, endStatus(reply))
	r.send(events, endStatus(reply), object{"response": r.conclude(reply, r.finished)})
}

// Fail ends a stream with an error.
func (r *Response) Fail(events *httpx.Events, err error) {
	response := r.envelope(failed, r.finished)
	response["error"] = object{"code": cmp.Or(codec.Refusal(err).Code, "server_error"), "message": err.Error()}
	r.send(events, failed, object{"response": response})
}
