package testkit

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

// speaker is the scripted brain's side of one API.
type speaker interface {
	// last is the text of the last message, and whether that is a tool's result.
	last(request gjson.Result) (text string, isResult bool)
	say(text string)
	think(text string)
	call(id, name, arguments string)
	end()
}

func flush(w http.ResponseWriter, format string, args ...any) {
	_, _ = fmt.Fprintf(w, format, args...)
	_ = http.NewResponseController(w).Flush()
}

type completionsSpeaker struct{ w http.ResponseWriter }

func (completionsSpeaker) last(request gjson.Result) (string, bool) {
	last := request.Get("messages.@reverse.0")
	return cmp.Or(last.Get("content").Str, last.Get(`content.#(type=="text").text`).Str), last.Get("role").Str == "tool"
}

func (s completionsSpeaker) send(delta, finish string) {
	flush(s.w, "data: {\"choices\":[{\"index\":0,\"delta\":%s,\"finish_reason\":%s}]}\n\n", delta, finish)
}

func (s completionsSpeaker) say(text string) { s.send(`{"content":`+JSON(text)+`}`, "null") }

func (s completionsSpeaker) think(text string) {
	s.send(`{"reasoning_content":`+JSON(text)+`}`, "null")
}

func (s completionsSpeaker) call(id, name, arguments string) {
	s.send(fmt.Sprintf(`{"tool_calls":[{"index":0,"id":%q,"function":{"name":%s,"arguments":%s}}]}`, id, JSON(name), JSON(arguments)), "null")
}

func (s completionsSpeaker) end() {
	s.send("{}", `"stop"`)
	flush(s.w, "data: [DONE]\n\n")
}

type messagesSpeaker struct {
	w    http.ResponseWriter
	stop string // empty until its one block is open
}

// last also reads the last line of a transcript, in which the Claude CLI is given a longer chat.
func (*messagesSpeaker) last(request gjson.Result) (string, bool) {
	content := request.Get(`messages.#(role=="user")#|@reverse|0.content`)
	if result := content.Get(`#(type=="tool_result").content`); result.Exists() {
		return cmp.Or(result.Str, result.Get("0.text").Str), true
	}
	text := cmp.Or(content.Str, content.Get(`#(type=="text")#|@reverse|0.text`).Str)
	prompt, result := strings.LastIndex(text, "\n\nUser: "), strings.LastIndex(text, "\n\nResult: ")
	if at := max(prompt, result); at >= 0 {
		_, text, _ = strings.Cut(text[at:], ": ")
	}
	return strings.TrimSpace(text), result > prompt
}

func (s *messagesSpeaker) send(kind, fields string) {
	flush(s.w, "event: %s\ndata: {\"type\":%[1]q%s}\n\n", kind, fields)
}

func (s *messagesSpeaker) piece(block, stop, delta string) {
	if s.stop == "" {
		s.send("message_start", `,"message":{"id":"m`+stop+`","type":"message","role":"assistant","model":"m","content":[],"usage":{"input_tokens":10,"cache_read_input_tokens":90,"output_tokens":1}}`)
		s.send("content_block_start", `,"index":0,"content_block":`+block)
	}
	s.stop = stop
	s.send("content_block_delta", `,"index":0,"delta":`+delta)
}

func (s *messagesSpeaker) say(text string) {
	s.piece(`{"type":"text","text":""}`, "end_turn", `{"type":"text_delta","text":`+JSON(text)+`}`)
}

func (s *messagesSpeaker) think(text string) {
	s.piece(`{"type":"thinking","thinking":""}`, "end_turn", `{"type":"thinking_delta","thinking":`+JSON(text)+`}`)
}

func (s *messagesSpeaker) call(id, name, arguments string) {
	s.piece(fmt.Sprintf(`{"type":"tool_use","id":%q,"name":%s,"input":{}}`, id, JSON(name)), "tool_use", `{"type":"input_json_delta","partial_json":`+JSON(arguments)+`}`)
}

func (s *messagesSpeaker) end() {
	s.send("content_block_stop", `,"index":0`)
	s.send("message_delta", `,"delta":{"stop_reason":"`+s.stop+`"},"usage":{"output_tokens":5}`)
	s.send("message_stop", "")
}
