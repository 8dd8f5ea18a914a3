package agent

import (
	"math"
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
	// No tokenizer makes so few tokens of a whole prompt.
	if !a.profile.RefusesOverflow && usage.PromptTokens > 1000 && 3*estimate > 8*usage.PromptTokens {
		a.log.warn("%s read only %d tokens of a longer prompt. Raise its context there, and set the backend's context in config.yaml.", a.profile.Name, usage.PromptTokens)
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
