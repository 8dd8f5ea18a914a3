package form_test

import (
	"encoding/json"
	"strings"
	"testing"

	"perch/internal/approval/form"
	kit "perch/internal/testkit"
)

func params(schema string) []byte {
	return []byte(`{"message":"m","requestedSchema":{"required":["f"],"properties":{"f":` + schema + `}}}`)
}

// What is typed has "|" between its values. What is wanted is the value's JSON, or else the error.
var cases = []struct{ schema, typed, want string }{
	{`{"type":"string"}`, " a ", `" a "`},
	{`{"type":"string"}`, " ", "f is required"},
	{`{"type":"string","title":"Name","maxLength":2}`, "ééé", "Name must be at most 2 characters"},
	{`{"type":"string","format":"email"}`, "A <a@example.com>", "f must be an email address"},
	{`{"type":"string","format":"date"}`, "2030-01-31", `"2030-01-31"`},
	{`{"type":"integer"}`, "9007199254740993", "9007199254740993"},
	{`{"type":"integer","default":3}`, "", "3"},
	{`{"anyOf":[{"type":"integer"},{"type":"null"}]}`, "1.5", "f must be a whole number"},
	{`{"type":"number","minimum":1}`, "0.5", "f must be at least 1"},
	{`{"type":"number"}`, "NaN", "f must be a number, such as 1.5"},
	{`{"type":"boolean"}`, "No", "false"},
	{`{"type":"string","enum":["r","g"],"enumNames":["Red","Green"]}`, "green", `"g"`},
	{`{"type":"string","oneOf":[{"const":"r","title":"Red"}]}`, "1", `"r"`},
	{`{"type":"string","enum":["2","1"]}`, "1", `"1"`},
	{`{"type":"string","enum":["r"]}`, "2", "f must be one of the choices"},
	{`{"type":"array","items":{"anyOf":[{"const":"a"},{"const":"b"}]}}`, "2| a", `["b","a"]`},
	{`{"type":"array","maxItems":1,"items":{"enum":["a","b"]}}`, "a|b", "f must be at most 1 choices"},
}

func TestWhatIsTypedBecomesTheFieldsValue(t *testing.T) {
	for _, c := range cases {
		asked, err := form.Parse(params(c.schema))
		kit.Must(t, err)
		result, err := asked.Accept(form.Values{"f": strings.Split(c.typed, "|")})
		if err != nil && err.Error() != c.want || err == nil && string(result) != `{"action":"accept","content":{"f":`+c.want+`}}` {
			t.Errorf("%+v: got %s, %v", c, result, err)
		}
	}
}

func TestWhatAFormCannotHoldIsRefused(t *testing.T) {
	_, err := form.Parse(params(`{"type":"object"}`))
	kit.Fails(t, err, `"f"`, "cannot hold")
	_, err = form.Parse([]byte(`{"mode":"url","url":"javascript:alert(1)"}`))
	kit.Fails(t, err, "not an http")
}

func FuzzForm(f *testing.F) {
	for _, c := range cases {
		f.Add(params(c.schema), c.typed)
	}
	f.Fuzz(func(t *testing.T, params []byte, typed string) {
		if asked, err := form.Parse(params); err == nil {
			if result, err := asked.Accept(form.Values{"f": strings.Split(typed, "|")}); err == nil && !json.Valid(result) {
				t.Errorf("got %s", result)
			}
		}
	})
}
