package eval

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"perch/internal/llm"
)

// recorder is a model that remembers what one case asked of it.
type recorder struct {
	llm.Model

	mu sync.Mutex
	// prompt is the first request, as text.
	prompt  string
	tokens  int
	writing float64
	// failure is the last request's.
	failure error
}

// Chat implements [llm.Model].
func (r *recorder) Chat(ctx context.Context, request llm.Request, emit func(llm.Event)) (llm.Reply, error) {
	began := time.Now()
	reply, err := r.Model.Chat(ctx, request, emit)
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.prompt == "" {
		r.prompt = describe(request)
	}
	if r.failure = err; ctx.Err() != nil {
		r.failure = nil
	}
	if tokens := reply.Usage.AnswerTokens; tokens > 0 && reply.TokensPerSecond > 0 {
		r.tokens, r.writing = r.tokens+tokens, r.writing+float64(tokens)/reply.TokensPerSecond
	} else if tokens > 0 {
		r.tokens, r.writing = r.tokens+tokens, r.writing+time.Since(began).Seconds()
	}
	return reply, err
}

// caseStatuses are the refusals that one request can cause. An engine answers 500 to a call that it cannot parse.
var caseStatuses = []int{0, http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity, http.StatusInternalServerError}

// outage returns the last failure if it says nothing of the case, as a wrong key or a lost connection does not.
func (r *recorder) outage() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	refusal, refused := errors.AsType[*llm.Error](r.failure)
	if errors.Is(r.failure, llm.ErrTooLong) || refused && slices.Contains(caseStatuses, refusal.Status) {
		return nil
	}
	return r.failure
}

// describe writes out a request for the person.
func describe(request llm.Request) string {
	var parts []string
	if request.System != "" {
		parts = append(parts, "System: "+request.System)
	}
	for _, tool := range request.Tools {
		parts = append(parts, fmt.Sprintf("Tool %s: %s\n%s", tool.Name, tool.Description, gjson.GetBytes(tool.Schema, "@ugly").Raw))
	}
	return strings.Join(append(parts, llm.Transcript(request.Messages...)), "\n\n")
}
