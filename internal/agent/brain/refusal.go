package brain

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"perch/internal/plain"
)

// ErrTooLong reports a request that exceeds the model's context.
var ErrTooLong = errors.New("the conversation is too long for the model's context")

// Refusal is a provider's own word on why it does not answer.
type Refusal struct {
	Backend string
	// Status is zero for an error within a stream.
	Status int
	// Message is for the person, and body is all that was said. Neither holds the key.
	Message, body string
	header        http.Header
}

func (r *Refusal) Error() string {
	text := fmt.Sprintf("the brain %s failed: %s", r.Backend, plain.Excerpt(r.Message, 500))
	if r.Status != 0 {
		text += fmt.Sprintf(" (HTTP %d)", r.Status)
	}
	switch r.Status {
	case http.StatusUnauthorized, http.StatusForbidden:
		text += "; check the key that its api_key_env names"
	case http.StatusNotFound:
		text += "; check the model's name, and the backend's URL in config.yaml"
	}
	return text
}

// tooLongPhrases are the providers' and the engines' ways of saying [ErrTooLong].
var tooLongPhrases = []string{
	"context_length_exceeded", "exceed_context_size", "prompt is too long", "maximum context length", "context window",
	"exceeds the context", "context length of", "exceed context limit", "exceeds the maximum number of tokens", "maximum prompt length",
}

// Is reports whether the refusal is an [ErrTooLong].
func (r *Refusal) Is(target error) bool {
	if target != ErrTooLong || r.Status == http.StatusTooManyRequests {
		return false
	}
	return r.Status == http.StatusRequestEntityTooLarge || r.says(tooLongPhrases...)
}

func (r *Refusal) says(phrases ...string) bool {
	said := strings.ToLower(r.Message + r.body)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(said, phrase) })
}

// OfContent reports whether the fault may lie in what the request held. Engines answer some such with 500.
func (r *Refusal) OfContent() bool {
	return slices.Contains([]int{0, http.StatusBadRequest, http.StatusUnprocessableEntity, http.StatusInternalServerError}, r.Status)
}

// OfImages reports whether the model takes no images, or not one of these.
func (r *Refusal) OfImages() bool {
	return (r.OfContent() || r.Status == http.StatusNotFound) && r.says("image", "vision", "multimodal", "multi-modal", "must be a string", "expected a string")
}

// OfSchemas reports whether the tools' schemas are at fault.
func (r *Refusal) OfSchemas() bool {
	return r.OfContent() && r.says("grammar", "schema", "pattern", "function_declarations", "function.parameters", "repetition")
}

var toolIndex = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s)(?:.*function_declarations|tools)[.\[](\d+)`)
})

// Culprit returns the name of the one of a request's tools that the refusal blames, or "".
func (r *Refusal) Culprit(tools []Tool) (name string) {
	if !r.OfContent() {
		return ""
	}
	for _, tool := range tools {
		if len(tool.Name) > len(name) && strings.Contains(r.body, tool.Name) {
			name = tool.Name
		}
	}
	if match := toolIndex().FindStringSubmatch(r.body); name == "" && match != nil {
		if i, err := strconv.Atoi(match[1]); err == nil && i < len(tools) {
			name = tools[i].Name
		}
	}
	return name
}

// passes reports whether the same request may succeed later. Both providers may say so in a header.
func (r *Refusal) passes() bool {
	if should, err := strconv.ParseBool(r.header.Get("X-Should-Retry")); err == nil {
		return should
	}
	if errors.Is(r, ErrTooLong) || r.OfImages() || r.OfSchemas() || r.says("insufficient_quota") {
		return false
	}
	// Within a stream, llama.cpp and OpenRouter give the status as the error's code.
	switch status := cmp.Or(r.Status, int(gjson.Get(r.body, "error.code").Num)); status {
	case 0:
		return r.says("overloaded", "rate_limit", "api_error", "server_error", "timeout_error")
	case http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests:
		return true
	default:
		return status >= http.StatusInternalServerError
	}
}
