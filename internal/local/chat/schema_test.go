package chat

import "testing"

func TestSimpleSchema(t *testing.T) {
	for given, want := range map[string]string{
		``:   `{"type":"object","properties":{}}`,
		`{}`: `{"type":"object","properties":{}}`,
		`{"type":"object","properties":{"pattern":{"type":"string","pattern":"[A-Z]\\d+","maxLength":20000,"minLength":1},"extra":true}}`: `{"type":"object","properties":{"pattern":{"type":"string","minLength":1},"extra":{}}}`,
		`{"type":"object","properties":{"a":{},"content":{},"path":{}},"required":["path","content"]}`:                                    `{"type":"object","properties":{"path":{},"content":{},"a":{}},"required":["path","content"]}`,
		`{"type":"object","$defs":{"a.b":{"properties":{"next":{"$ref":"#/$defs/a.b"}}}},"properties":{"n":{"$ref":"#/$defs/a.b"}}}`:      `{"type":"object","properties":{"n":{"properties":{"next":{}}}}}`,
		`{"type":"object","properties":{"u":{"$ref":"http://127.0.0.1/remote"}}}`:                                                         `{"type":"object","properties":{"u":{}}}`,
	} {
		if got := string(SimpleSchema([]byte(given))); got != want {
			t.Errorf("%s\n got %s\nwant %s", given, got, want)
		}
	}
}
