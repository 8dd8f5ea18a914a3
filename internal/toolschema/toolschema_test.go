package toolschema_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	kit "perch/internal/testkit"
	"perch/internal/toolschema"
)

// with is the schema of one argument, p.
func with(property string) string { return `{"type":"object","properties":{"p":` + property + `}}` }

var portable = map[string]string{
	``:                  `{"type":"object","properties":{}}`,
	`true`:              `{"type":"object","properties":{}}`,
	`{}`:                `{"type":"object","properties":{}}`,
	`{"type":"object"}`: `{"type":"object","properties":{}}`,
	`{"$schema":"x","type":"object","properties":null,"required":null}`: `{"type":"object","properties":{}}`,
	`{"type":"object","properties":{"a":{}},"required":["a","a","b"]}`:  `{"type":"object","properties":{"a":{}},"required":["a"]}`,

	`{"type":"object","anyOf":[{"properties":{"a":{"type":"string"}}},{"properties":{"b":{"type":"string"}}}]}`: `{"type":"object","properties":{"a":{"type":"string"},"b":{"type":"string"}},"description":"Give the arguments of one of these: (a) or (b)."}`,
	`{"oneOf":[{"properties":{"k":{"const":1}}},{"properties":{"k":{"const":2}}}]}`:                             `{"properties":{"k":{"anyOf":[{"const":1},{"const":2}]}},"description":"Give the arguments of one of these: (k) or (k).","type":"object"}`,
	`{"allOf":[{"$ref":"#/$defs/a"}],"$defs":{"a":{"properties":{"a":{}},"required":["a"]}}}`:                   `{"properties":{"a":{}},"required":["a"],"type":"object"}`,

	with(`{"type":["null","boolean"]}`):                       with(`{"type":"boolean","description":"May be null."}`),
	with(`{"type":["string","array"]}`):                       with(`{"anyOf":[{"type":"string"},{"type":"array","items":{}}]}`),
	with(`true`):                                              with(`{}`),
	with(`{"type":"array","items":true}`):                     with(`{"type":"array","items":{}}`),
	with(`{"type":"Int","required":true,"enum":[]}`):          with(`{"type":"integer"}`),
	with(`{"default":true,"maximum":9007199254740993}`):       with(`{"default":true,"maximum":9007199254740993}`),
	with(`{"pattern":"^a+$","maxLength":20000}`):              with(`{"pattern":"^a+$","maxLength":20000}`),
	with(`{"pattern":"[A-Z]\\d+","description":"A code."}`):   with(`{"description":"A code. Matches /[A-Z]\\d+/."}`),
	with(`{"$ref":"#/$defs/gone","description":"Its words"}`): with(`{"description":"Its words"}`),
}

func TestPortable(t *testing.T) {
	for given, want := range portable {
		if got, err := toolschema.Portable([]byte(given)); err != nil || string(got) != want {
			t.Errorf("%s\n got %s, %v\nwant %s", given, got, err, want)
		}
	}
	_, err := toolschema.Portable([]byte(`{"type":"string"}`))
	kit.Fails(t, err, "not an object")
}

func TestSimple(t *testing.T) {
	for given, want := range map[string]string{
		``: `{"type":"object","properties":{}}`,
		with(`{"type":"string","pattern":"^\\d+$","minLength":1}`):                               with(`{"type":"string","minLength":1,"description":"Matches /^\\d+$/."}`),
		with(`{"properties":{"pattern":{"maxLength":20000,"format":"uri"}}}`):                    with(`{"properties":{"pattern":{"description":"maxLength: 20000."}}}`),
		with(`{"type":["null","boolean"]}`):                                                      with(`{"type":["null","boolean"]}`),
		with(`{"$ref":"http://127.0.0.1/remote"}`):                                               with(`{}`),
		`{"type":"object","properties":{"a":{},"text":{},"path":{}},"required":["path","text"]}`: `{"type":"object","properties":{"path":{},"text":{},"a":{}},"required":["path","text"]}`,
		`{"$defs":{"a.b":{"properties":{"next":{"$ref":"#/$defs/a.b"}}}},"$ref":"#/$defs/a.b"}`:  `{"properties":{"next":{}},"type":"object"}`,
	} {
		if got := string(toolschema.Simple([]byte(given))); got != want {
			t.Errorf("%s\n got %s\nwant %s", given, got, want)
		}
	}
	if got := toolschema.Parameters([]byte(`{"properties":{"limit":{},"path":{}},"required":["path"]}`)); got != "path, limit?" {
		t.Errorf("got %q", got)
	}
}

func TestReferencesDoNotMultiplyWithoutEnd(t *testing.T) {
	var definitions []string
	for name := 'a'; name < 'z'; name++ {
		next := `{"$ref":"#/$defs/` + string(name+1) + `"}`
		definitions = append(definitions, `"`+string(name)+`":{"properties":{"l":`+next+`,"r":`+next+`}}`)
	}
	got, err := toolschema.Portable([]byte(`{"$ref":"#/$defs/a","$defs":{` + strings.Join(definitions, ",") + `}}`))
	if err != nil || len(got) > 128<<10 {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
}

func FuzzRewrite(f *testing.F) {
	for given := range portable {
		f.Add([]byte(given))
	}
	f.Fuzz(func(t *testing.T, given []byte) {
		if simple := toolschema.Simple(given); !json.Valid(simple) {
			t.Errorf("Simple gave %s", simple)
		}
		got, err := toolschema.Portable(given)
		if root := gjson.ParseBytes(got); err == nil && (!json.Valid(got) || root.Get("type").Str != "object" || !root.Get("properties").IsObject() || root.Get("anyOf").Exists()) {
			t.Errorf("Portable gave %s", got)
		}
	})
}
