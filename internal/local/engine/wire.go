package engine

import (
	"bufio"
	"io"
	"strings"

	"github.com/tidwall/gjson"

	"perch/internal/local/chat"
	"perch/internal/toolschema"
)

// maxEventSize bounds one line of an engine's stream.
const maxEventSize = 16 << 20

func scanLines(stream io.Reader) *bufio.Scanner {
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, maxEventSize)
	return lines
}

// functions gives tools the form that both engines take.
func functions(tools []chat.Tool) (wire []any) {
	for _, tool := range tools {
		tool.Parameters = toolschema.Simple(tool.Parameters)
		wire = append(wire, map[string]any{"type": "function", "function": tool})
	}
	return wire
}

// objectOrEmpty keeps the arguments of a call that was cut off from failing every later request.
func objectOrEmpty(arguments string) string {
	if gjson.Valid(arguments) && gjson.Parse(arguments).IsObject() {
		return arguments
	}
	return "{}"
}

func emitText(emit func(chat.Delta), reasoning, text string) {
	if reasoning != "" {
		emit(chat.Delta{Reasoning: reasoning})
	}
	if text != "" {
		emit(chat.Delta{Text: text})
	}
}

// overflowed turns either engine's complaint about a long prompt into one error.
func overflowed(err error, context int) error {
	for _, complaint := range []string{"exceeds the available context", "Context size has been exceeded", "exceeds the context length"} {
		if err != nil && strings.Contains(err.Error(), complaint) {
			return chat.TooLong(context)
		}
	}
	return err
}
