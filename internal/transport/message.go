package transport

import (
	"encoding/json"
	"regexp"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/tidwall/gjson"
)

// decodeLine parses a line as one JSON-RPC message, or as the batch of them
// that revision 2025-03-26 allows.
func decodeLine(line []byte) (messages []jsonrpc.Message, batch bool, err *jsonrpc.Error) {
	if !json.Valid(line) {
		return nil, false, &jsonrpc.Error{Code: jsonrpc.CodeParseError, Message: "the line is not valid JSON"}
	}
	parts := []json.RawMessage{line}
	if batch = line[0] == '['; batch {
		parts = nil
		_ = json.Unmarshal(line, &parts) // a valid array
	}
	invalid := &jsonrpc.Error{Code: jsonrpc.CodeInvalidRequest, Message: "the line is not a JSON-RPC 2.0 message"}
	for _, part := range parts {
		message, err := jsonrpc.DecodeMessage(part)
		if err != nil {
			return nil, batch, invalid
		}
		if response, ok := message.(*jsonrpc.Response); ok && response.Result == nil && response.Error == nil {
			return nil, batch, invalid
		}
		messages = append(messages, message)
	}
	if len(messages) == 0 {
		return nil, batch, invalid
	}
	return messages, batch, nil
}

var trailingID = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`,\s*"id"\s*:\s*(-?\d+|"[^"\\]*")\s*(,\s*"jsonrpc"\s*:\s*"2.0"\s*)?}$`)
})

// findID looks for the id of a message of which only the ends are at hand.
func findID(head, tail []byte) (jsonrpc.ID, bool) {
	found := gjson.GetBytes(head, "id")
	if match := trailingID().FindSubmatch(tail); !found.Exists() && match != nil {
		found = gjson.ParseBytes(match[1])
	}
	id, err := jsonrpc.MakeID(found.Value())
	return id, err == nil && id.IsValid()
}
