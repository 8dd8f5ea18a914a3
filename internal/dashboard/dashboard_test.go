package dashboard

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"perch/internal/agent"
	"perch/internal/agent/history"
	"perch/internal/approval/form"
	"perch/internal/config"
	"perch/internal/llm"
	"perch/internal/store"
	kit "perch/internal/testkit"
)

func newClosed(t *testing.T, address config.Dashboard) *Dashboard {
	h := kit.Home(t)
	db, err := store.Open(t.Context(), h.Database())
	kit.Must(t, err)
	t.Cleanup(func() { _ = db.Close() })
	return New(Options{Home: h, DB: db, Address: address}) // a route that got past the guard would find nothing, and panic
}

func TestEveryRouteNeedsASessionAndItsOwnOrigin(t *testing.T) {
	d := newClosed(t, config.Default().Dashboard)
	for pattern := range d.routes() {
		method, path, _ := strings.Cut(strings.ReplaceAll(pattern, "{$}", ""), " ")
		ask := func(header ...string) *httptest.ResponseRecorder {
			w := httptest.NewRecorder()
			r := httptest.NewRequest(method, "http://localhost:1"+path, nil)
			r.Header.Set(header[0], header[1])
			d.ServeHTTP(w, r)
			return w
		}
		stranger := ask("Cookie", d.logins.cookie+"=guessed")
		kit.Contains(t, stranger.Body.String(), "signed out")
		kit.Contains(t, stranger.Header().Get("Content-Security-Policy"), "default-src 'none'; script-src 'self'; style-src 'self';")
		stream := ask("Accept", "text/event-stream")
		foreign := ask("Origin", "http://localhost:2")
		if stream.Code != http.StatusUnauthorized || foreign.Code != http.StatusForbidden {
			t.Errorf("%s: a stream got %d, and another origin %d", pattern, stream.Code, foreign.Code)
		}
	}
}

func TestWhichHostsAreAnswered(t *testing.T) {
	for _, c := range []struct {
		address  config.Dashboard
		answered string
	}{
		{config.Default().Dashboard, "localhost:9 [::1]:9"},
		{config.Dashboard{Host: "127.0.0.1", Names: []string{"Box.test"}}, "localhost:9 [::1]:9 box.test"},
		{config.Dashboard{Host: "0.0.0.0"}, "localhost:9 [::1]:9 192.0.2.1:9"},
	} {
		d := &Dashboard{options: Options{Address: c.address}}
		answered := slices.DeleteFunc(strings.Fields("localhost:9 [::1]:9 box.test 192.0.2.1:9 localhost.rebound.test"), func(host string) bool {
			return d.checkHost(&http.Request{Host: host}) != nil
		})
		if strings.Join(answered, " ") != c.answered {
			t.Errorf("%v answers %v", c.address, answered)
		}
	}
}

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

func TestFoldingATurn(t *testing.T) {
	a := &history.Call{Call: llm.Call{ID: "a"}}
	b := &history.Call{Call: llm.Call{ID: "b"}}
	turns := foldTurns("chat", []agent.Event{
		{Type: agent.Prompted, Text: "ask", MessageID: 1}, {Type: agent.Said, Text: "ke"}, {Type: agent.Said, Text: "pt"}, {Type: agent.Measured},
		{Type: agent.Called, Call: a}, {Type: agent.Called, Call: b}, {Type: agent.Asked, Call: b, Question: "b"},
		{Type: agent.Returned, Call: a, Text: "no", IsError: true},
		{Type: agent.Reasoned, Text: "void"}, {Type: agent.Said, Text: "void"}, {Type: agent.Switched, Text: "another"}, {Type: agent.Said, Text: "new"},
		{Type: agent.Stopped}, {Type: agent.Prompted, Text: "next", MessageID: 9},
	})
	var got []string
	for _, turn := range turns {
		for _, block := range turn.Blocks {
			if block.Kind != "" {
				got = append(got, fmt.Sprint(turn.ID, " ", block.Kind, ":", block.State, ":", block.Text(), ":", len(block.Questions)))
			}
		}
	}
	want := []string{"1 prompt::ask:0", "1 text::kept:0", "1 call:failed:no:0", "1 call:stopped::0", "1 fallback::another:0", "1 text::new:0", "1 stopped:::0", "9 prompt::next:0"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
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

func TestATriedToolGetsWhatWasTyped(t *testing.T) {
	fields := fieldsOf(json.RawMessage(`{"required":["n"],"properties":{"n":{"type":"integer"},"on":{"type":"boolean"},"s":{"type":"string"},
		"list":{"type":"array","items":{"type":"string"}},"ref":{"$ref":"#/x"},"any":true}}`))
	arguments, err := argumentsFrom(fields, form.Values{"n": {"9007199254740993"}, "on": {""}, "s": {"1"}, "list": {`["a"]`}, "ref": {`{"k": 1}`}}, "")
	kit.Must(t, err)
	if string(arguments) != `{"list":["a"],"n":9007199254740993,"ref":{"k":1},"s":"1"}` {
		t.Errorf("got %s", arguments)
	}
	_, err = argumentsFrom(fields, form.Values{"n": {"1"}, "list": {"a, b"}}, "")
	kit.Fails(t, err, "`list` must be JSON")
	_, err = argumentsFrom(fields, nil, "")
	kit.Fails(t, err, "n is required")
	_, err = argumentsFrom(fields, nil, "[1]")
	kit.Fails(t, err, "not a JSON object")
}

func TestAnEditKeepsSecretsThatTheFormNeverShowed(t *testing.T) {
	was := config.NewServer("s")
	was.Command = "run"
	was.Args = []string{"--token", "one", "--api-key", "two"}
	was.Env = map[string]string{"API_KEY": "three"}
	was.Protocol, was.Exclude = "2025-06-18", []string{"x"}
	shown := commandLine(was.Concealed())
	kit.Lacks(t, shown, "one", "two")
	edit := func(command, env string) (config.Server, error) {
		return readServer(&http.Request{Form: url.Values{"label": {"s"}, "command": {command}, "env": {env}}}, was)
	}
	got, err := edit(shown, "API_KEY=[secret]")
	kit.Must(t, err)
	if !cmp.Equal(got, was) {
		t.Error(cmp.Diff(was, got))
	}
	got, err = edit(`run "a b" --api-key [secret]`, "")
	kit.Must(t, err)
	if !slices.Equal(got.Args, []string{"a b", "--api-key", "two"}) {
		t.Errorf("got %q", got.Args)
	}
	_, err = edit("run", "OTHER=[secret]")
	kit.Fails(t, err, "type the secret there again")
	_, err = edit("run", "A=1\nonly-s3cret")
	kit.Fails(t, err, "line 2")
	kit.Lacks(t, err.Error(), "s3cret")
	_, err = edit(`run "open`, "")
	kit.Fails(t, err, "never closed")
}

func FuzzACommandLineReadsBack(f *testing.F) {
	for _, seed := range []string{`npx -y "a b" ''`, `C:\Program" "Files\x.exe`, `it"'"s`, "a\u00a0b\n", `'`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, line string) {
		words, _ := splitWords(line)
		words = append(words, "x", line)
		if again, err := splitWords(joinWords(words)); utf8.ValidString(line) && (err != nil || !slices.Equal(again, words)) {
			t.Errorf("%q became %q: %v", words, again, err)
		}
	})
}

func TestFoldersCompleteAPath(t *testing.T) {
	dir := t.TempDir()
	for _, file := range []string{"Data/x", "docs/x", "draft.txt", ".hidden/x", "other/x"} {
		kit.Write(t, filepath.Join(dir, file), "")
	}
	for typed, want := range map[string]string{dir + "/d": "/Data /docs", dir + "/": "/Data /docs /other", dir + "/absent/": "", "": "", "templ": ""} {
		paths, _ := folders(&http.Request{Form: url.Values{"typed": {typed}}})
		if got := strings.ReplaceAll(strings.Join(paths, " "), dir, ""); got != want {
			t.Errorf("%q: got %q", typed, got)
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
