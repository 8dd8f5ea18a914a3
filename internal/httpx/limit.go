package httpx

import (
	"bytes"
	"encoding/json"
	"regexp"
	"sync"

	"github.com/tidwall/gjson"

	"perch/internal/mcp/wire"
)

// MaxMessageSize bounds a body that perch reads, whether of MCP or not.
const MaxMessageSize = wire.MaxSize

// limitError reports a message past a limit. Its ends are kept, since its id
// usually stands at one of them.
type limitError struct {
	error
	head, tail []byte
}

// keptEnd is how much of each end is kept.
const keptEnd = 1 << 10

func tooDeep(message []byte) *limitError {
	return &limitError{wire.ErrTooDeep, message[:min(len(message), keptEnd)], message[max(0, len(message)-keptEnd):]}
}

// id is the message's, or nil if that does not show.
func (e *limitError) id() json.RawMessage { return findID(e.head, e.tail) }

var trailingID = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`,\s*"id"\s*:\s*(-?\d+|"[^"\\]*")\s*(,\s*"jsonrpc"\s*:\s*"2.0"\s*)?}$`)
})

// findID looks for the id of a message of which only the ends are at hand.
func findID(head, tail []byte) json.RawMessage {
	found := gjson.GetBytes(head, "id")
	if match := trailingID().FindSubmatch(tail); !found.Exists() && match != nil {
		found = gjson.ParseBytes(match[1])
	}
	if found.Type != gjson.String && found.Type != gjson.Number || !gjson.Valid(found.Raw) {
		return nil
	}
	return bytes.Clone(wire.Raw(found))
}
