package wire

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"testing/iotest"
)

// FuzzFraming checks that whatever a server prints, the message after it arrives, and that each passes on as one line of JSON.
func FuzzFraming(f *testing.F) {
	for _, seed := range []string{
		"", "\uFEFFbanner\r", `{"jsonrpc":"2.0","id":"a","result":{"n":1e999}} `, `[{"jsonrpc":"2.0","method":"x"},1]`,
		`{"jsonrpc":"2.0","id":null,"error":{"code":1.5,"message":"\ud800","data":[]}}`, "{\"jsonrpc\":\"2.0\",\r\"method\":\"\xff\"}",
		"data: {\ndata: \"jsonrpc\":\"2.0\",\"id\":1,\"result\":{}}\n\nid: 7\nretry: x", `{"id":1,"x":` + strings.Repeat("[", 1001),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, noise []byte) {
		const sentinel = `{"jsonrpc":"2.0","id":"sentinel","result":{}}`
		var last Message
		take := func(m Message) {
			if last = m; !json.Valid(m.Line()) || bytes.IndexAny(m.Line(), "\r\n") != len(m.Line())-1 {
				t.Errorf("a message passes on as %q", m.Line())
			}
		}
		for line, pastLimit := range Lines(iotest.OneByteReader(strings.NewReader(string(noise) + "\n" + sentinel))) {
			if pastLimit != nil {
				take(Response(pastLimit.ID(), nil, pastLimit))
			}
			messages, _, _ := Parse(line)
			for _, m := range messages {
				take(m)
			}
		}
		overPipe := string(last.ID)
		last = Message{}
		for event := range new(EventReader).Events(strings.NewReader(string(noise) + "\n\ndata: " + sentinel + "\n\n")) {
			messages, _, _ := Parse(event.Data)
			for _, m := range messages {
				take(m)
			}
		}
		if overPipe != `"sentinel"` || string(last.ID) != `"sentinel"` {
			t.Errorf("the last messages had the ids %s and %s", overPipe, last.ID)
		}
	})
}
