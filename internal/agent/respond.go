package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"perch/internal/agent/brain"
	"perch/internal/agent/history"
	"perch/internal/llm"
)

// reply is the assistant's next message.
type reply struct {
	history.Message
	cutOff bool
}

// respond gets the next reply. It makes room for it, and mends what the provider refuses.
func (r *run) respond(ctx context.Context) (reply, error) {
	for r.crowded() {
		if shrunk, err := r.makeRoom(ctx); err != nil {
			return reply{}, err
		} else if !shrunk {
			if !r.mind.NeverCuts {
				r.warn(fmt.Sprintf("This message and the tools may not fit in the context of %s, which may then cut them without a word.", r.mind.Name))
			}
			break
		}
	}
	for {
		request, err := r.brainRequest(ctx)
		if err != nil {
			return reply{}, err
		}
		request.NoCalls = r.guard.mustAnswer
		if request.NoCalls {
			request.Messages[len(request.Messages)-1].Text += "\n\n[No more calls can be made. Answer the user's message now.]"
		}
		said, err := r.consult(ctx, request)
		if err == nil {
			return said, nil
		}
		if errors.Is(err, errMustAnswer) {
			continue
		}
		if said.Text != "" || ctx.Err() != nil {
			return said, brainError{err}
		}
		if err := r.mend(ctx, request, err); err != nil {
			return said, err
		}
	}
}

// consult makes one request, and shows its answer as it comes.
func (r *run) consult(ctx context.Context, request brain.Request) (reply, error) {
	r.noteBeginning(r.mind, request)
	request.Tools = r.narrowed(request.Tools)
	lent := &loan{run: r}
	if r.mind.Reach.borrowsServers() && !request.NoCalls && len(r.offer.Tools) > 0 {
		end, err := lent.begin(ctx)
		if err != nil {
			return reply{}, err
		}
		defer end()
		request.Servers = lent.servers
	}
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	var firstToken time.Time
	began := time.Now()
	said, err := r.mind.Respond(ctx, request, func(delta brain.Delta) {
		if errors.Is(context.Cause(ctx), errMustAnswer) {
			return
		}
		for _, event := range []Event{{Type: Noticed, Text: delta.Wait}, {Type: Reasoned, Text: delta.Reasoning}, {Type: Said, Text: delta.Text}} {
			if event.Text != "" {
				r.turn.publish(event)
			}
		}
		if delta.Notice != "" {
			r.remark(Noticed, delta.Notice)
		}
		if delta.Step != nil && ctx.Err() == nil {
			firstToken, began = time.Time{}, time.Now()
			if err := lent.follow(ctx, *delta.Step); err != nil {
				abort(err)
			}
		} else if firstToken.IsZero() && delta.Wait+delta.Notice == "" {
			firstToken = time.Now()
		}
	})
	err = cmp.Or(context.Cause(ctx), err)
	estimate := r.weigh(request)
	if !r.mind.NeverCuts && wasCut(estimate, said.Usage.PromptTokens) {
		r.warn(fmt.Sprintf("%s read only %d tokens of a longer prompt. Raise its context there, and set the backend's context in config.yaml.", r.mind.Name, said.Usage.PromptTokens))
	}
	usage := &history.Usage{Usage: said.Usage, Brain: r.mind.Name, Context: r.mind.Context}
	if usage.PromptTokens == 0 {
		usage.PromptTokens, usage.AnswerTokens, usage.Estimated = estimate, messageTokens(said.Message)+tokens(said.Reasoning), true
	}
	// Calls, and an answer that came in one piece, show nothing of when writing began.
	if firstToken.IsZero() || len(said.Calls) > 0 || time.Since(firstToken) < 10*time.Millisecond {
		firstToken = began
	}
	usage.TokensPerSecond = math.Round(10*float64(usage.AnswerTokens)/max(time.Since(firstToken).Seconds(), 0.001)) / 10
	return reply{Message: history.Message{Message: said.Message, Usage: usage}, cutOff: said.CutOff}, err
}

// mend changes what a refused request held, and says so. It returns the error that ends the brain's try, if it cannot.
func (r *run) mend(ctx context.Context, request brain.Request, failure error) error {
	if errors.Is(failure, brain.ErrTooLong) {
		if shrunk, err := r.makeRoom(ctx); shrunk || err != nil {
			return err
		}
		return brainError{fmt.Errorf("this message does not fit in the context of %s; send less, or use a larger context", r.mind.Name)}
	}
	refusal, refused := errors.AsType[*brain.Refusal](failure)
	if !refused {
		return brainError{failure}
	}
	hasImages := slices.ContainsFunc(request.Messages, func(message llm.Message) bool { return len(message.Images) > 0 })
	culprit := refusal.Culprit(request.Tools)
	ofTools := len(request.Tools) > 0 && (refusal.OfSchemas() || culprit != "")
	switch {
	case hasImages && refusal.OfImages() && culprit == "":
		r.blind = true
		r.warn(fmt.Sprintf("%s does not take this chat's images, and is told only that they are there.", r.mind.Name))
	case r.kit.setAside(culprit):
		r.warn(fmt.Sprintf("%s refuses the schema of the tool %s, which is set aside and reached through %s.", r.mind.Name, culprit, callTool))
	case ofTools && !r.kit.simple:
		r.kit.simplify()
		r.plainSchemas.Store(r.mind.Name, true)
		r.warn(fmt.Sprintf("%s refuses the tools' schemas, and gets simpler ones.", r.mind.Name))
	case ofTools && !r.kit.onDemand:
		r.kit.deferAll()
		r.warn(fmt.Sprintf("%s still refuses the tools, and reaches them through %s and %s.", r.mind.Name, searchTools, callTool))
		return r.match(ctx)
	default:
		return brainError{failure}
	}
	return nil
}

// wasCut reports whether a model read far fewer tokens than any tokenizer makes of a prompt.
func wasCut(estimate, promptTokens int) bool {
	return promptTokens > 1000 && 3*estimate > 8*promptTokens
}
