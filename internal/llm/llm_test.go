package llm_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"perch/internal/llm"
	kit "perch/internal/testkit"
)

func describe(messages []llm.Message) (text string) {
	for _, m := range messages {
		text += fmt.Sprintf("%s(%q %d) ", m.Role, m.Text, len(m.Images))
	}
	return strings.TrimSpace(text)
}

func TestMessagesAreFittedToATemplateWithoutBeingChanged(t *testing.T) {
	image := []llm.Image{{ID: "i"}}
	messages := []llm.Message{
		{Role: llm.Assistant, Text: "a"}, {Role: llm.Assistant, Text: "b"},
		{Role: llm.ToolRole, Text: "1", Images: image}, {Role: llm.ToolRole, Text: "2", Images: image}, {Role: llm.User, Text: "c"},
	}
	before := describe(messages)
	const want = `assistant("a\n\nb" 0) tool("1" 0) tool("2" 0) user("The tools returned these images.\n\nc" 2)`
	if got := describe(llm.Alternate(llm.LiftImages(messages))); got != want || describe(messages) != before {
		t.Errorf("got %s\nfrom %s", got, describe(messages))
	}
}

func TestARefusalIsToldByItsWords(t *testing.T) {
	tools := []llm.Tool{{Name: "read"}, {Name: "read_all"}}
	for _, c := range []struct {
		status     int
		body, want string
	}{
		{400, "This model's maximum context length is 8192 tokens", "too long"},
		{413, "", "too long"},
		{429, "Too many tokens a minute for this context window", ""},
		{500, "image input is not supported", "images"},
		{500, "failed to parse grammar", "schemas"},
		{400, "Invalid schema for function 'read_all'", "schemas read_all"},
		{400, "tools.0.custom: it is invalid", "read"},
		{400, "tools.7.custom: it is invalid", ""},
		{401, "this key cannot read an image", ""},
	} {
		refusal := &llm.Error{Status: c.status, Body: c.body}
		var kinds []string
		for kind, is := range map[string]bool{"too long": errors.Is(refusal, llm.ErrTooLong), "images": refusal.BlamesImages(), "schemas": refusal.BlamesSchemas()} {
			if is {
				kinds = append(kinds, kind)
			}
		}
		if got := strings.TrimSpace(strings.Join(append(kinds, refusal.BlamedTool(tools)), " ")); got != c.want {
			t.Errorf("%d %s: got %q, want %q", c.status, c.body, got, c.want)
		}
	}
}

func TestWhatIsRetriedAndForHowLong(t *testing.T) {
	for _, c := range []struct {
		err   error
		begun bool
		want  time.Duration
	}{
		{err: &llm.Error{Status: 503}, want: 1750 * time.Millisecond},
		{err: llm.ErrBrokeOff, want: 1750 * time.Millisecond},
		{err: &llm.Error{Status: 429, Header: http.Header{"Retry-After": {"30"}}}, want: 90 * time.Second},
		{err: &llm.Error{Status: 429, Header: http.Header{"Retry-After": {"3600"}}}},
		{err: &llm.Error{Status: 503}, begun: true},
		{err: &llm.Error{Status: 400}},
		{err: context.DeadlineExceeded},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			err := llm.Retry(t.Context(), "the brain work", func(event llm.Event) {
				kit.Contains(t, event.Wait, "The brain work is busy; trying again in 30s")
			}, func() (bool, error) { return c.begun, c.err })
			if !errors.Is(err, c.err) || time.Since(began) != c.want {
				t.Errorf("%#v: got %v after %v", c.err, err, time.Since(began))
			}
		})
	}
}

func TestTextIsShortenedInWholeCharacters(t *testing.T) {
	for _, text := range []string{strings.Repeat("a word ", 50), strings.Repeat("世界", 50), strings.Repeat("é", 200)} {
		for limit := range 40 {
			for _, got := range []string{llm.Clip(text, limit), llm.Abridge(text, limit)} {
				if !utf8.ValidString(got) || llm.Tokens(got) > limit+4 || !strings.Contains(got, "…") {
					t.Errorf("%d tokens of %.10s… are %q", limit, text, got)
				}
			}
		}
	}
}
