package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"perch/internal/agent"
	"perch/internal/agent/history"
	"perch/internal/api"
	"perch/internal/plain"
	"perch/internal/tool"
)

// turnResult is what `chat --json` prints.
type turnResult struct {
	ChatID string `json:"chat_id"`
	// Answer is the text after the last call.
	Answer  string       `json:"answer"`
	Calls   []callResult `json:"tool_calls"`
	Notices []string     `json:"notices"`
	// Usage is the last reply's.
	Usage *history.Usage `json:"usage,omitempty"`
	Error string         `json:"error,omitempty"`
}

type callResult struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
	Result    string `json:"result"`
	IsError   bool   `json:"is_error"`
}

// turnView shows a turn's events, and gathers its result.
type turnView struct {
	*app
	display
	result turnResult
	answer strings.Builder
}

func (a *app) newTurnView() *turnView {
	return &turnView{app: a, display: a.newDisplay(), result: turnResult{Calls: []callResult{}, Notices: []string{}}}
}

func (a *app) runTurn(ctx context.Context, request agent.Request) (turnResult, error) {
	view := a.newTurnView()
	var failure error
	err := api.RunTurn.Call(ctx, a.Client, request, func(event agent.Event) bool {
		failure = view.show(ctx, event)
		return failure != nil || event.IsLast()
	})
	view.Pause()
	view.result.Answer = view.answer.String()
	if err = cmp.Or(err, failure); err != nil {
		view.result.Error = err.Error()
	}
	return view.result, err
}

// How much of a call its lines show. A question shows all the arguments.
const shownArguments, shownResult = 200, 200

func (v *turnView) show(ctx context.Context, event agent.Event) error {
	switch event.Type {
	case agent.Prompted:
		v.result.ChatID = event.ChatID
		v.Wait("")
	case agent.Said:
		v.answer.WriteString(event.Text)
		v.Answer(event.Text)
	case agent.Reasoned:
		v.Reasoning(event.Text)
	case agent.Measured:
		v.result.Usage = event.Usage
	case agent.Switched:
		v.answer.Reset()
		fallthrough
	case agent.Noticed:
		v.result.Notices = append(v.result.Notices, event.Text)
		v.remark(plain.Line(event.Text))
	case agent.Called:
		v.answer.Reset()
		v.remark(fmt.Sprintf("→ %s %s", plain.Line(event.Call.Name), plain.Excerpt(event.Call.Arguments, shownArguments)))
	case agent.Progressed:
		v.Wait(progressLine(*event.Progress))
	case agent.Asked, agent.Elicited, agent.Sampling:
		v.Pause()
		return v.answerQuestion(ctx, v.result.ChatID, event)
	case agent.Decided:
		v.Wait("")
	case agent.Returned:
		v.result.Calls = append(v.result.Calls, callResult{event.Call.Name, event.Call.Arguments, event.Text, event.IsError})
		mark := "← "
		if event.IsError {
			mark = "✗ "
		}
		v.remark(mark + plain.Excerpt(event.Text, shownResult))
	case agent.Stopped:
		return errStopped
	case agent.Failed:
		return errors.New(event.Text)
	}
	return nil
}

func (v *turnView) remark(line string) {
	v.Remark(line)
	v.Wait("")
}

func progressLine(progress tool.Progress) string {
	done := fmt.Sprintf("%g", progress.Done)
	if progress.Total > 0 {
		done = fmt.Sprintf("%.0f%%", 100*progress.Done/progress.Total)
	}
	return plain.Excerpt(done+" "+progress.Message, shownResult)
}
