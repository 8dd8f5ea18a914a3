package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"perch/internal/agent"
	"perch/internal/api"
	"perch/internal/approval"
	"perch/internal/approval/form"
	"perch/internal/plain"
)

// answerQuestion puts a turn's question to the person, and sends their answer. The end of the input is a no.
func (a *app) answerQuestion(ctx context.Context, chatID string, event agent.Event) error {
	a.keyboard.discard(ctx)
	ask := a.approveCall
	switch event.Type {
	case agent.Sampling:
		ask = a.approveSampling
	case agent.Elicited:
		ask = a.fillIn
	}
	decision, err := ask(ctx, event)
	if err != nil && ctx.Err() != nil {
		return err
	}
	// The dashboard may have answered meanwhile; the turn's next events tell.
	if _, err := api.Decide.Call(ctx, a.Client, api.Verdict{ChatID: chatID, CallID: event.Question, Answer: decision}); err != nil {
		a.warn("perch: %v", err)
	}
	return nil
}

func (a *app) approveCall(ctx context.Context, event agent.Event) (decision approval.Answer, err error) {
	if len(event.Call.Arguments) > shownArguments {
		a.warn("%s", event.Call.Arguments)
	}
	if event.Caution != "" {
		a.warn("Caution: %s", plain.Line(event.Caution))
	}
	choices := "[y]es, [N]o"
	if event.MayRemember {
		choices = "[y]es, [a]lways, [N]o"
	}
	answer, err := a.ask(ctx, fmt.Sprintf("Allow %s? %s, or a reason to refuse:", plain.Line(event.Call.Name), choices))
	switch strings.ToLower(answer) {
	case "y", "yes":
		decision.Allow = true
	case "a", "always":
		decision.Allow, decision.Always = true, true
	case "", "n", "no":
	default:
		decision.Reason = answer
	}
	return decision, err
}

func (a *app) approveSampling(ctx context.Context, event agent.Event) (decision approval.Answer, err error) {
	a.warn("%s wants your model to answer this:\n%s", askerOf(event), quoted(event.Text))
	decision.Allow, err = a.confirm(ctx, "Allow it?", false)
	return decision, err
}

func (a *app) fillIn(ctx context.Context, event agent.Event) (decision approval.Answer, err error) {
	asked := event.Form
	a.warn("%s asks:\n%s", askerOf(event), quoted(asked.Message))
	switch {
	case asked.URL != "":
		a.warn("%s", quoted(asked.URL))
		decision.Allow, err = a.confirm(ctx, "Will you open this page?", false)
	case len(asked.Fields) == 0:
		decision.Allow, err = a.confirm(ctx, "Accept?", false)
	default:
		decision.Allow, err = a.confirm(ctx, "Answer it?", true)
	}
	decision.Values = form.Values{}
	if !decision.Allow {
		return decision, err
	}
	for _, field := range asked.Fields {
		if decision.Values[field.Name], err = a.readField(ctx, field); err != nil {
			return approval.Answer{Dismiss: true}, err
		}
	}
	return decision, err
}

// readField asks until the value is one that the field takes.
func (a *app) readField(ctx context.Context, field form.Field) ([]string, error) {
	if field.Description != "" {
		a.aside(plain.Line(field.Description) + "\n")
	}
	for i, choice := range field.Choices {
		a.warn("  %d. %s", i+1, plain.Line(choice.Title))
	}
	for {
		line, err := a.ask(ctx, plain.Line(field.Title+hintFor(field))+":")
		if err != nil {
			return nil, err
		}
		typed := []string{line}
		if field.Kind == form.Several {
			typed = strings.Split(line, ",")
		}
		if _, err = field.Read(typed); err == nil {
			return typed, nil
		}
		a.warn("%s.", plain.Line(err.Error()))
	}
}

func hintFor(field form.Field) string {
	var hints []string
	switch {
	case field.Kind == form.Switch:
		hints = append(hints, "yes or no")
	case field.Kind == form.Several:
		hints = append(hints, "with commas between")
	case field.Kind == form.Text && field.Format != "":
		hints = append(hints, field.Format)
	}
	if len(field.Default) > 0 {
		hints = append(hints, "by default "+strings.Join(field.Default, ", "))
	} else if !field.Required {
		hints = append(hints, "optional")
	}
	if len(hints) == 0 {
		return ""
	}
	return " (" + strings.Join(hints, "; ") + ")"
}

func askerOf(event agent.Event) string {
	return "The server " + plain.Line(cmp.Or(event.Call.Server, event.Call.Name))
}

// quoted sets a server's words apart, so that they cannot pass for perch's.
func quoted(text string) string {
	return "  │ " + strings.ReplaceAll(strings.TrimSpace(plain.Text(text)), "\n", "\n  │ ")
}
