package highlight

import (
	"strings"
	"testing"
)

func TestClasses(t *testing.T) {
	for _, c := range []struct{ language, source, want string }{
		{"Python", "def f(x=1.5): return f'a#b' # c", "k:def f:f n:1.5 k:return s:'a#b' c:# c"},
		{"go", "if s := `a\\`; x.type /* b */", "k:if s:`a\\` c:/* b */"},
		{"rust", "fn f<'a>(c: &'a u8) { '\\n'; 'é'; 0..9 }", "k:fn s:'\\n' s:'é' n:0 n:9"},
		{"sh", "echo $# don't --if # c", "k:echo k:if c:# c"},
		{"sql", "Select 'a' FROM t -- c", "k:Select s:'a' k:FROM c:-- c"},
		{"json", `{"a": "b\"", "c": null}`, `p:"a" s:"b\"" p:"c" n:null`},
		{"yaml", "a-b: it's true", "p:a-b n:true"},
		{"html", `<a href="x">if 1</a>`, `k:a p:href s:"x" k:a`},
		{"diff", "-a\n b\n+c", "del:-a\n ins:+c"},
		{"unknown", "if 1", ""},
	} {
		var got []string
		for text, class := range Tokens(c.language, c.source) {
			if class != "" {
				got = append(got, string(class)+":"+text)
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q", c.language, strings.Join(got, " "), c.want)
		}
	}
}

func FuzzTokensAddUpToTheSource(f *testing.F) {
	for _, seed := range []string{"'", `"a\`, "/* <b>", "1.", "'é", "\"\"\"\n", "+a\n-", "a: b # c"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		for language := range languages() {
			var got strings.Builder
			for text := range Tokens(language, source) {
				got.WriteString(text)
			}
			if got.String() != source {
				t.Fatalf("%s: got %q", language, got.String())
			}
		}
	})
}
