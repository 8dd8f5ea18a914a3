package eval

import (
	"path/filepath"
	"strings"
	"testing"

	"perch/internal/llm"
	kit "perch/internal/testkit"
)

// callsOf reads calls that are each a name and arguments, with ";" between them.
func callsOf(text string) (calls []llm.Call) {
	for call := range strings.SplitSeq(text, ";") {
		if name, arguments, _ := strings.Cut(call, " "); name != "" {
			calls = append(calls, llm.Call{ID: llm.NewCallID(), Name: name, Arguments: arguments})
		}
	}
	return calls
}

func expectVerdict(t *testing.T, subject, why, want string) {
	t.Helper()
	if (why == "") != (want == "") || !strings.Contains(why, want) {
		t.Errorf("%s: got %q, want %q", subject, why, want)
	}
}

func TestJudgingCalls(t *testing.T) {
	for _, test := range []struct{ want, got, why string }{
		{``, ``, ""},
		{``, `f {}`, "it made 1 call, and should make no call"},
		{`f {}`, ``, "it made no call"},
		{`f {}`, `f`, ""},
		{`f {}`, `g {}`, "it called g, and not f"},
		{`f {}`, `f {"a":`, "no JSON object"},
		{`f {"a":[10]}`, `f {"a":10.0}`, ""},
		{`f {"a":[10]}`, `f {"a":"10"}`, `"a" is "10", and not one of [10]`},
		{`f {"a":[9007199254740993]}`, `f {"a":9007199254740992}`, `"a" is`},
		{`f {"a":[true]}`, `f {"a":false}`, `"a" is false`},
		{`f {"a":[1]}`, `f {}`, `"a" is missing`},
		{`f {"a":[1,""]}`, `f {}`, ""},
		{`f {"a":[1,""]}`, `f {"a":null}`, `"a" is null`},
		{`f {"a":[1]}`, `f {"a":1,"b":2}`, `"b" is one argument too many`},
		{`f {"a.b":["New York, NY"]}`, `f {"a.b":"new_york/ny."}`, ""},
		{`f {"a":["3x^2"]}`, `f {"a":"3*x**2"}`, ""},
		{`f {"a":["x+1"]}`, `f {"a":"x1"}`, `"a" is`},
		{`f {"a":[[1,2]]}`, `f {"a":[1,2]}`, ""},
		{`f {"a":[[1,2]]}`, `f {"a":[2,1]}`, `"a" is`},
		{`f {"a":[[1,2]]}`, `f {"a":1}`, `"a" is`},
		{`f {"a":[{"b":["X",""],"c":[1]}]}`, `f {"a":{"c":1}}`, ""},
		{`f {"a":[{"b":["X",""],"c":[1]}]}`, `f {"a":{"c":1,"d":1}}`, `"a" is`},
		{`f {"a":[[{"b":"X"}]]}`, `f {"a":[{"b":"x"}]}`, ""},
		{`f {"a":[1]};g {}`, `g {};f {"a":1}`, ""},
		{`f {"a":[1,2]};f {"a":[1]}`, `f {"a":1};f {"a":2}`, ""},
		{`f {"a":[1]};f {"a":[2]}`, `f {"a":1};f {"a":1}`, `"a" is 1, and not one of [2]`},
	} {
		var c CallCase
		for _, call := range callsOf(test.want) {
			c.Want = append(c.Want, WantedCall{call.Name, []byte(call.Arguments)})
		}
		expectVerdict(t, test.got+" for "+test.want, c.Judge(callsOf(test.got)), test.why)
	}
}

func TestJudgingAnswers(t *testing.T) {
	const rows = "ash,1\nbeech,2\ncedar,3\nelm,4\nfir,5\noak,6\npine,7\n"
	path := kit.Write(t, filepath.Join(t.TempDir(), "trees.csv"), "tree,age\n"+rows)
	for _, test := range []struct{ labels, reply, why string }{
		{"4.25", "The mean is 4.2537.", ""},
		{"4.25", "It is **4.26**", "lacks 4.25"},
		{"4.25", "14.25", "lacks"},
		{"4.25", "-4.25", "lacks"},
		{"-4.25", "r = −4.25", ""},
		{"4.3", "4.2537", ""},
		{"0.1234", "0.12", ""},
		{"0.50", "about .5", ""},
		{"5", "5.00 rows", ""},
		{"5", "5.4", "lacks"},
		{"2", "see col2 and v.2", "lacks"},
		{"2020", "in 2019-2020", ""},
		{"1234567.5", "$1,234,567.50", ""},
		{"0.00", "p = 3.2e-08", ""},
		{"12.5%", "12.5 percent", ""},
		{"No", "NO, it is not.", ""},
		{"no", "I do not know", "lacks no"},
		{"Old Town", "the old\ntown", ""},
		{"2014-09-17", "On 2014-09-17.", ""},
		{"ash, 3", "They are 'Ash' and 3.0", ""},
		{"oak|6", "The oak.", "lacks 6"},
		{"oak|6", "oak,6", ""},
		{"oak", " ", "no answer"},
		{"oak", strings.ReplaceAll(rows, ",", " | "), "poured out"},
		{"7", strings.Repeat("7 ", 60), "poured out"},
	} {
		table := TableCase{Path: path, Questions: []Question{{Answers: strings.Split(test.labels, "|")}}}
		expectVerdict(t, test.reply+" for "+test.labels, table.Judge(0, test.reply), test.why)
	}
}
