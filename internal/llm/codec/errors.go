package codec

import (
	"cmp"
	"errors"
	"net/http"

	"github.com/tidwall/gjson"

	"perch/internal/llm"
)

// Refusal returns err as a client is to see it. What is no [*llm.Error] means that the model is not available.
func Refusal(err error) *llm.Error {
	if known, ok := errors.AsType[*llm.Error](err); ok {
		return &llm.Error{Status: cmp.Or(known.Status, http.StatusBadGateway), Code: known.Code, Message: err.Error()}
	}
	return &llm.Error{Status: http.StatusServiceUnavailable, Message: err.Error()}
}

// ErrorBody has the shape that the clients of both OpenAI and Anthropic read.
func ErrorBody(err error) Object {
	refusal := Refusal(err)
	detail := Object{"message": refusal.Message, "type": "api_error", "code": nil, "param": nil}
	switch status := refusal.Status; {
	case status == http.StatusUnauthorized:
		detail["type"] = "authentication_error"
	case status == http.StatusForbidden:
		detail["type"] = "permission_error"
	case status == http.StatusNotFound:
		detail["type"] = "not_found_error"
	case status < http.StatusInternalServerError:
		detail["type"] = "invalid_request_error"
	}
	if refusal.Code != "" {
		detail["code"] = refusal.Code
	}
	return Object{"type": "error", "error": detail}
}

// ErrorMessage finds the sentence in any provider's or engine's error body. If there is none, it is the whole body.
func ErrorMessage(body string) string {
	for _, path := range []string{"error.message", "0.error.message", "error", "message", "detail"} {
		if message := gjson.Get(body, path).Str; message != "" {
			return message
		}
	}
	return body
}

// IsError reports whether an event of a stream is an error.
func IsError(event gjson.Result) bool {
	return event.Get("error").Type != gjson.Null || event.Get("object").Str == "error"
}
