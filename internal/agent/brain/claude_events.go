package brain

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"
)

// claudeAnswer follows the lines of the CLI's stream-json.
type claudeAnswer struct {
	program Claude
	emit    func(Delta)

	line []byte // that has no end yet
	// stray is what was printed before any event, as by a wrapper that knows only text.
	stray    strings.Builder
	speaks   bool
	streamed bool // the present message came in pieces

	// text and reasoning are what was said since the last call.
	text, reasoning strings.Builder
	api             anthropicAnswer // the present message, for its figures and its end
	running         int             // calls
	result          gjson.Result
}

func newClaudeAnswer(program Claude, emit func(Delta)) *claudeAnswer {
	a := &claudeAnswer{program: program}
	a.emit = func(delta Delta) {
		a.text.WriteString(delta.Text)
		a.reasoning.WriteString(delta.Reasoning)
		emit(delta)
	}
	a.api.emit = a.emit
	return a
}

// read takes output, and reports whether the CLI now waits for a tool.
func (a *claudeAnswer) read(output []byte) (waits bool, err error) {
	for piece := range bytes.Lines(output) {
		a.line = append(a.line, piece...)
		if len(a.line)+a.stray.Len() > maxEventSize {
			return false, eventTooLarge(a.program.Name)
		}
		if bytes.HasSuffix(piece, []byte("\n")) {
			a.endLine()
		}
	}
	return a.running > 0, nil
}

func (a *claudeAnswer) endLine() {
	if event := gjson.ParseBytes(a.line); gjson.ValidBytes(a.line) && event.Get("type").Exists() {
		a.speaks = true
		a.receive(event)
	} else if !a.speaks {
		a.stray.Write(a.line)
	}
	a.line = a.line[:0]
}

func (a *claudeAnswer) receive(event gjson.Result) {
	switch event.Get("type").Str {
	case "system":
		a.announce(event)
	case "stream_event":
		a.streamed = true
		if event.Get("event.type").Str == "message_start" {
			a.api = anthropicAnswer{emit: a.emit}
		}
		a.api.receive(event.Get("event"))
	case "assistant":
		if !event.Get("error").Exists() { // which the result repeats
			a.said(event.Get("message.content"))
		}
	case "user":
		for _, block := range event.Get(`message.content.#(type=="tool_result")#`).Array() {
			a.running--
			result := claudeResult(block)
			if a.program.Conceal != nil {
				result.Text = a.program.Conceal(result.Text)
			}
			a.emit(Delta{Step: result})
		}
	case "result":
		a.result = event
	}
}

func (a *claudeAnswer) announce(event gjson.Result) {
	switch event.Get("subtype").Str {
	case "init":
		for _, server := range event.Get(`mcp_servers.#(status!="connected")#`).Array() {
			a.emit(Delta{Notice: fmt.Sprintf("The brain %s begins without the tools of %s, whose state there is %q.", a.program.Name, server.Get("name").Str, server.Get("status").Str)})
		}
	case "api_retry":
		if wait := time.Duration(event.Get("retry_delay_ms").Int()) * time.Millisecond; wait > time.Second {
			a.emit(Delta{Wait: fmt.Sprintf("The brain %s got the error %q; trying again in %v…", a.program.Name, event.Get("error").Str, wait.Round(time.Second))})
		}
	}
}

// said takes whole blocks. Each call is a step of its own, since the CLI runs it before the message has ended.
func (a *claudeAnswer) said(blocks gjson.Result) {
	for _, block := range blocks.Array() {
		if delta := (Delta{Text: block.Get("text").Str, Reasoning: block.Get("thinking").Str}); !a.streamed && delta != (Delta{}) {
			a.emit(delta)
		}
		if block.Get("type").Str == "tool_use" {
			step := a.message()
			step.Calls = []Call{{ID: block.Get("id").Str, Name: block.Get("name").Str, Arguments: block.Get("input").Raw}}
			a.text.Reset()
			a.reasoning.Reset()
			a.running++
			a.emit(Delta{Step: &step})
		}
	}
}

func (a *claudeAnswer) message() Message {
	return Message{Role: Assistant, Text: a.text.String(), Reasoning: a.reasoning.String()}
}

// claudeResult leaves its images unchecked, with their data alone.
func claudeResult(block gjson.Result) *Message {
	result := &Message{Role: ToolRole, CallID: block.Get("tool_use_id").Str, IsError: block.Get("is_error").Bool()}
	var texts []string
	for _, part := range block.Get("content").Array() {
		if data, err := base64.StdEncoding.DecodeString(part.Get("source.data").Str); err == nil && len(data) > 0 {
			result.Images = append(result.Images, Image{Data: data})
		} else {
			texts = append(texts, cmp.Or(part.Str, part.Get("text").Str))
		}
	}
	result.Text = strings.Join(texts, "\n")
	return result
}

// end returns the reply, once the CLI has ended with exit.
func (a *claudeAnswer) end(exit error) (Reply, error) {
	if !errors.Is(exit, context.Canceled) {
		a.endLine()
	}
	said := a.result.Get("result").Str
	switch {
	case a.result.Get("is_error").Bool():
		said = redact(cmp.Or(said, a.result.Get("errors.0").Str, a.result.Get("subtype").Str), a.program.Secrets)
		exit = &Refusal{Backend: a.program.Name, Message: said}
	case exit != nil:
	case !a.speaks && strings.TrimSpace(a.stray.String()) != "":
		a.emit(Delta{Text: strings.ToValidUTF8(strings.TrimSpace(a.stray.String()), "\uFFFD")})
	case !a.speaks:
		exit = fmt.Errorf("the brain %s sent no answer; check that its command is the Claude CLI", a.program.Name)
	case !a.result.Exists():
		exit = brokeOff(a.program.Name)
	case a.text.Len() == 0 && !a.streamed && said != "":
		a.emit(Delta{Text: said})
	}
	reply := a.api.reply("")
	reply.Message = a.message()
	return reply, exit
}
