package agent_test

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"go.uber.org/goleak"

	"perch/internal/agent"
	"perch/internal/agent/brain"
	"perch/internal/agent/history"
	"perch/internal/store"
	kit "perch/internal/testkit"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// script is a brain, and the one tool that it has.
type script struct {
	agent.Tools
	reply    func(brain.Request) (brain.Reply, error)
	result   func() string
	context  int
	requests []brain.Request
	calls    int
}

func (s *script) Respond(_ context.Context, request brain.Request, emit func(brain.Delta)) (brain.Reply, error) {
	s.requests = append(s.requests, request)
	reply, err := s.reply(request)
	emit(brain.Delta{Text: reply.Text})
	return reply, err
}

func (s *script) List(context.Context, func(string)) (agent.Offer, error) {
	return agent.Offer{Tools: []agent.Tool{{Tool: brain.Tool{Name: "f"}, Server: "s", Own: "f"}}}, nil
}

func (s *script) Plan(string, string) (agent.Plan, error) {
	return agent.Plan{Brains: []agent.Candidate{{Name: "script", Open: func(context.Context, func(string)) (agent.Mind, error) {
		return agent.Mind{Brain: s, Name: "script", Context: s.context}, nil
	}}}}, nil
}

func (s *script) Call(ctx context.Context, _ string, _ json.RawMessage, caller agent.Caller) agent.Result {
	if caller.Ask != nil {
		if decision, err := caller.Ask(ctx, agent.Approval{}); err != nil || !decision.Allow {
			return agent.Result{Text: fmt.Sprint("refused ", decision.Reason, err), IsError: true}
		}
	}
	s.calls++
	return agent.Result{Text: s.result()}
}

func (s *script) lastRequest() brain.Request { return s.requests[len(s.requests)-1] }

func say(text string, arguments ...string) (brain.Reply, error) {
	reply := brain.Reply{Message: brain.Message{Role: brain.Assistant, Text: text}}
	for i, given := range arguments {
		reply.Calls = append(reply.Calls, brain.Call{ID: fmt.Sprint("c", i), Name: "f", Arguments: given})
	}
	return reply, nil
}

// callThenAnswer calls the tool once for each of arguments when the user has spoken, and then answers.
func callThenAnswer(arguments ...string) *script {
	return &script{result: func() string { return "ok" }, reply: func(r brain.Request) (brain.Reply, error) {
		if last := r.Messages[len(r.Messages)-1]; last.Role == brain.ToolRole {
			return say("got " + last.Text[:2])
		}
		return say("", arguments...)
	}}
}

func newAgent(t *testing.T, s *script) *agent.Agent {
	t.Helper()
	db, err := store.Open(t.Context(), filepath.Join(t.TempDir(), "perch.db"))
	kit.Must(t, err)
	a := agent.New(history.New(db), s, s)
	t.Cleanup(func() { a.Close(); _ = db.Close() })
	return a
}

// play runs a turn, calls onAsk at each question, and returns the events as text.
func play(t *testing.T, a *agent.Agent, request agent.Request, onAsk func(*agent.Turn, string)) (told, chatID string) {
	t.Helper()
	turn, err := a.Start(t.Context(), "test", request)
	kit.Must(t, err)
	kit.Must(t, turn.Follow(t.Context(), func(events []agent.Event) {
		for _, event := range events {
			if told += tell(event); event.Type == agent.Asked {
				onAsk(turn, event.Call.ID)
			}
		}
	}))
	return told, turn.ChatID
}

func tell(events ...agent.Event) (told string) {
	for _, event := range events {
		if event.Type != agent.Measured {
			told += fmt.Sprintf("%s(%s) ", event.Type, event.Text)
		}
	}
	return told
}

func TestATurnAsksCallsAnswersAndIsKept(t *testing.T) {
	a := newAgent(t, callThenAnswer("{}"))
	told, chatID := play(t, a, agent.Request{Prompt: "hi", Consent: agent.AskPerson}, func(turn *agent.Turn, callID string) {
		_, err := a.Start(t.Context(), "test", agent.Request{Continue: true, Prompt: "meanwhile"})
		kit.Fails(t, err, "still answering")
		kit.Fails(t, turn.Decide("another call", agent.Decision{Allow: true}), "no longer waits")
		kit.Must(t, turn.Decide(callID, agent.Decision{Allow: true}))
		kit.Fails(t, turn.Decide(callID, agent.Decision{}), "no longer waits")
	})
	kit.Contains(t, told, "prompt(hi) call() approval() decided() result(ok) text(got ok) done()")

	page, err := a.Open(t.Context(), chatID, history.Span{})
	if got := tell(page.Past...); err != nil || page.Running != nil || got != "prompt(hi) call() result(ok) text(got ok) " {
		t.Errorf("the chat opens as %s, %v, %v", got, page.Running, err)
	}
}

func TestAStoppedTurnLeavesAHistoryThatReplays(t *testing.T) {
	s := callThenAnswer("{}", "{}")
	a := newAgent(t, s)
	told, _ := play(t, a, agent.Request{Prompt: "one", Consent: agent.AskPerson}, func(turn *agent.Turn, _ string) { turn.Stop() })
	if !strings.HasSuffix(told, "stopped() ") || s.calls > 0 {
		t.Errorf("after %d calls: %s", s.calls, told)
	}
	play(t, a, agent.Request{Prompt: "two", Continue: true}, nil)
	var shape []string
	for _, message := range s.requests[1].Messages {
		shape = append(shape, string(message.Role)+message.CallID)
	}
	if strings.Join(shape, " ") != "user assistant toolc0 toolc1 user" {
		t.Errorf("the next turn sent: %s", shape)
	}
}

func TestArgumentsThatAreCutOffAreNotRun(t *testing.T) {
	s := callThenAnswer(`{"title":"hal`)
	told, _ := play(t, newAgent(t, s), agent.Request{Prompt: "hi"}, nil)
	if kit.Contains(t, told, "cut off"); s.calls > 0 {
		t.Error("the call ran")
	}
}

func TestARunawayTurnEnds(t *testing.T) {
	for wantCalls, varies := range map[int]bool{2: false, 25: true} {
		s := &script{reply: func(brain.Request) (brain.Reply, error) { return say("again", "{}") }}
		s.result = func() string { return fmt.Sprint(map[bool]int{true: s.calls}[varies]) }
		told, _ := play(t, newAgent(t, s), agent.Request{Prompt: "hi"}, nil)
		if kit.Contains(t, told, "must now answer without", "done()"); s.calls != wantCalls || !s.lastRequest().NoCalls {
			t.Errorf("got %d calls, want %d, and then no tools", s.calls, wantCalls)
		}
	}
}

func TestAHugeResultKeepsItsEnds(t *testing.T) {
	for context, limit := range map[int]int{0: 64 << 10, 4096: 4096} {
		s := callThenAnswer("{}")
		s.context, s.result = context, func() string { return "start" + strings.Repeat("é", 500_000) + "end" }
		play(t, newAgent(t, s), agent.Request{Prompt: "hi"}, nil)
		got := s.lastRequest().Messages[2].Text
		if kit.Contains(t, got, "starté", "éend", "of 1000008 bytes are left out"); len(got) > limit || !utf8.ValidString(got) {
			t.Errorf("the model got %d bytes for a context of %d", len(got), context)
		}
	}
}

func TestOldTurnsMakeRoomAloudAndTheLastNever(t *testing.T) {
	s := &script{reply: func(r brain.Request) (brain.Reply, error) {
		if len(r.Messages) > 5 || strings.HasSuffix(r.Messages[len(r.Messages)-1].Text, "huge") {
			return brain.Reply{}, brain.ErrTooLong
		}
		return say("fine")
	}}
	a := newAgent(t, s)
	var told, chatID string
	for i := range 4 {
		told, chatID = play(t, a, agent.Request{ChatID: chatID, Prompt: fmt.Sprint(i)}, nil)
	}
	if kit.Contains(t, told, "notice(Summarizing the start", "text(fine)"); !strings.Contains(s.lastRequest().Messages[0].Text, "<summary") {
		t.Errorf("the model got %+v", s.lastRequest().Messages)
	}
	told, _ = play(t, a, agent.Request{ChatID: chatID, Prompt: "huge"}, nil)
	kit.Contains(t, told, "error(this message", "does not fit in the context of script")
}

func TestResultsThatCrowdTheContextAreShortened(t *testing.T) {
	s := callThenAnswer("{}", "{}", "{}", "{}")
	s.context, s.result = 4096, func() string { return strings.Repeat("x", 4000) }
	told, _ := play(t, newAgent(t, s), agent.Request{Prompt: "hi"}, nil)
	if kit.Contains(t, told, "are shortened", "done()"); len(kit.JSON(s.lastRequest().Messages)) > 3*4096 {
		t.Errorf("the model got %d bytes", len(kit.JSON(s.lastRequest().Messages)))
	}
}

func TestABrainThatCutsThePromptSilentlyIsFoundOut(t *testing.T) {
	for promptTokens, warned := range map[int]bool{4096: true, 12000: false, 0: false} {
		s := &script{reply: func(brain.Request) (brain.Reply, error) {
			return brain.Reply{Message: brain.Message{Role: brain.Assistant, Text: "fine"}, Usage: brain.Usage{PromptTokens: promptTokens}}, nil
		}}
		if told, _ := play(t, newAgent(t, s), agent.Request{Prompt: strings.Repeat("word ", 10000)}, nil); strings.Contains(told, "read only") != warned {
			t.Errorf("with %d tokens read, the warning should be %t", promptTokens, warned)
		}
	}
}
