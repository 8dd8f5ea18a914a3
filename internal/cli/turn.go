package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"perch/internal/agent"
	"perch/internal/agent/history"
	"perch/internal/api"
	"perch/internal/plain"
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

// turnView shows a turn: the answer on stdout, and all else on stderr.
type turnView struct {
	*app
	result turnResult
	answer strings.Builder
	// open is the stream whose last line has no end yet, if any.
	open *os.File
}

func (a *app) runTurn(ctx context.Context, request agent.Request) (turnResult, error) {
	view := turnView{app: a, result: turnResult{Calls: []callResult{}, Notices: []string{}}}
	var failure error
	err := api.RunTurn.Call(ctx, a.Client, request, func(event agent.Event) bool {
		failure = view.show(ctx, event)
		return failure != nil || event.IsLast()
	})
	view.endLine()
	view.result.Answer = view.answer.String()
	if err = cmp.Or(err, failure); err != nil {
		view.result.Error = err.Error()
	}
	return view.result, err
}

func (v *turnView) show(ctx context.Context, event agent.Event) error {
	switch event.Type {
	case agent.Prompted:
		v.result.ChatID = event.ChatID
	case agent.Said:
		v.answer.WriteString(event.Text)
		v.stream(os.Stdout, event.Text)
	case agent.Reasoned:
		if v.redraws {
			v.stream(os.Stderr, event.Text)
		}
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
		v.showProgress(*event.Progress)
	case agent.Asked, agent.Elicited, agent.Sampling:
		v.endLine()
		return v.answerQuestion(ctx, v.result.ChatID, event)
	case agent.Returned:
		v.result.Calls = append(v.result.Calls, callResult{event.Call.Name, event.Call.Arguments, event.Text, event.IsError})
		v.remark(map[bool]string{false: "← ", true: "✗ "}[event.IsError] + plain.Excerpt(event.Text, 200) + strings.Repeat(" [image]", len(event.Images)))
	case agent.Stopped:
		return errStopped
	case agent.Failed:
		return errors.New(event.Text)
	}
	return nil
}

// shownArguments is how much of a call's arguments its line shows. A question shows them all.
const shownArguments = 200

func (v *turnView) stream(to *os.File, text string) {
	if v.json {
		return
	}
	if v.open != to {
		v.endLine()
	}
	if to == os.Stderr {
		v.aside(text)
	} else {
		_, _ = io.WriteString(to, plain.Text(text))
	}
	if v.open = to; strings.HasSuffix(text, "\n") {
		v.open = nil
	}
}

// showProgress redraws one line, and prints nothing where that cannot be done.
func (v *turnView) showProgress(progress agent.Progress) {
	if !v.redraws {
		return
	}
	line := fmt.Sprintf("  %g", progress.Done)
	if progress.Total > 0 {
		line = fmt.Sprintf("  %.0f%%", 100*progress.Done/progress.Total)
	}
	v.drawBar(func(width int) string { return "  " + plain.Excerpt(line+" "+progress.Message, max(width-2, 1)) })
}

func (v *turnView) endLine() {
	v.clearBar()
	if v.open != nil {
		_, _ = io.WriteString(v.open, "\n")
		v.open = nil
	}
}

func (v *turnView) remark(line string) {
	v.endLine()
	v.aside(line + "\n")
}
