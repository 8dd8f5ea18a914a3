package brain_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"perch/internal/agent/brain"
	"perch/internal/llm"
	"perch/internal/proc"
	kit "perch/internal/testkit"
)

const key = "dummy-key"

// subject is a brain named "work", whose backend follows the script of [kit.Brain].
type subject struct {
	brain.Brain
	// received is all that the backend was last given.
	received func() string
	textOnly bool
}

// variant says how a subject is set up.
type variant struct {
	patience time.Duration
	absent   bool
}

func lastRequest(script *kit.Brain) func() string {
	return func() string { all := script.Requests(); return all[len(all)-1].Raw }
}

func overHTTP(wrap func(brain.Endpoint) brain.Brain) func(*testing.T, variant) subject {
	return func(t *testing.T, v variant) subject {
		script := kit.NewBrain(t)
		endpoint := brain.Endpoint{Name: "work", URL: script.URL, Key: key, Model: "m", Patience: v.patience}
		if v.absent {
			endpoint.URL = "http://127.0.0.1:1"
		}
		return subject{Brain: wrap(endpoint), received: lastRequest(script)}
	}
}

func openAI(e brain.Endpoint) brain.Brain    { return brain.OpenAI{Endpoint: e} }
func anthropic(e brain.Endpoint) brain.Brain { return brain.Anthropic{Endpoint: e} }

// program leaves no file behind, however it ends.
func program(t *testing.T, v variant, template ...string) brain.Program {
	p := brain.Program{Name: "work", Template: template, Model: "m", Env: proc.Inherit("PATH"), Scratch: t.TempDir(), Patience: v.patience, Secrets: []string{key}}
	if v.absent {
		p.Template = []string{"no-such-program"}
	}
	t.Cleanup(func() {
		if left, _ := filepath.Glob(filepath.Join(p.Scratch, "*", "*")); len(left) > 0 {
			t.Errorf("these are left: %s", left)
		}
	})
	return p
}

func command(t *testing.T, v variant) subject {
	script := kit.Script(t, t.TempDir(), "model", `cat > "$0.in"; set -- $(tail -n 1 "$0.in" | sed 's/^User: //')
case $1 in
hang) shift; echo "$*"; sleep 600 ;;
fail) echo "$*" >&2; exit 1 ;;
*) echo "$*" ;;
esac`)
	return subject{Brain: brain.Command{Program: program(t, v, script)}, received: func() string { return kit.Read(script + ".in") }, textOnly: true}
}

func TestTheContract(t *testing.T) {
	for name, open := range map[string]func(*testing.T, variant) subject{"OpenAI": overHTTP(openAI), "Anthropic": overHTTP(anthropic), "command": command} {
		t.Run(name, func(t *testing.T) { testContract(t, open) })
	}
}

func asking(text string) brain.Request {
	return brain.Request{System: "Be brief.", Messages: []llm.Message{{Role: llm.User, Text: text}}}
}

func pixel(t *testing.T) []llm.Image {
	data, _ := base64.StdEncoding.DecodeString(kit.Pixel)
	image, err := llm.NewImage(data)
	kit.Must(t, err)
	return []llm.Image{image}
}

// heard is what a brain emitted.
type heard struct {
	text, reasoning, notices string
	steps                    []llm.Message
}

func (h *heard) emit(delta brain.Delta) {
	h.text += delta.Text
	h.reasoning += delta.Reasoning
	h.notices += delta.Wait + delta.Notice
	if delta.Step != nil {
		h.steps = append(h.steps, *delta.Step)
	}
}

func ignore(brain.Delta) {}

// testContract is what every brain owes a turn.
func testContract(t *testing.T, open func(*testing.T, variant) subject) {
	t.Run("it reads the whole chat, and streams what it returns", func(t *testing.T) {
		s, request := open(t, variant{}), asking("An earlier question")
		const text = "Grüße, 世界 {model} $HOME <b>"
		request.Messages = append(request.Messages,
			llm.Message{Role: llm.Assistant, Calls: []llm.Call{{ID: "functions.f:0", Name: "f", Arguments: `{"cut":"of`}}},
			llm.Message{Role: llm.ToolRole, CallID: "functions.f:0", Text: "An earlier result"},
			llm.Message{Role: llm.Assistant, Text: "An earlier answer"}, llm.Message{Role: llm.User, Text: text})
		var h heard
		if reply, err := s.Respond(t.Context(), request, h.emit); err != nil || reply.Text != text || h.text != text || reply.Role != llm.Assistant {
			t.Errorf("got %+v, %v, after %+v", reply, err, h)
		}
		kit.Contains(t, s.received(), "Be brief.", "An earlier question", "An earlier result", "An earlier answer")
		kit.Lacks(t, s.received(), "functions.f:0", `cut\":\"of`, `cut":"of`)
	})
	t.Run("a cancel ends it, and keeps its words", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		reply, err := open(t, variant{}).Respond(ctx, asking("hang half"), func(delta brain.Delta) {
			if delta.Text != "" {
				cancel()
			}
		})
		if !errors.Is(err, context.Canceled) || reply.Text != "half" {
			t.Errorf("got %+v, %v", reply, err)
		}
	})
	t.Run("a failure names the backend, the cause and no key", func(t *testing.T) {
		for v, want := range map[variant][2]string{
			{}:                                {"fail 400 the key " + key + " is wrong", "the key [secret] is wrong"},
			{absent: true}:                    {"hello", "config.yaml"},
			{patience: 50 * time.Millisecond}: {"hang on", "raise its timeout"},
		} {
			_, err := open(t, v).Respond(t.Context(), asking(want[0]), ignore)
			kit.Fails(t, err, "the brain work", want[1])
		}
	})
	if !open(t, variant{}).textOnly {
		testToolsAndImages(t, open(t, variant{}))
	}
}

func testToolsAndImages(t *testing.T, s subject) {
	t.Run("it calls a tool", func(t *testing.T) {
		request := asking(`call mcp__s__echo {"text":"é"}`)
		request.Tools = []llm.Tool{{Name: "mcp__s__echo", Schema: []byte(`{"type":"object","properties":{}}`)}}
		request.Servers = map[string]json.RawMessage{"s": standIn(t)}
		var h heard
		reply, err := s.Respond(t.Context(), request, h.emit)
		if calls := append(h.steps, reply.Message)[0].Calls; err != nil || len(calls) != 1 || calls[0].ID == "" || calls[0].Name+calls[0].Arguments != `mcp__s__echo{"text":"é"}` {
			t.Errorf("got %+v, %v, after %+v", reply, err, h)
		}
	})
	t.Run("it sends an image", func(t *testing.T) {
		request := asking("look")
		request.Messages[0].Images = pixel(t)
		_, err := s.Respond(t.Context(), request, ignore)
		kit.Must(t, err)
		kit.Contains(t, s.received(), kit.Pixel, "image/png")
	})
	t.Run("it tells a prompt that is too long", func(t *testing.T) {
		if _, err := s.Respond(t.Context(), asking("fail 400 prompt is too long: 3 tokens > 2 maximum"), ignore); !errors.Is(err, brain.ErrTooLong) {
			t.Errorf("got %v", err)
		}
	})
}

func standIn(t *testing.T) json.RawMessage {
	return fmt.Appendf(nil, `{"command":%q,"args":["mcp"],"env":{"GORACE":%q}}`, kit.Program(t, "perch/internal/testkit/standin"), os.Getenv("GORACE"))
}

func TestACommandGetsItsPromptAsText(t *testing.T) {
	script := kit.Script(t, t.TempDir(), "model", `printf '[%s]' "$@" "$(ls -A)" "$(cat)"`)
	prompt := brain.Request{Messages: []llm.Message{{Role: llm.User, Text: `--help; $(id) "{model}"`}}}
	for template, want := range map[string]string{
		"-m {model} {prompt}": `[-m][m][ --help; $(id) "{model}"][][]`,
		"--model={model}":     `[--model=m][][--help; $(id) "{model}"]`,
	} {
		b := brain.Command{Program: program(t, variant{}, append([]string{script}, strings.Fields(template)...)...)}
		if reply, err := b.Respond(t.Context(), prompt, ignore); err != nil || reply.Text != want {
			t.Errorf("%s: got %q, %v", template, reply.Text, err)
		}
	}
}
