package brain

import (
	"encoding/json"
	"errors"
	"slices"
)

// A concession takes out of a request's body what a server has refused by name, and reports whether there was any.
type concession func(body object, refusal *Refusal) bool

// concede applies the first of concessions that answers err, and reports whether there was one.
func concede(body object, err error, concessions []concession) bool {
	refusal, refused := errors.AsType[*Refusal](err)
	return refused && refusal.Status != 0 && refusal.OfContent() &&
		slices.ContainsFunc(concessions, func(c concession) bool { return c(body, refusal) })
}

// without drops a field that the request can do without.
func without(field string) concession {
	return func(body object, refusal *Refusal) bool {
		if body[field] == nil || !refusal.says(field) {
			return false
		}
		delete(body, field)
		return true
	}
}

var openAIConcessions = []concession{
	without("stream_options"), without("temperature"), without("stop"), newerLimit, reasoningEverywhere, reasoningNowhere,
}

// newerLimit is for OpenAI's reasoning models. Other servers know only max_tokens, and would ignore the other.
func newerLimit(body object, refusal *Refusal) bool {
	if body["max_tokens"] == nil || !refusal.says("max_completion_tokens") || !refusal.says("unsupported") {
		return false
	}
	body["max_completion_tokens"] = body["max_tokens"]
	delete(body, "max_tokens")
	return true
}

func wantsReasoning(refusal *Refusal) bool { return refusal.says("missing", "must be passed") }

// reasoningEverywhere is for a server that wants the field in another model's messages too.
func reasoningEverywhere(body object, refusal *Refusal) (changed bool) {
	if !refusal.says("reasoning_content") || !wantsReasoning(refusal) {
		return false
	}
	for _, message := range body["messages"].([]object) {
		if message["role"] == Assistant && message["reasoning_content"] == nil {
			message["reasoning_content"] = ""
			changed = true
		}
	}
	return changed
}

// reasoningNowhere is for a server that sends reasoning, and does not take it back.
func reasoningNowhere(body object, refusal *Refusal) (changed bool) {
	if wantsReasoning(refusal) {
		return false
	}
	for _, message := range body["messages"].([]object) {
		for _, field := range []string{"reasoning_details", "reasoning_content", "reasoning"} {
			if message[field] != nil && refusal.says(field, "signature") {
				delete(message, field)
				changed = true
			}
		}
	}
	return changed
}

var anthropicConcessions = []concession{without("temperature"), unsigned, thinksAnyway}

func blamesSignature(refusal *Refusal) bool {
	return refusal.says("thinking") && refusal.says("signature", "modified")
}

// unsigned drops the thinking. Its signature covers all that came before it,
// so it no longer holds once a chat is summarized or its tools change.
func unsigned(body object, refusal *Refusal) (changed bool) {
	if !blamesSignature(refusal) {
		return false
	}
	replayed := func(block any) bool {
		_, raw := block.(json.RawMessage)
		return raw
	}
	messages := body["messages"].([]anthropicMessage)
	for i, message := range messages {
		messages[i].Content = slices.DeleteFunc(message.Content, replayed)
		changed = changed || len(messages[i].Content) < len(message.Content)
	}
	return changed
}

// thinksAnyway is for a model whose thinking cannot be turned off.
func thinksAnyway(body object, refusal *Refusal) bool {
	thinking, _ := body["thinking"].(object)
	return thinking["type"] == "disabled" && !blamesSignature(refusal) && without("thinking")(body, refusal)
}
