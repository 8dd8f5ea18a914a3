package toolschema

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"perch/internal/plain"
)

func TestConformConvertsOrSaysWhy(t *testing.T) {
	const tagged = `{"anyOf":[{"type":"object","properties":{"k":{"const":"a"},"n":{"type":"string"}}},
		{"type":"object","properties":{"k":{"const":"b"},"n":{"type":"integer"}},"required":["n"]}]}`
	for _, c := range []struct{ schema, given, want, fault string }{
		{`{"type":"integer"}`, `"5"`, `5`, ""},
		{`{"type":"integer"}`, `5.0`, `5`, ""},
		{`{"type":"integer"}`, `"12345678901234567890123"`, `12345678901234567890123`, ""},
		{`{"type":"integer"}`, `1e999999999`, `1e999999999`, ""},
		{`{"type":"integer"}`, `5.5`, `5.5`, `the argument "x" must be an integer, not 5.5`},
		{`{"type":"integer"}`, `"007"`, `"007"`, `the argument "x" must be an integer, not "007"`},
		{`{"type":"string"}`, `1.10`, `"1.10"`, ""},
		{`{"type":"string"}`, `null`, `null`, `the argument "x" must be a string, not null`},
		{`{"type":"string","nullable":true}`, `null`, `null`, ""},
		{`{"type":"boolean"}`, `"True"`, `true`, ""},
		{`{"type":"boolean"}`, `1`, `1`, `the argument "x" must be a boolean, not 1`},
		{`{"type":["integer","string"]}`, `"5"`, `"5"`, ""},
		{`{"type":["integer","string"]}`, `5.0`, `5`, ""},
		{`{"anyOf":[{"type":"integer"},{"type":"null"}]}`, `"a"`, `"a"`, `the argument "x" must be an integer or null, not "a"`},
		{`{"type":"array","items":{"type":"integer"}}`, `"[1, \"2\"]"`, `[1,2]`, ""},
		{`{"type":"array","items":{"type":"integer"}}`, `"3"`, `[3]`, ""},
		{`{"type":"array","items":{"type":"integer"}}`, `"a"`, `"a"`, `the argument "x" must be an array, not "a"`},
		{`{"type":"array","items":{"type":"integer"}}`, `["1","b"]`, `[1,"b"]`, `the argument "x[1]" must be an integer, not "b"`},
		{`{"type":"array"}`, `"['a']"`, `"['a']"`, `the argument "x" must be an array, not "['a']"`},
		{`{"type":"array","prefixItems":[{"type":"string"}],"items":{"type":"number"}}`, `[1,"2"]`, `["1",2]`, ""},
		{`{"type":"array","items":{"$ref":"#/properties/x"}}`, `1`, `1`, `the argument "x" must be an array, not 1`},
		{`{"enum":["Celsius","Kelvin"]}`, `"celsius"`, `"Celsius"`, ""},
		{`{"enum":[1,2]}`, `"2"`, `2`, ""},
		{`{"enum":["mb","MB"]}`, `"Mb"`, `"Mb"`, `the argument "x" must be "mb" or "MB", not "Mb"`},
		{`{"type":"object","properties":{"a":{"type":"string"}}}`, `{"z":1,"a":null,"b":null}`, `{"z":1,"b":null}`, ""},
		{`{"type":"object","additionalProperties":{"type":"number"}}`, `"{\"a\":\"1.5\"}"`, `{"a":1.5}`, ""},
		{`{"$ref":"#"}`, `{"x":{}}`, `{"x":{}}`, `the argument "x.x.x" is required`},
		{`{"$ref":"#/properties/x"}`, `1`, `1`, ""},
		{`{"$ref":"other.json"}`, `1`, `1`, ""},
		{`{"type":"tuple"}`, `1`, `1`, ""},
		{tagged, `{"k":"b","n":"1"}`, `{"k":"b","n":1}`, ""},
		{tagged, `{"k":"b"}`, `{"k":"b"}`, `the argument "x.n" is required`},
		{`{"anyOf":[{"enum":["a"]},{"enum":["A "]},{"const":"A"}]}`, `" a"`, `" a"`, `the argument "x" must have the exact type that the schema gives`},
	} {
		got, err := Conform([]byte(`{"type":"object","required":["x"],"properties":{"x":`+c.schema+`}}`), []byte(`{"x":`+c.given+`}`))
		if string(got) != `{"x":`+c.want+`}` || (err != nil || c.fault != "") && fmt.Sprint(err) != c.fault {
			t.Errorf("%s for %s became %s (%v), want %s (%s)", c.given, c.schema, got, err, c.want, c.fault)
		}
	}
}

func TestConformLeavesWhatItCannotJudge(t *testing.T) {
	const endless = `{"anyOf":[{"$ref":"#"},{"$ref":"#"},{"$ref":"#"}],"required":["a"]}`
	for _, c := range [][2]string{{``, `{"a": 1}`}, {`{`, `{}`}, {`true`, `{}`}, {`{"type":"object"}`, ``}, {endless, `{}`}} {
		if got, err := Conform([]byte(c[0]), []byte(c[1])); err != nil || string(got) != c[1] {
			t.Errorf("%q for %q became %q (%v)", c[1], c[0], got, err)
		}
	}
}

// sample makes a schema, a value that it admits, and that value as a careless model writes it.
func sample(r *rand.Rand, depth int) (schema, right, careless string) {
	switch kind := r.IntN(4 + min(depth, 1)*4); kind {
	case 0:
		right = fmt.Sprint(r.Uint64())
		return `{"type":"integer"}`, right, []string{right + ".0", plain.JSON(right)}[r.IntN(2)]
	case 1:
		careless = fmt.Sprint(r.Float64())
		return `{"type":"string"}`, plain.JSON(careless), careless
	case 2:
		return `{"type":"boolean"}`, "false", `"false"`
	case 3:
		return `{"type":"string","enum":["Up","Down"]}`, `"Up"`, `"UP"`
	case 4:
		schema, right, careless = sample(r, depth-1)
		return `{"anyOf":[{"type":"null"},` + schema + `]}`, right, careless
	case 5:
		schema, right, careless = sample(r, depth-1)
		return `{"type":"array","items":` + schema + `}`, "[" + right + "]", plain.JSON("[" + careless + "]")
	}
	var schemas, rights, slips object
	for _, n := range r.Perm(3) {
		name := fmt.Sprint("key.", n)
		schema, right, careless = sample(r, depth-1)
		schemas, rights, slips = schemas.with(name, schema), rights.with(name, right), slips.with(name, careless)
	}
	return `{"type":"object","required":["key.0"],"properties":` + schemas.String() + `}`, rights.String(), slips.String()
}

func TestConformRestoresCarelessValuesAndKeepsRightOnes(t *testing.T) {
	for seed := range uint64(1000) {
		schema, right, careless := sample(rand.New(rand.NewPCG(seed, 1)), 4)
		spaced := " " + strings.ReplaceAll(right, ",", " ,\n")
		for given, want := range map[string]string{careless: right, spaced: spaced} {
			if got, err := Conform([]byte(schema), []byte(given)); err != nil || string(got) != want {
				t.Fatalf("seed %d: %s for %s became %s (%v), want %s", seed, given, schema, got, err, want)
			}
		}
	}
}

func TestConformGivesJSONThatItWouldNotChangeAgain(t *testing.T) {
	for seed := range uint64(3000) {
		r := rand.New(rand.NewPCG(seed, 2))
		schema, _, _ := sample(r, 3)
		_, _, foreign := sample(r, 3)
		once, fault := Conform([]byte(schema), []byte(foreign))
		twice, again := Conform([]byte(schema), once)
		if !json.Valid(once) || string(once) != string(twice) || fmt.Sprint(fault) != fmt.Sprint(again) || len(fmt.Sprint(fault)) > 200 {
			t.Fatalf("seed %d: %s for %s became %s (%v), then %s (%v)", seed, foreign, schema, once, fault, twice, again)
		}
	}
}
