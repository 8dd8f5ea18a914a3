package approval_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"perch/internal/approval"
	"perch/internal/approval/form"
	kit "perch/internal/testkit"
)

type outcome struct {
	approval.Answer
	err error
}

// ask returns once the question waits, or has ended.
func ask(ctx context.Context, queue *approval.Queue, question approval.Question) chan outcome {
	ended := make(chan outcome, 1)
	go func() {
		answer, err := queue.Ask(ctx, question)
		ended <- outcome{answer, err}
	}()
	synctest.Wait()
	return ended
}

func TestAnAnswerReachesItsOwnQuestionOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var queue approval.Queue
		defer queue.Watch()()
		// Ids are those of calls, which two chats may share.
		waiting := map[string]chan outcome{}
		for _, chat := range []string{"a", "b", ""} {
			waiting[chat] = ask(t.Context(), &queue, approval.Question{Chat: chat, ID: "call_1", Tool: "tool of " + chat})
		}
		for chat, ended := range waiting {
			if pending := queue.Pending(chat); len(pending) != 1 || pending[0].Tool != "tool of "+chat {
				t.Errorf("the chat %q shows %+v", chat, pending)
			}
			kit.Must(t, queue.Answer(chat, "call_1", approval.Answer{Reason: "for " + chat}))
			if err := queue.Answer(chat, "call_1", approval.Answer{Allow: true}); !errors.Is(err, approval.ErrNotPending) {
				t.Errorf("a second answer gave %v", err)
			}
			if got := <-ended; got.err != nil || got.Allow || got.Reason != "for "+chat {
				t.Errorf("the chat %q got %+v", chat, got)
			}
		}
	})
}

func TestTheInboxWaitsOnlyWhileAPageIsOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var queue approval.Queue
		kit.Fails(t, (<-ask(t.Context(), &queue, approval.Question{})).err, "nobody to ask", "perch open")

		leave := queue.Watch()
		ended := ask(t.Context(), &queue, approval.Question{})
		leave()
		time.Sleep(time.Second)
		leave = queue.Watch() // a reload
		if time.Sleep(24 * time.Hour); len(ended) > 0 {
			t.Fatalf("the question ended with %+v", <-ended)
		}
		leave()
		if _, nobody := errors.AsType[*approval.NobodyError]((<-ended).err); !nobody || len(queue.Pending("")) > 0 {
			t.Errorf("the question outlived the last page: %+v", queue.Pending(""))
		}
	})
}

func TestAChatsQuestionNeedsNoPageAndEndsAfterAnHour(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var queue approval.Queue
		began := time.Now()
		kit.Fails(t, (<-ask(t.Context(), &queue, approval.Question{Chat: "a"})).err, "within an hour")
		if waited := time.Since(began); waited != time.Hour {
			t.Errorf("it waited for %v", waited)
		}
	})
}

func TestAQuestionEndsWithItsCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var queue approval.Queue
		ctx, cancel := context.WithCancel(t.Context())
		ended := ask(ctx, &queue, approval.Question{Chat: "a", ID: "q"})
		changed := queue.Changed()
		cancel()
		<-changed
		if got := <-ended; !errors.Is(got.err, context.Canceled) || queue.Answer("a", "q", approval.Answer{Allow: true}) == nil {
			t.Errorf("the question ended with %+v, and is still open", got)
		}
	})
}

func TestAWrongAnswerLeavesTheQuestionOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var queue approval.Queue
		asked, err := form.Parse([]byte(`{"requestedSchema":{"properties":{"age":{"type":"integer"}}}}`))
		kit.Must(t, err)
		filled := ask(t.Context(), &queue, approval.Question{Chat: "a", ID: "form", Form: asked})
		kit.Fails(t, queue.Answer("a", "form", approval.Answer{Allow: true, Values: form.Values{"age": {"old"}}}), "age must be a whole number")
		kit.Must(t, queue.Answer("a", "form", approval.Answer{Allow: true, Values: form.Values{"age": {"7"}}}))
		if got := <-filled; got.Values["age"][0] != "7" {
			t.Errorf("got %+v", got)
		}

		unreadable := ask(t.Context(), &queue, approval.Question{Chat: "a", ID: "odd", Problem: errors.New("it is odd")})
		kit.Fails(t, queue.Answer("a", "odd", approval.Answer{Allow: true}), "can only be declined: it is odd")
		kit.Must(t, queue.Answer("a", "odd", approval.Answer{}))
		kit.Must(t, (<-unreadable).err)
	})
}

func TestThePersonsOwnCallIsApprovedButItsServerStillAsks(t *testing.T) {
	var queue approval.Queue
	if answer, err := queue.AskOwnCall(t.Context(), approval.Question{Kind: approval.ToolCall}); err != nil || !answer.Allow {
		t.Errorf("got %+v, %v", answer, err)
	}
	_, err := queue.AskOwnCall(t.Context(), approval.Question{Kind: approval.Sampling})
	kit.Fails(t, err, "nobody to ask")
}
