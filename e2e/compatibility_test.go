package e2e

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	kit "perch/internal/testkit"
)

// TestAHomeOfTheFirstFormatOpensWhole uses files that a released perch wrote. They never change.
func TestAHomeOfTheFirstFormatOpensWhole(t *testing.T) {
	t.Parallel()
	u, brain := newUserWithHub(t), kit.NewBrain(t)
	kit.Must(t, os.CopyFS(u.dir, os.DirFS("testdata/home-v1")))
	kit.Write(t, u.home.Setup(), strings.ReplaceAll(kit.Read(u.home.Setup()), "/home/me", u.dir))
	kit.Write(t, u.path("perch-models", "o--r", "r-Q4_K_M.gguf"), string(weights))
	kit.Write(t, u.home.Secrets(), "BRAIN="+brain.URL+"\nSERVER="+kit.Program(t, "perch/internal/testkit/standin"))

	kit.Contains(t, u.status("[config.model,config.engine,install.phase]"), `["o/r","llama.cpp","started"]`)
	u.run("up")
	u.expectAnswerFrom("r-Q4_K_M.gguf")
	u.run("chat", "--continue", "--brain", "script:m", u.note("allowed always"))
	u.expectNotes("allowed always")
	kit.Contains(t, brain.Requests()[0].Get("messages").Raw, "call mcp__s__note", `"tool_calls"`, `"role":"tool"`, "The tool said")
	kit.Contains(t, u.run("models", "remove", "o/r").out, "frees 3.1 MB")
}

// TestAHomeOfTheSecondFormatOpensWhole adds what came with the database's version 2: images, loops, logins and the gateway.
func TestAHomeOfTheSecondFormatOpensWhole(t *testing.T) {
	t.Parallel()
	u, brain := newUser(t), kit.NewBrain(t)
	kit.Must(t, os.CopyFS(u.dir, os.DirFS("testdata/home-v2")))
	heard := make(chan string, 100)
	remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		heard <- r.Header.Get("Authorization") + string(body)
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	t.Cleanup(remote.Close)
	login := u.home.State("mcp-auth", "tracker.json")
	kit.Write(t, login, strings.ReplaceAll(kit.Read(login), "https://tracker.example", remote.URL))
	kit.Write(t, u.home.Secrets(), "BRAIN="+brain.URL+"\nTRACKER="+remote.URL+"/mcp\nSERVER="+kit.Program(t, "perch/internal/testkit/standin"))

	u.run("chat", "--continue", u.note("allowed always"))
	u.expectNotes("allowed always")
	kit.Contains(t, brain.Requests()[0].Get("messages").Raw, "What is in this picture?", "data:image/png;base64,", "The tool said")
	kit.Contains(t, u.run("gateway", "token").out, gjson.Get(kit.Read("testdata/home-v2/perch/state/gateway.json"), "token").Str)
	kit.Contains(t, <-heard, "s3cret-") // its access token, or its refresh token
	browser := u.signedInClient()
	for path, want := range map[string]string{"/": "What is in this picture?", "/activity": "perch tools call", "/settings/brains": "Say good morning."} {
		_, page := send(t, browser, "GET", u.status("dashboard.url")+path, "")
		kit.Contains(t, page, want)
	}
}

func (u *user) signedInClient() *http.Client {
	jar, _ := cookiejar.New(nil)
	client := &http.Client{Jar: jar}
	send(u.t, client, "GET", u.json("open", "--no-browser").Get("url").Str, "")
	return client
}

// TestWhatWasReleasedIsStillThere holds perch to testdata/interface.txt, to which lines are only added.
func TestWhatWasReleasedIsStillThere(t *testing.T) {
	t.Parallel()
	u := newUserWithHub(t)
	u.run("setup", "--yes", "--model", "o/r")
	var listed []string
	for _, server := range []string{"mcp", "bridge --mcp-socket " + u.path("none.sock"), "gateway --search"} {
		cmd := u.command(strings.Fields(server)...)
		cmd.Stdin = strings.NewReader(initialize("2025-06-18") + "\n" + `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`)
		listed = append(listed, gjson.Get(finish(cmd).out, "..1.result.tools").Raw)
	}
	tools := gjson.Get("["+strings.Join(listed, ",")+"]", "@flatten")
	browser := u.signedInClient()
	bases := map[string]string{"dashboard": u.status("dashboard.url"), "front": u.status("server.urls.anthropic_base_url")}
	for line := range strings.Lines(kit.Read("testdata/interface.txt")) {
		subject, list, _ := strings.Cut(line, ":")
		kind, name, _ := strings.Cut(subject, " ")
		var has func(string) bool
		switch kind {
		case "flags":
			help := u.run(append(strings.Fields(name), "--help")...).out
			kit.Contains(t, help, "Usage:\n  perch "+name)
			has = func(flag string) bool { return slices.Contains(regexp.MustCompile(`[\s,]+`).Split(help, -1), flag) }
		case "json":
			out := u.json(strings.Fields(name)...)
			has = func(path string) bool { return out.Get(path).Exists() }
		case "tool":
			tool := tools.Get(`#(name=="` + name + `")`)
			kit.Contains(t, tool.Raw, name)
			has = func(argument string) bool { return tool.Get("inputSchema.properties." + argument).Exists() }
		case "route":
			server, method, _ := strings.Cut(name, " ")
			has = func(path string) bool {
				status, _ := send(t, browser, method, bases[server]+path, "")
				return status != http.StatusNotFound && status != http.StatusMethodNotAllowed
			}
			if has("/no/such/route") {
				t.Errorf("%s: any path passes for a route", name)
			}
		default:
			t.Fatalf("cannot read the line %q", line)
		}
		for part := range strings.FieldsSeq(list) {
			if !has(part) {
				t.Errorf("%s has lost %s", subject, part)
			}
		}
	}
}
