package dashboard

import (
	"net/http"
	"strings"

	"perch/internal/approval"
	"perch/internal/approval/form"
)

// question is one that waits for the person, in a turn or in the inbox.
type question struct {
	approval.Question
	// Action is the URL to which its answer is posted.
	Action string
}

type deskView struct {
	Problem   error
	Questions []question
}

func (d *Dashboard) desk(v *visit) deskView {
	view := deskView{Problem: v.problem}
	for _, pending := range d.options.Questions.Pending("") {
		view.Questions = append(view.Questions, question{Question: pending, Action: "/api/desk"})
	}
	return view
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

func decisionOf(r *http.Request) approval.Answer {
	choice := field(r, "choice")
	return approval.Answer{
		Allow: choice == "once" || choice == "always", Always: choice == "always", Dismiss: choice == "dismiss",
		Reason: field(r, "reason"), Values: valuesOf(r),
	}
}

// answer takes the answer to a question of the chat in the path, or else of the inbox.
func (d *Dashboard) answer(r *http.Request) (outcome, error) {
	return outcome{}, d.options.Questions.Answer(r.PathValue("chat"), r.FormValue("question"), decisionOf(r))
}
