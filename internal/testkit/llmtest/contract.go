package llmtest

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	kit "perch/internal/testkit"

	"github.com/tidwall/gjson"

	"perch/internal/llm"
)

// Subject is a model under test. Behind it is a real language model, or the script of [kit.Brain].
type Subject struct {
	llm.Model
	// Received returns all that a scripted backend was last given. It is nil for a real model.
	Received func() string
	// Unbound says that it refuses a schema and a forced call, as a program does.
	Unbound bool
}

// Scripted is the subject whose backend is script.
func Scripted(model llm.Model, script *kit.Brain) Subject {
	return Subject{Model: model, Received: func() string { all := script.Requests(); return all[len(all)-1].Raw }}
}

// Contract tests what [llm.Model] promises. Each prompt suits both the script and a small real model.
func Contract(t *testing.T, s Subject) {
	t.Run("it reads the whole chat, and streams what it returns", s.testStreaming)
	t.Run("a cancel ends it with its words so far, and it goes on", s.testCancel)
	t.Run("it obeys a schema, or refuses it", s.testSchema)
	t.Run("it makes a forced call, or refuses it", s.testForcedCall)
	t.Run("it passes on that calls are forbidden", s.testForbiddenCall)
	if !s.Profile().IgnoresImages {
		t.Run("it sees an image, or refuses it", s.testImage)
	}
	if s.Profile().Tools != llm.NoTools || s.Profile().RefusesOverflow {
		t.Run("it tells a prompt that is too long", s.testOverflow)
	}
}

// chat also checks what holds for every reply.
func (s Subject) chat(ctx context.Context, t *testing.T, request llm.Request, emit func(llm.Event)) (llm.Reply, error) {
	t.Helper()
	var heard Heard
	before := kit.JSON(request)
	reply, err := s.Chat(ctx, request, func(event llm.Event) { heard.Emit(event); emit(event) })
	if kit.JSON(request) != before {
		t.Errorf("the request was changed to %s", kit.JSON(request))
	}
	if reply.Text != heard.Text || reply.Reasoning != heard.Reasoning || err != nil && len(reply.Calls) > 0 || err == nil && reply.Role != llm.Assistant {
		t.Errorf("it returned %+v, %v, after the events %+v", reply, err, heard)
	}
	return reply, err
}

func short(text string) llm.Request {
	request := Asking(text)
	request.MaxTokens, request.Temperature = 60, new(0.0)
	return request
}

func (s Subject) testStreaming(t *testing.T) {
	const text = "Grüße, 世界 {model} $HOME <b>"
	request := short("An earlier question")
	request.Messages = append(request.Messages,
		llm.Message{Role: llm.Assistant, Calls: []llm.Call{{ID: "functions.f:0", Name: "f", Arguments: `{"cut":"of`}}},
		llm.Message{Role: llm.ToolRole, CallID: "functions.f:0", Text: "An earlier result"},
		llm.Message{Role: llm.Assistant, Text: "An earlier answer"}, llm.Message{Role: llm.User, Text: text})
	reply, err := s.chat(t.Context(), t, request, llm.Discard)
	if err != nil || reply.Text == "" || s.Received != nil && reply.Text != text {
		t.Fatalf("got %+v, %v", reply, err)
	}
	if s.Received != nil {
		kit.Contains(t, s.Received(), "Be brief.", "An earlier question", "An earlier result", "An earlier answer")
		kit.Lacks(t, s.Received(), "functions.f:0", `cut\":\"of`, `cut":"of`)
	}
}

func (s Subject) testCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	reply, err := s.chat(ctx, t, Asking("hang on, and tell a long story."), func(event llm.Event) {
		if event.Text != "" {
			cancel()
		}
	})
	if !errors.Is(err, context.Canceled) || reply.Text == "" {
		t.Errorf("got %+v, %v", reply, err)
	}
	_, err = s.chat(t.Context(), t, short("Hi."), llm.Discard)
	kit.Must(t, err)
}

func (s Subject) testSchema(t *testing.T) {
	prompt := "Name a colour."
	if s.Received != nil {
		prompt = `{"bird":"pelican"}`
	}
	request := short(prompt)
	request.Schema, request.Effort = []byte(`{"type":"object","properties":{"bird":{"enum":["pelican"]}},"required":["bird"]}`), llm.NoThinking
	reply, err := s.chat(t.Context(), t, request, llm.Discard)
	if s.Unbound {
		kit.Fails(t, err, "schema")
		return
	}
	if err != nil || gjson.Get(reply.Text, "bird").Str != "pelican" {
		t.Errorf("got %+v, %v", reply, err)
	}
	if s.Received != nil {
		kit.Contains(t, s.Received(), `"enum":["pelican"]`)
	}
}

// withTool offers a tool whose schema has what engines cannot make a grammar of.
func withTool(prompt string, choice llm.ToolChoice) llm.Request {
	request := short(prompt)
	request.ToolChoice, request.Tools = choice, []llm.Tool{{Name: "read_file", Description: "Reads a file.", Schema: []byte(
		`{"type":"object","properties":{"path":{"enum":["é.txt"]},"code":{"type":"string","pattern":"[A-Z]\\d+","maxLength":20000}},"required":["path"]}`)}}
	request.MaxTokens = 200
	return request
}

func (s Subject) testForcedCall(t *testing.T) {
	prompt := `call read_file {"path":"é.txt"}`
	if s.Received != nil && s.Profile().Tools == llm.PromptedTools {
		prompt = `{"tool":"read_file","arguments":{"path":"é.txt"}}`
	}
	reply, err := s.chat(t.Context(), t, withTool(prompt, llm.MustCall), llm.Discard)
	if s.Unbound || s.Profile().Tools == llm.NoTools {
		if _, refused := errors.AsType[*llm.Error](err); !refused {
			t.Errorf("got %+v, %v", reply, err)
		}
		return
	}
	if calls := reply.Calls; err != nil || len(calls) != 1 || calls[0].ID == "" || calls[0].Name != "read_file" || gjson.Get(calls[0].Arguments, "path").Str != "é.txt" {
		t.Errorf("got %+v, %v", reply, err)
	}
}

func (s Subject) testForbiddenCall(t *testing.T) {
	reply, err := s.chat(t.Context(), t, withTool("Read é.txt.", llm.MustAnswer), llm.Discard)
	if err != nil || len(reply.Calls) > 0 {
		t.Errorf("got %+v, %v", reply, err)
	}
	if s.Received != nil && strings.Contains(s.Received(), "read_file") {
		kit.Contains(t, gjson.Get(s.Received(), "tool_choice").Raw, `"none"`)
	}
}

func (s Subject) testImage(t *testing.T) {
	request := short("look")
	request.Messages[0].Images = Pixel(t)
	_, err := s.chat(t.Context(), t, request, llm.Discard)
	if s.Received != nil {
		kit.Must(t, err)
		kit.Contains(t, s.Received(), kit.Pixel, "image/png")
	} else if refusal, refused := errors.AsType[*llm.Error](err); !refused || !refusal.BlamesImages() { // the tests' real model is text-only
		t.Errorf("got %v", err)
	}
}

func (s Subject) testOverflow(t *testing.T) {
	// The long message is not the last, since an engine that cuts a prompt drops the earliest.
	request := short("fail 400 prompt is too long: 3 tokens > 2 maximum")
	long := llm.Message{Role: llm.User, Text: "Hello." + strings.Repeat(" hello there", s.Profile().Context)}
	request.Messages = append([]llm.Message{long, {Role: llm.Assistant, Text: "Yes."}}, request.Messages...)
	if _, err := s.chat(t.Context(), t, request, llm.Discard); !errors.Is(err, llm.ErrTooLong) {
		t.Errorf("got %v", err)
	}
}

// Key is the secret of the backends in [Failures].
const Key = "dummy-key"

// Fault is what is wrong with a backend, if anything.
type Fault struct {
	Timeout time.Duration
	Absent  bool
}

// Failures tests the errors of a scripted backend named "work". Each names it and the cause, and holds no [Key].
func Failures(t *testing.T, open func(Fault) llm.Model) {
	for fault, want := range map[Fault][2]string{
		{}:                               {"fail 400 the key " + Key + " is wrong", "the key [secret] is wrong"},
		{Absent: true}:                   {"hello", "config.yaml"},
		{Timeout: 50 * time.Millisecond}: {"hang on", "raise its timeout"},
	} {
		_, err := open(fault).Chat(t.Context(), Asking(want[0]), llm.Discard)
		kit.Fails(t, err, "the brain work", want[1])
	}
}
