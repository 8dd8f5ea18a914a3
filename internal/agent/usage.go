package agent

import (
	"cmp"
	"math"
	"strings"
	"time"

	"perch/internal/agent/history"
	"perch/internal/llm"
)

// speedometer times the writing of a reply.
type speedometer struct{ began, firstToken time.Time }

func (s *speedometer) note(event llm.Event) {
	if event.Step != nil { // only the last of several messages is timed
		*s = speedometer{began: time.Now()}
	} else if s.firstToken.IsZero() && event.Wait+event.Notice == "" {
		s.firstToken = time.Now()
	}
}

// measure returns what a reply cost, by estimate where the model does not say. It warns if the model cut the prompt.
func (a *attempt) measure(request llm.Request, said llm.Reply, speed speedometer) *history.Usage {
	usage := &history.Usage{Usage: said.Usage, Brain: a.profile.Name, Context: a.profile.Context}
	estimate := a.profile.PromptTokens(request)
	if a.seemsCut(estimate, usage.PromptTokens) {
		backend, _, _ := strings.Cut(a.profile.Name, ":")
		a.log.warn("%s seems to have read only %d tokens of a longer prompt. Raise its context there, and set llm.backends.%s.context in config.yaml to match.",
			a.profile.Name, usage.PromptTokens, backend)
	}
	if usage.PromptTokens == 0 {
		usage.PromptTokens, usage.AnswerTokens, usage.Estimated = estimate, said.Tokens()+llm.Tokens(said.Reasoning), true
	}
	// Calls, and an answer that came in one piece, do not show when the writing began.
	start := speed.firstToken
	if start.IsZero() || len(said.Calls) > 0 || time.Since(start) < 10*time.Millisecond {
		start = speed.began
	}
	usage.TokensPerSecond = math.Round(10*float64(usage.AnswerTokens)/max(time.Since(start).Seconds(), 0.001)) / 10
	return usage
}

// seemsCut reports whether a model that has read so many tokens has dropped a part of its prompt in silence.
func (a *attempt) seemsCut(estimate, read int) bool {
	if a.profile.RefusesOverflow || read <= 1000 || estimate <= read {
		return false
	}
	// No tokenizer makes so few tokens of a whole prompt.
	if 3*estimate > 8*read {
		return true
	}
	// The estimate is too rough to show a smaller loss. But a prompt that was cut fills the
	// context to within a few tokens, and a context that is not known is usually a power of two.
	usual := 1 << int(math.Round(math.Log2(float64(read))))
	size := cmp.Or(a.profile.Context, max(usual, 2048))
	return size-4 <= read && read <= size+4
}
