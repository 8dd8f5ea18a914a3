package dashboard

import (
	"io/fs"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	kit "perch/internal/testkit"
)

// html/template takes a data attribute for text, so a name such as "c++" or "a & b" would be cut from a query there.
func TestAQueryInADataAttributeIsEscaped(t *testing.T) {
	query := regexp.MustCompile(`data-[a-z-]+="/[^"]*\?[^"]*"`)
	paths, err := fs.Glob(files, "templates/*")
	kit.Must(t, err)
	var found []string
	for _, path := range paths {
		text, err := files.ReadFile(path)
		kit.Must(t, err)
		found = append(found, query.FindAllString(string(text), -1)...)
	}
	all := strings.Join(found, "\n")
	kit.Contains(t, all, "?server={{urlquery .Name}}")
	kit.Lacks(t, all, "={{.", "={{$")
}

func TestArgumentsHideNothingFromWhoApproves(t *testing.T) {
	for text, want := range map[string][]argument{
		``:                              nil,
		`{"a":"1","a":1,"b":""}`:        {{"a", "1", ""}, {"a", "1", "json"}, {"b", `""`, "json"}},
		`{"path":"a\u202eb\rc"}`:        {{"path", `"a\u202eb\rc"`, "json"}},
		`{"a":1} {"b":2}`:               {{"", `{"a":1} {"b":2}`, ""}},
		`{"n":9007199254740993,"o":[]}`: {{"n", "9007199254740993", "json"}, {"o", "[]", "json"}},
	} {
		if diff := cmp.Diff(want, argumentsOf("tool", text)); diff != "" {
			t.Errorf("%s: %s", text, diff)
		}
	}
}

func TestASentenceStaysText(t *testing.T) {
	for text, want := range map[string]string{
		"run `a <b>` or `c": "Run <code>a &lt;b&gt;</code> or `c", "config.yaml, line 1": "config.yaml, line 1", "perch waits": "perch waits", "": "",
	} {
		if got := string(sentence(text)); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
