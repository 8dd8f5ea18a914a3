package dashboard

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"perch/internal/agent"
	"perch/internal/agent/form"
	"perch/internal/host"
)

// question waits for the person, in a turn or at the host's desk.
type question struct {
	ID string
	// Action is where its answer goes.
	Action string
	Kind   host.Kind
	Server string

	MayRemember bool
	Caution     string
	// Form is an elicitation's, and Text what a sampling would give a brain.
	Form *form.Form
	Text string
	// Problem says why it can only be declined.
	Problem error

	// Caller, Tool and Arguments are for the desk, where no card tells of the call.
	Caller, Tool, Arguments string
}

type deskView struct {
	Problem   error
	Questions []question
}

func (d *Dashboard) desk(v *visit) deskView {
	view := deskView{Problem: v.problem}
	waiting, _ := d.options.Host.Desk.Waiting()
	for _, pending := range waiting {
		view.Questions = append(view.Questions, deskQuestion(pending))
	}
	return view
}

func deskQuestion(pending host.Pending) question {
	q := question{
		ID: pending.ID, Action: "/api/desk", Kind: pending.Kind, Server: pending.Server, MayRemember: pending.MayRemember, Caution: pending.Caution,
		Caller: pending.Caller, Tool: pending.Tool.Tool, Arguments: string(pending.Arguments),
	}
	switch pending.Kind {
	case host.Elicitation:
		q.Form, q.Problem = form.Parse(pending.Params)
	case host.Sampling:
		var sample agent.Sample
		sample, q.Problem = agent.ReadSample(pending.Params)
		q.Text = sample.String()
	}
	return q
}

// valuePrefix keeps the names of a server's fields apart from the form's own.
const valuePrefix = "value."

func valuesOf(r *http.Request) form.Values {
	values := form.Values{}
	for key, typed := range r.Form {
		if name, isValue := strings.CutPrefix(key, valuePrefix); isValue {
			values[name] = typed
		}
	}
	return values
}

func decisionOf(r *http.Request) agent.Decision {
	choice := field(r, "choice")
	return agent.Decision{
		Allow: choice == "once" || choice == "always", Always: choice == "always", Dismiss: choice == "dismiss",
		Reason: field(r, "reason"), Values: valuesOf(r),
	}
}

func (d *Dashboard) answerTurn(r *http.Request) (outcome, error) {
	return outcome{}, d.options.Agent.Running(r.PathValue("chat")).Decide(r.FormValue("question"), decisionOf(r))
}

func (d *Dashboard) answerDesk(r *http.Request) (_ outcome, err error) {
	id, decision := r.FormValue("question"), decisionOf(r)
	reply := host.Reply{Answer: host.Answer{Allow: decision.Allow, Always: decision.Always, Reason: decision.Reason}}
	waiting, _ := d.options.Host.Desk.Waiting()
	if i := slices.IndexFunc(waiting, func(p host.Pending) bool { return p.ID == id && p.Kind == host.Elicitation }); i >= 0 {
		if reply.Elicited, err = elicited(waiting[i].Params, decision); err != nil {
			return outcome{}, err
		}
	}
	return outcome{}, d.options.Host.Desk.Reply(id, reply)
}

func elicited(params json.RawMessage, decision agent.Decision) (json.RawMessage, error) {
	switch {
	case decision.Dismiss:
		return form.Cancel(), nil
	case !decision.Allow:
		return form.Decline(), nil
	}
	asked, err := form.Parse(params)
	if err != nil {
		return nil, fmt.Errorf("this question can only be declined: %w", err)
	}
	return asked.Accept(decision.Values)
}
