package eval

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"perch/internal/agent"
	"perch/internal/llm"
	kit "perch/internal/testkit"
	"perch/internal/testkit/llmtest"
	"perch/internal/tool"
)

// router has a model for each name, and always a fallback that must not be used.
type router map[string]*llmtest.Fake

func (r router) Plan(_, target string) (agent.Plan, error) {
	if r[target] == nil {
		return agent.Plan{}, fmt.Errorf("there is no backend %q", target)
	}
	return agent.Plan{MaxSteps: 5, Brains: []agent.Candidate{
		{Name: target, Open: func(context.Context, func(string)) (llm.Model, error) { return r[target], nil }},
		{Name: "fallback", Open: func(context.Context, func(string)) (llm.Model, error) { panic("the fallback was opened") }},
	}}, nil
}

// replying is a model that reads the last message. A reply that begins with "call " is calls.
func replying(name string, reply func(ctx context.Context, last llm.Message) (string, error)) *llmtest.Fake {
	return &llmtest.Fake{Is: llm.Profile{Name: name}, Reply: func(ctx context.Context, request llm.Request, emit func(llm.Event)) (llm.Reply, error) {
		text, err := reply(ctx, request.Messages[len(request.Messages)-1])
		said := llm.Reply{Message: llm.Message{Role: llm.Assistant, Text: text}, Usage: llm.Usage{AnswerTokens: 10}, TokensPerSecond: 20}
		if calls, isCall := strings.CutPrefix(text, "call "); isCall {
			said.Text, said.Calls = "", callsOf(calls)
		}
		emit(llm.Event{Text: said.Text})
		return said, err
	}}
}

func pinging(_ context.Context, last llm.Message) (string, error) {
	return `call ping {"n":` + last.Text + "}", nil
}

// pings are cases of two kinds, whose messages are their numbers.
func pings(count int) Set {
	set := Set{Name: "pings"}
	for n := range count {
		set.Cases = append(set.Cases, Case{ID: ID(fmt.Sprint(n)), Kind: []string{"even", "odd"}[n%2], Call: &CallCase{
			Messages: []llm.Message{{Role: llm.User, Text: fmt.Sprint(n)}}, Tools: []llm.Tool{{Name: "ping", Description: "Pings."}},
			Want: []WantedCall{{"ping", fmt.Appendf(nil, `{"n":[%d]}`, n)}},
		}})
	}
	return set
}

func ignore(Progress) {}

func TestBrainsAreScoredSideBySide(t *testing.T) {
	r := Runner{Store: NewStore(kit.Home(t)), Router: router{
		"good": replying("large", pinging),
		"poor": replying("tiny", func(ctx context.Context, last llm.Message) (string, error) {
			switch last.Text {
			case "0":
				return "Hello.", nil
			case "1":
				return "", llm.Invalid("the schema is refused")
			case "3":
				<-ctx.Done()
				return "", ctx.Err()
			}
			return pinging(ctx, last)
		}),
	}}
	var last Progress
	reports, err := r.Run(t.Context(), Request{Set: pings(4), Brains: []string{"good", "poor", "good"}, Timeout: 200 * time.Millisecond}, func(p Progress) { last = p })
	kit.Must(t, err)
	if len(reports) != 2 || reports[0].Right != 4 || last.Done != 8 || last.Total != 8 || last.Left != 0 {
		t.Fatalf("got %+v after %+v", reports, last)
	}
	kit.Contains(t, kit.JSON(reports[1]), `"brain":"poor","model":"tiny","right":1,"total":4`, `"tokens_per_second":20`,
		`[{"kind":"even","right":1,"total":2},{"kind":"odd","right":0,"total":2}]`, "the schema is refused", "more than 200ms",
		`{"id":2,"kind":"even","right":true,"got":[{"name":"ping","arguments":{"n":2}}]`)

	scores, err := r.Store.Scores()
	if kit.Must(t, err); scores["tiny"].Right != 1 || scores["large"].Total != 4 || scores["large"].Set != "pings" {
		t.Errorf("got %+v", scores)
	}
	found, err := r.Store.Find("0", "")
	kit.Must(t, err)
	kit.Contains(t, fmt.Sprint(found[1].Trials), "Tool ping: Pings.", "User: 0", "Hello.", `ping {"n":[0]}`, "it made no call")
	_, err = r.Store.Find("0", "other")
	kit.Fails(t, err, `the case "0"`)
	_, err = r.Run(t.Context(), Request{Set: pings(1), Brains: []string{"god"}}, ignore)
	kit.Fails(t, err, `no backend "god"`)
}

func TestARunThatWasStoppedGoesOn(t *testing.T) {
	model := replying("m", pinging)
	r, request := Runner{Store: NewStore(kit.Home(t)), Router: router{"": model}}, Request{Set: pings(5)}
	stopAfterTwo := func() {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		_, err := r.Run(ctx, request, func(p Progress) {
			if p.Done == 2 {
				stop()
			}
		})
		kit.Fails(t, err, "canceled")
	}
	expectAsked := func(request Request, want int, notice string) {
		t.Helper()
		before, notices := len(model.Requests()), ""
		reports, err := r.Run(t.Context(), request, func(p Progress) { notices += p.Notice })
		if kit.Must(t, err); len(model.Requests())-before != want || reports[0].Right != len(request.Set.Cases) {
			t.Errorf("%d cases were asked, want %d: %+v", len(model.Requests())-before, want, reports)
		}
		kit.Contains(t, notices, notice)
	}
	stopAfterTwo()
	expectAsked(Request{Set: pings(4)}, 4, "") // other cases are another run
	expectAsked(request, 3, "after 2 of 5 cases")
	expectAsked(request, 5, "")
	stopAfterTwo()
	expectAsked(Request{Set: request.Set, Fresh: true}, 5, "")
	stopAfterTwo()
	model.Is.Name = "another"
	expectAsked(request, 5, "was m and is now another")
}

func TestAnOutageIsNoWrongAnswer(t *testing.T) {
	down := true
	brains := router{"steady": replying("s", pinging), "flaky": replying("f", func(ctx context.Context, last llm.Message) (string, error) {
		if down && last.Text == "1" {
			return "", errors.New("the connection was refused")
		}
		return pinging(ctx, last)
	})}
	r, request := Runner{Store: NewStore(kit.Home(t)), Router: brains}, Request{Set: pings(3), Brains: []string{"flaky", "steady"}}
	reports, err := r.Run(t.Context(), request, ignore)
	kit.Must(t, err)
	if scores, _ := r.Store.Scores(); reports[0].Total != 1 || reports[0].Error != "the connection was refused" || reports[1].Right != 3 || len(scores) != 1 {
		t.Errorf("got %+v and %+v", reports, scores)
	}
	down = false
	reports, err = r.Run(t.Context(), request, ignore)
	if kit.Must(t, err); reports[0].Right != 3 || reports[0].Error != "" || len(brains["steady"].Requests()) != 3 {
		t.Errorf("got %+v", reports)
	}
}

func TestABrainThatReturnsNoCallsIsToldApart(t *testing.T) {
	for support, want := range map[llm.ToolSupport]string{llm.NoTools: "given no tools", llm.GatedServers: "runs them itself"} {
		model := replying("m", pinging)
		model.Is.Tools = support
		reports, err := Runner{Store: NewStore(kit.Home(t)), Router: router{"cli": model}}.Run(t.Context(), Request{Set: pings(1), Brains: []string{"cli"}}, ignore)
		kit.Must(t, err)
		kit.Contains(t, reports[0].Error, "the brain cli cannot return calls", want)
	}
}

func TestTheTimeLeftGoesByBrainAndKind(t *testing.T) {
	took := func(kind string, seconds float64) Trial { return Trial{Result: Result{Kind: kind, Seconds: seconds}} }
	r := run{brains: []*brain{
		{Trials: &Trials{Brain: "a", Trials: []Trial{took("even", 1), took("odd", 10), took("even", 3)}}, cases: pings(5).Cases},
		{Trials: &Trials{Brain: "b"}, cases: pings(1).Cases},
	}}
	if p := r.progress(); p.Done != 3 || p.Total != 6 || p.Left != (10+2+2)*time.Second {
		t.Errorf("got %+v", p)
	}
}

// listed is a set that only lists its tools.
type listed struct {
	tool.Set
	tools []tool.Info
}

func (l listed) List(context.Context, func(string)) (tool.Listing, error) {
	return tool.Listing{Tools: l.tools}, nil
}

func offering(server string, names ...string) (l listed) {
	for _, name := range names {
		l.tools = append(l.tools, tool.Info{Name: "mcp__" + server + "__" + name, Server: server, Tool: name, InputSchema: json.RawMessage(`{"type":"object"}`)})
	}
	return l
}

func TestTheFollowUpIsAskedInTheSameChat(t *testing.T) {
	set, err := load(t, tableLine)
	kit.Must(t, err)
	for rows, want := range map[string]string{"2 rows.": "", "9 rows.": "in the follow-up, the reply lacks 2"} {
		var copied string
		model := replying("m", func(_ context.Context, last llm.Message) (string, error) {
			if strings.Contains(last.Text, "Rows?") {
				return rows, nil
			}
			return "It is 3.5.", nil
		})
		r := Runner{Store: NewStore(kit.Home(t)), Router: router{"": model}, StartSession: func(context.Context) (*Session, error) {
			dir := t.TempDir()
			return &Session{Dir: dir, Scratch: t.TempDir(), Tools: offering("s"), Close: func() { copied = kit.Read(filepath.Join(dir, "t.csv")) }}, nil
		}}
		reports, err := r.Run(t.Context(), Request{Set: set}, ignore)
		kit.Must(t, err)
		expectVerdict(t, rows, reports[0].Cases[0].Why, want)
		kit.Contains(t, copied, "a\n1.5\n2\n")
		kit.Contains(t, llm.Transcript(model.Requests()[1].Messages...), "t.csv", "Sum? Round.", "It is 3.5.", "Rows?")
	}
}
