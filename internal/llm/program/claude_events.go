package program

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"perch/internal/llm"
	"perch/internal/llm/anthropic"
	"perch/internal/llm/codec"

	"github.com/tidwall/gjson"
)

// claudeAnswer follows the lines of the CLI's stream-json.
type claudeAnswer struct {
	program Program
	emit    func(llm.Event)

	line []byte // that has no end yet
	// stray is what was printed before any event, as by a wrapper that knows only text.
	stray       strings.Builder
	sendsEvents bool
	streamed    bool // the present message came in pieces

	// text and reasoning are what was said since the last call.
	text, reasoning strings.Builder
	api             *anthropic.Stream // the present message, for its figures and its end
	running         int               // calls
	result          gjson.Result
}

func newClaudeAnswer(program Program, emit func(llm.Event)) *claudeAnswer {
	a := &claudeAnswer{program: program}
	a.emit = func(event llm.Event) {
		a.text.WriteString(event.Text)
		a.reasoning.WriteString(event.Reasoning)
		emit(event)
	}
	a.api = anthropic.NewStream(a.emit)
	return a
}

// read takes a piece of the CLI's output.
func (a *claudeAnswer) read(output []byte) (now progress, err error) {
	for piece := range bytes.Lines(output) {
		a.line = append(a.line, piece...)
		if len(a.line) > codec.MaxEventSize {
			return now, fmt.Errorf("%s %w", a.program, codec.ErrEventTooLarge)
		}
		if bytes.HasSuffix(piece, []byte("\n")) && a.endLine() {
			now.grew = true
		}
		if a.api.Size()+a.stray.Len() > llm.MaxReply {
			return now, llm.ErrOverlong
		}
	}
	now.waits = a.running > 0
	return now, nil
}

func (a *claudeAnswer) endLine() (grew bool) {
	if event := gjson.ParseBytes(a.line); gjson.ValidBytes(a.line) && event.Get("type").Exists() {
		a.sendsEvents = true
		grew = a.receive(event)
	} else if !a.sendsEvents {
		a.stray.Write(a.line)
		grew = len(bytes.TrimSpace(a.line)) > 0
	}
	a.line = a.line[:0]
	return grew
}

// receive reports whether an event has brought the answer further, as a ping or a status does not.
func (a *claudeAnswer) receive(event gjson.Result) (grew bool) {
	switch event.Get("type").Str {
	case "system":
		a.announce(event)
		return event.Get("subtype").Str == "init"
	case "stream_event":
		a.streamed = true
		if event.Get("event.type").Str == "message_start" {
			a.api = anthropic.NewStream(a.emit)
		}
		before := a.api.Size()
		a.api.Receive(event.Get("event"))
		return a.api.Size() > before
	case "assistant":
		if !event.Get("error").Exists() { // which the result repeats
			a.said(event.Get("message.content"))
		}
	case "user":
		for _, block := range event.Get(`message.content.#(type=="tool_result")#`).Array() {
			a.running--
			result, _ := anthropic.ReadResult(block) // a part that is neither text nor image is left out
			a.emit(llm.Event{Step: &result})
		}
	case "result":
		a.result = event
	default:
		return false
	}
	return true
}

func (a *claudeAnswer) announce(event gjson.Result) {
	switch event.Get("subtype").Str {
	case "init":
		for _, server := range event.Get(`mcp_servers.#(status!="connected")#`).Array() {
			a.emit(llm.Event{Notice: fmt.Sprintf("The brain %s begins without the tools of %s, whose state there is %q.", a.program.Name, server.Get("name").Str, server.Get("status").Str)})
		}
	case "api_retry":
		if wait := time.Duration(event.Get("retry_delay_ms").Int()) * time.Millisecond; wait > time.Second {
			a.emit(llm.Event{Wait: fmt.Sprintf("The brain %s got the error %q; trying again in %v…", a.program.Name, event.Get("error").Str, wait.Round(time.Second))})
		}
	}
}

// said takes whole blocks. Each call is a step of its own, since the CLI runs it before the message has ended.
func (a *claudeAnswer) said(blocks gjson.Result) {
	for _, block := range blocks.Array() {
		if event := (llm.Event{Text: block.Get("text").Str, Reasoning: block.Get("thinking").Str}); !a.streamed && event != (llm.Event{}) {
			a.emit(event)
		}
		if block.Get("type").Str == "tool_use" {
			step := a.message()
			step.Calls = []llm.Call{anthropic.ReadCall(block)}
			a.text.Reset()
			a.reasoning.Reset()
			a.running++
			a.emit(llm.Event{Step: &step})
		}
	}
}

func (a *claudeAnswer) message() llm.Message {
	return llm.Message{Role: llm.Assistant, Text: a.text.String(), Reasoning: a.reasoning.String()}
}

// end returns the reply, once the CLI has ended with exit.
func (a *claudeAnswer) end(exit error) (llm.Reply, error) {
	if !errors.Is(exit, context.Canceled) {
		a.endLine()
	}
	said := a.result.Get("result").Str
	switch {
	case a.result.Get("is_error").Bool():
		said = a.program.Secrets.Text(cmp.Or(said, a.result.Get("errors.0").Str, a.result.Get("subtype").Str))
		exit = &llm.Error{Source: a.program.String(), Message: said}
	case exit != nil:
	case !a.sendsEvents && strings.TrimSpace(a.stray.String()) != "":
		a.emit(llm.Event{Text: strings.ToValidUTF8(strings.TrimSpace(a.stray.String()), "\uFFFD")})
	case !a.sendsEvents:
		exit = fmt.Errorf("the brain %s sent no answer; check that its command is the Claude CLI", a.program.Name)
	case !a.result.Exists():
		exit = fmt.Errorf("%s %w", a.program, llm.ErrBrokeOff)
	case a.text.Len() == 0 && !a.streamed && said != "":
		a.emit(llm.Event{Text: said})
	}
	reply := a.api.Reply("")
	reply.Message = a.message()
	return reply, exit
}
