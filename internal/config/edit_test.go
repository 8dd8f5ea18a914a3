package config_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"perch/internal/config"
	"perch/internal/home"
	kit "perch/internal/testkit"
)

func homeWith(t testing.TB, text string) home.Home {
	h := home.Home(t.TempDir())
	kit.Write(t, h.Config(), text)
	return h
}

func stdio(name, command string, args ...string) config.Server {
	server := config.NewServer(name)
	server.Command, server.Args = command, args
	return server
}

func add(server config.Server) func(*config.Editor) error {
	return func(e *config.Editor) error {
		_, err := e.PutServer("", server)
		return err
	}
}

const commented = `# My settings

MCP:   # servers
    servers:
        # the first
        -   name: files      # mine
            command: npx
            args:
                - -y     # no questions

                - files
            future_key: 1

        # the second
        - {name: web,   url: "http://127.0.0.1:1/mcp"}  # inline
        # - name: old

dashboard: {port:   9000}
# the end
`

func TestAnEditTouchesOnlyItsOwnLines(t *testing.T) {
	const afterFirst, second = "future_key: 1\n", `- {name: web,   url: "http://127.0.0.1:1/mcp"}  # inline` + "\n"
	for name, c := range map[string]struct {
		change   func(*config.Editor) error
		old, new string
	}{
		"add":     {add(stdio("new", "uvx", "a b", "@c")), second, second + "        - name: new\n          command: uvx\n          args: [a b, \"@c\"]\n"},
		"remove":  {func(e *config.Editor) error { return e.RemoveServer("web") }, "        " + second, ""},
		"disable": {func(e *config.Editor) error { return e.EnableServer("files", false) }, afterFirst, afterFirst + "            enabled: false\n"},
		"inline": {
			func(e *config.Editor) error { return e.SetPolicy("web", "ASK") },
			second, `- {name: web, url: "http://127.0.0.1:1/mcp", approve: ask} # inline` + "\n",
		},
		"tool": {
			func(e *config.Editor) error {
				return errors.Join(e.SetToolPolicy("files", "rm", "deny"), e.EnableTool("files", "a*", false))
			},
			afterFirst, afterFirst + "            tools:\n              rm: deny\n            exclude: ['a\\*']\n",
		},
		"there and back": {
			func(e *config.Editor) error {
				return errors.Join(e.EnableServer("files", false), e.SetToolPolicy("files", "rm", "deny"), e.EnableTool("files", "a", false),
					e.EnableServer("files", true), e.SetToolPolicy("files", "rm", ""), e.EnableTool("files", "a", true))
			}, "", "",
		},
		"rename": {
			func(e *config.Editor) error {
				_, err := e.PutServer("files", stdio("notes", "npx", "-y", "files"))
				return err
			}, "name: files      # mine", "name: notes # mine",
		},
		"route": {
			func(e *config.Editor) error { return e.SetRoute("chat", "local") },
			"9000}\n", "9000}\n\nllm:\n  routing:\n    chat: local\n",
		},
	} {
		for _, newline := range []string{"\n", "\r\n"} {
			h := homeWith(t, "\uFEFF"+strings.ReplaceAll(commented, "\n", newline))
			kit.Must(t, config.Edit(h, c.change))
			want := strings.ReplaceAll(strings.Replace(commented, c.old, c.new, 1), "\n", newline)
			if c.old == "" {
				want = "\uFEFF" + want // it was not written at all
			}
			if diff := cmp.Diff(want, kit.Read(h.Config())); diff != "" {
				t.Errorf("%s: %s", name, diff)
			}
		}
	}
}

var shapes = []string{
	"", "# note\n", "---\n# note\n", "mcp: # note\n", "mcp:\n  servers: [] # note\n", "mcp:\n  servers: # note\n  # - name: x\n", "mcp: ~ # note",
	"mcp:\n  servers:\n  - name: a # note\n    command: b\n  -\n...\n", "mcp:\n\tservers:\n\t\t-\n\t\t\t# note\n\t\t\tname: a\n\t\t\tcommand: b\n",
	"# note\n{\"mcp\": {\"servers\": [{\"name\": \"a\", \"command\": \"b\"}]}}", "mcp:\n  servers: [\n    # note\n    {name: a, command: b},\n  ]\n",
	"base: &base {command: b, enabled: false} # note\nmcp:\n  servers:\n    - <<: *base\n      name: a\n",
	"all: &all # note\n  - {name: a, command: b}\nmcp: {servers: *all}\n",
	"mcp:\n  servers:\n    - enabled: false\n      # note\n      name: a\n      command: b\n      cwd: |\n        c\n        # no comment\n",
}

func TestRandomEditsOfEveryShapeOfFile(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	texts := []string{"", "~", "null", "yes", "007", "1.10", "a: b", "#c", "- d", "it's", `C:\dir`, "two\nlines", " pad ", "été", "*", "<<", "${X}", "[", "\t"}
	text := func() string { return texts[random.IntN(len(texts))] }
	for _, shape := range shapes {
		h := homeWith(t, shape)
		cfg, err := config.Load(h)
		kit.Must(t, err)
		want := cfg.MCP.Servers
		kit.Must(t, config.Edit(h, func(e *config.Editor) error {
			for step := range 25 {
				server := stdio(fmt.Sprint("s", step), "run", text(), text())
				server.Include = []string{text()}
				server.Timeout = time.Duration(1+random.IntN(7200)) * time.Second
				switch i, action := random.IntN(max(1, len(want))), random.IntN(5); {
				case len(want) == 0 || action == 0:
					want = append(want, server)
					err = add(server)(e)
				case action == 1 && step > 0 && i > 0:
					err = e.RemoveServer(want[i].Name)
					want = append(want[:i:i], want[i+1:]...)
				case action == 2:
					_, err = e.PutServer(want[i].Name, server)
					want[i] = server
				default:
					want[i].Enabled = !want[i].Enabled
					err = e.EnableServer(want[i].Name, want[i].Enabled)
				}
				if diff := cmp.Diff(want, e.Config().MCP.Servers, cmpopts.EquateEmpty()); err != nil || diff != "" {
					t.Fatalf("step %d on %q: %v\n%s", step, shape, err, diff)
				}
			}
			return nil
		}))
		if got := kit.Read(h.Config()); strings.Count(got, "# note") != strings.Count(shape, "# note") {
			t.Errorf("the comments of %q are not kept in:\n%s", shape, got)
		}
	}
}

func TestAFailedEditChangesNothing(t *testing.T) {
	const two = "mcp:\n  servers:\n    - &a {name: a, command: x, exclude: [\"r*\"]}\n    - {<<: *a, name: b}\n    - {name: broken}\n"
	withSecret := stdio("a", "x", "--token", "hush")
	for _, c := range []struct {
		text   string
		change func(*config.Editor) error
		want   string
	}{
		{"mcp: [", add(withSecret), "line 1"},
		{"version: 2", add(withSecret), "newer perch"},
		{two, add(withSecret), "already a server"},
		{two, add(config.NewServer("c")), `"command" or "url"`},
		{two, add(config.Server{Name: "c", URL: "example.com", Approve: "ask", Timeout: 1, StartupTimeout: 1}), "http://"},
		{two, func(e *config.Editor) error { return e.EnableServer("brokn", false) }, `the nearest is "broken"`},
		{two, func(e *config.Editor) error { return e.EnableServer("broken", false) }, "line 5"},
		{two, func(e *config.Editor) error { return e.EnableServer("a", false) }, `also change the server "b"`},
		{two, func(e *config.Editor) error { return e.RemoveServer("a") }, "anchor"},
		{two, func(e *config.Editor) error { return e.SetToolPolicy("b", "t", "maybe") }, "auto, ask, allow or deny"},
		{two, func(e *config.Editor) error { return e.EnableTool("b", "read", true) }, "a pattern"},
		{two, func(e *config.Editor) error { return e.SetSecret("A-B", "x") }, "cannot name a variable"},
	} {
		h := homeWith(t, c.text)
		kit.Fails(t, config.Edit(h, c.change), c.want)
		if kit.Read(h.Config()) != c.text || kit.Read(h.Secrets()) != "" {
			t.Errorf("the files were changed despite %q", c.want)
		}
	}
}

func TestConcurrentEditsAreAllKept(t *testing.T) {
	h := home.Home(t.TempDir())
	var editors sync.WaitGroup
	for i := range 8 {
		editors.Go(func() {
			if err := config.Edit(h, add(stdio(fmt.Sprint("s", i), "x", "--token", "hush"))); err != nil {
				t.Error(err)
			}
		})
	}
	editors.Wait()
	if cfg, err := config.Load(h); err != nil || len(cfg.MCP.Servers) != 8 || len(cfg.Secrets.Names()) != 8 {
		t.Errorf("got %+v, %v", cfg, err)
	}
	kit.Fails(t, config.Edit(h, func(e *config.Editor) error {
		kit.Write(t, h.Config(), "# saved by an editor")
		return e.RemoveServer("s1")
	}), "another program")
	kit.Contains(t, kit.Read(h.Config()), "saved by an editor")
}

func TestBackendsAndRoutes(t *testing.T) {
	h := homeWith(t, "llm:\n  backends:\n    cli: [some, program] # mine\n")
	kit.Must(t, config.Edit(h, func(e *config.Editor) error {
		err := errors.Join(
			e.SetBackend("work", config.Backend{HTTP: "http://127.0.0.1:1/v1"}, "hush"), e.SetRoute("chat", "work:m"),
			e.SetBackend("cli", config.Backend{Command: []string{"other"}, Context: 9000}, ""), e.SetFallbacks([]string{"cli:m"}),
		)
		kit.Fails(t, e.RemoveBackend("work"), "in use")
		return err
	}))
	kit.Contains(t, kit.Read(h.Config()), "api_key_env: WORK_API_KEY", "fallbacks: ", "cli: # mine\n", "command: [other]")
	kit.Contains(t, kit.Read(h.Secrets()), "WORK_API_KEY=hush\n")
	kit.Must(t, config.Edit(h, func(e *config.Editor) error {
		return errors.Join(e.SetRoute("Chat", ""), e.SetFallbacks(nil), e.RemoveBackend("work"))
	}))
	kit.Lacks(t, kit.Read(h.Config()), "work", "fallbacks")
}

func TestABackendInUseIsNotRemoved(t *testing.T) {
	const backend = "llm:\n  backends: {work: {http: \"http://127.0.0.1:1\"}}\n"
	for text, want := range map[string]string{
		"  aliases: {big: \"work:m\"}\n  routing: {chat: big}":            "the route of chat",
		"loops: [{name: inbox, every: 1h, prompt: p, brain: \"work:m\"}]": "the loop inbox",
		"search: {embeddings: \"work:m\"}":                                "search.embeddings",
	} {
		kit.Fails(t, config.Edit(homeWith(t, backend+text), func(e *config.Editor) error { return e.RemoveBackend("work") }), want)
	}
}

func TestLoopsAreAddedChangedAndRemoved(t *testing.T) {
	const inbox = "loops:\n  # daily\n  - &first\n    name: inbox\n    every: 24h # at least\n    prompt: |\n      Sort it.\n"
	h := homeWith(t, inbox+"  - {name: broken, every: soon}\n  - {name: old, every: 1h, prompt: p}\n")
	loop := func(name string, every time.Duration, prompt string) config.Loop {
		return config.Loop{Name: name, Every: every, Prompt: prompt, Enabled: true}
	}
	kit.Must(t, config.Edit(h, func(e *config.Editor) error {
		kit.Fails(t, e.PutLoop("", loop("inbox", time.Hour, "p")), "already a loop")
		kit.Fails(t, e.PutLoop("", loop("new", time.Hour, "“p”")), "curly quotes")
		kit.Fails(t, e.PutLoop("", config.Loop{Name: "new", Every: time.Hour, Prompt: "p", Brain: "absent:m"}), "no backend")
		kit.Fails(t, e.RemoveLoop("absent"), "no loop")
		return errors.Join(
			e.PutLoop("inbox", loop("inbox", 90*time.Minute, "Sort it.\n")), e.PutLoop("broken", loop("mended", time.Minute, "p")),
			e.PutLoop("", config.Loop{Name: "new", Every: time.Hour, Prompt: "a\nb", Allow: []string{"mcp__s__*"}}), e.RemoveLoop("old"),
		)
	}))
	want := strings.Replace(inbox, "24h", "1h30m", 1) + "  - name: mended\n    every: 1m\n    prompt: p\n" +
		"  - name: new\n    every: 1h\n    prompt: \"a\\nb\"\n    allow: [\"mcp__s__*\"]\n    enabled: false\n"
	if diff := cmp.Diff(want, kit.Read(h.Config())); diff != "" {
		t.Error(diff)
	}
	kit.Fails(t, config.Edit(homeWith(t, inbox+"  - {<<: *first, name: heir}\n"), func(e *config.Editor) error {
		return e.PutLoop("inbox", loop("inbox", time.Minute, "p"))
	}), `also change the loop "heir"`)
}

func TestASecretIsSetInItsPlace(t *testing.T) {
	h := homeWith(t, "broken: [")
	kit.Write(t, h.Secrets(), "# keys\r\nexport A=\"one\r\ntwo\" # note\r\nnot a line\r\nB=1")
	kit.Must(t, os.Chmod(h.Secrets(), 0o644))
	kit.Must(t, errors.Join(config.SetSecret(h, "A", "a b"), config.SetSecret(h, "C", "pa$S")))
	if diff := cmp.Diff("# keys\r\nexport A='a b' # note\r\nnot a line\r\nB=1\r\nC='pa$S'\r\n", kit.Read(h.Secrets())); diff != "" {
		t.Error(diff)
	}
	if info, _ := os.Stat(h.Secrets()); info.Mode().Perm() != 0o600 {
		t.Errorf("the mode is %v", info.Mode())
	}
}

func FuzzASecretReadsBackAsItWasWritten(f *testing.F) {
	for _, value := range []string{"", "plain", " a #b ", `"q"`, "it's \\n\n$X", "“curly”", "#"} {
		f.Add("A=1 # note\nOPEN='\nV=\"x\ny\"\n", value)
		f.Add("OPEN=\"\n", value)
		f.Add("\x00\x000", value)
	}
	f.Fuzz(func(t *testing.T, file, value string) {
		h := home.Home(t.TempDir())
		kit.Write(t, h.Secrets(), file)
		if err := config.SetSecret(h, "V", value); err != nil {
			if kit.Read(h.Secrets()) != file {
				t.Errorf("the file was changed despite %v", err)
			}
			return
		}
		secrets, _, err := config.LoadSecrets(h)
		kit.Must(t, err)
		if got, _ := secrets.Lookup("V"); got != strings.ReplaceAll(value, "\r\n", "\n") {
			t.Errorf("got %q from %q", got, kit.Read(h.Secrets()))
		}
	})
}
