package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"perch/internal/statefile"
	kit "perch/internal/testkit"
)

// withCatalog makes "best" the recommended model, and the hub's o/r the starter.
func (u *user) withCatalog() *user {
	u.env["PERCH_CATALOG"] = kit.Write(u.t, u.path("catalog.yaml"), `models:
  - {id: starter, repo: o/r, download_gb: 0.003, architecture: llama, kv_kb: 1}
  - {id: best, repo: o/best, download_gb: 0.003, architecture: llama, kv_kb: 1}`)
	return u
}

func TestUpAsksInstallsStartsAndOnlyPrintsTheSecondTime(t *testing.T) {
	t.Parallel()
	u := newUserWithHub(t).withCatalog()
	u.hub.Add("o/best/best-Q4_K_M.gguf", weights)

	u.expectFailure(u.try("up"), 2, "--yes")
	term := u.inTerminal("up")
	term.expect("Recommended: best, a download of 3.0 MB into " + u.path("perch-models", "best"))
	term.expect("Download best (3.1 MB)? [Y/n]", "n\r")
	term.expectExit(1)
	if u.hub.Served.Load() > 0 || u.status("install.phase") != "" {
		t.Fatalf("without consent, %d bytes were fetched, and the phase is %q", u.hub.Served.Load(), u.status("install.phase"))
	}

	term = u.inTerminal("up")
	term.expect("[Y/n]", "\r")
	term.expect("█ 100%  3.1 MB of 3.1 MB")
	term.expect("Model id")
	term.expectExit(0)
	kit.Contains(t, kit.Read(u.home.Config()), "version: 1", "# mcp:")
	daemon, engine := u.pid("serve"), u.pid("engine --model")

	again := u.run("up")
	status := u.json("status")
	for _, field := range []string{"urls.browser", "urls.openai_base_url", "urls.anthropic_base_url", "model_id"} {
		kit.Contains(t, again.out, "  "+status.Get("server."+field).Str+"\n")
	}
	if opened := kit.Read(u.path("opened")); u.pid("serve") != daemon || u.pid("engine --model") != engine || strings.Count(opened, "/login?token=") != 1 {
		t.Errorf("the second up restarted something, or the browser was opened as %q", opened)
	}
	kit.Contains(t, status.Get("[install.phase,server.state,config.engine,config.engine_reason]").Raw, `"started","ready","llama.cpp","the llama-server on PATH uses`)
	kit.Contains(t, u.run("chat", "hello").out, "best-Q4_K_M.gguf\n")

	u.run("down")
	if left := kit.Processes(u.dir); len(left) > 1 { // the daemon may be between its last act and its exit
		t.Errorf("down left %v", left)
	}
	u.env["HF_ENDPOINT"] = "http://127.0.0.1:1"
	kit.Contains(t, u.run("up", "--model", "best").out, "best runs in llama.cpp")
}

func TestASmallModelStandsInOnlyForARefusedRecommendation(t *testing.T) {
	t.Parallel()
	u := newUserWithHub(t).withCatalog()
	u.hub.Add("o/best/best-Q4_K_M.gguf", weights)
	answer := func(status int, path string) {
		u.hub.Fault(func(w http.ResponseWriter, r *http.Request) bool {
			if strings.Contains(r.URL.Path, path) {
				w.Header().Set("Retry-After", "3600")
				w.WriteHeader(status)
			}
			return strings.Contains(r.URL.Path, path)
		})
	}
	answer(http.StatusTooManyRequests, "o/best")
	u.expectFailure(u.try("up", "--yes"), 1, "429", "wait")
	answer(http.StatusForbidden, "o/best")
	u.expectFailure(u.try("up", "--yes", "--model", "best"), 1, "403", "perch models")

	answer(http.StatusUnauthorized, "o/best/resolve") // as for a gated model, whose listing is public
	up := u.run("up", "--yes", "--no-browser")
	kit.Contains(t, up.err, "best cannot be had", "401", "It is a small model")
	u.run("setup", "--yes")
	kit.Contains(t, u.run("status").out, "starter is a small model", "perch setup --model best")
	if kit.Read(u.path("opened")) != "" {
		t.Error("the browser was opened")
	}
}

func TestBadInputGivesOneLineWithTheMend(t *testing.T) {
	t.Parallel()
	u := newUserWithHub(t)
	cut := kit.Write(t, u.path("cut.gguf"), string(weights[:60]))
	for _, tc := range []struct {
		args string
		code int
		want []string
	}{
		{"up --yes --model qwen3.5-4", 1, []string{"the nearest is qwen3.5-4b", "perch models"}},
		{"up --yes --model o/missing", 1, []string{"o/missing", "HF_TOKEN"}},
		{"up --yes --model o/r:Q9", 1, []string{"Q9", "Q4_K_M"}},
		{"up --yes --model kimi-k3", 1, []string{"perch models"}},
		{"up --yes --model " + cut, 1, []string{"cut.gguf", "cut short"}},
		{"up --yes --model o/r --dir " + cut, 1, []string{"cut.gguf", "--dir"}},
		{fmt.Sprint("setup --yes --model o/r --port ", takePort(t)), 1, []string{"taken by another program", "--port"}},
		{"start", 1, []string{"no model is installed", "perch up"}},
		{"chat hello", 1, []string{"no model is installed", "perch up"}},
		{"chat --brain nobody:m hello", 1, []string{"no backend", "llm.backends"}},
		{"chat", 2, []string{"no prompt"}},
		{"setup --backend tpu", 2, []string{"tpu", "vulkan"}},
		{"setup --port 70000", 2, []string{"65535"}},
		{"setup --limit-rate fast", 2, []string{"10M"}},
		{"start --rpc worker", 2, []string{"HOST:PORT"}},
		{"logs kernel", 2, []string{"kernel"}},
		{"tools call a {", 2, []string{"JSON object"}},
		{"servers lsit", 2, []string{"lsit"}},
		{"up --yess", 2, []string{"--yess", "perch up --help"}},
		{"stauts", 2, []string{"status"}},
	} {
		u.expectFailure(u.try(strings.Fields(tc.args)...), tc.code, tc.want...)
	}

	kit.Script(t, u.path("bin"), "llama-server", "true")
	u.expectFailure(u.install("o/r"), 1, "it is not llama-server")
	kit.Must(t, os.Remove(u.path("bin", "llama-server")))
	u.expectFailure(u.try("up", "--yes", "--model", "o/r"), 1, "no engine", "install an engine with `")
	u.env["HF_ENDPOINT"] = "http://127.0.0.1:1"
	u.expectFailure(u.try("up", "--yes"), 1, "cannot reach 127.0.0.1:1", "check the network")

	const broken = "mcp:\n  servers:\n    - name: a\n   command: b\n"
	u.configure(broken)
	for _, args := range []string{"up --yes", "chat hello", "setup --yes", "open"} {
		u.expectFailure(u.try(strings.Fields(args)...), 1, u.home.Config(), "line 4", "indentation")
	}
	if u.run("status"); kit.Read(u.home.Config()) != broken {
		t.Error("the broken config.yaml was changed")
	}
}

func TestATakenDashboardPortIsPassedOverAloud(t *testing.T) {
	t.Parallel()
	u, port := newUser(t), takePort(t)
	u.configure(kit.NewBrain(t).Config() + fmt.Sprintf("dashboard: {port: %d}", port))
	kit.Contains(t, u.run("up").out, fmt.Sprintf("Port %d is taken", port), "dashboard.port", "Chat is routed to script:m")
	_, page := send(t, http.DefaultClient, "GET", u.status("dashboard.url"), "")
	kit.Contains(t, page, "perch open")
}

func TestUpOffersARunningOllama(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.env["OLLAMA_HOST"] = strings.TrimSuffix(kit.NewBrain(t).URL, "/v1")
	term := u.inTerminal("up")
	term.expect("2. large:70b")
	term.expect("Chat through Ollama, in place of downloading a model? [Y/n]", "y\r")
	term.expect("Which one, 1 to 2?", "2\r")
	term.expect("Chat is routed to ollama:large:70b")
	term.expectExit(0)
	kit.Contains(t, u.run("chat", "hello there").out, "hello there")
}

func TestManyCommandsMakeOneDaemonAndItsDeathEndsItsChildren(t *testing.T) {
	t.Parallel()
	u := newUserWithHub(t)
	u.run("setup", "--yes", "--model", "o/r", "--no-start")
	launcher := kit.Script(t, u.path("bin"), "launcher", fmt.Sprintf("%q mcp stubborn; exit", kit.Program(t, "perch/internal/testkit/standin")))
	u.configure(fmt.Sprintf("mcp: {servers: [{name: s, command: %q}]}", launcher))
	var commands sync.WaitGroup
	for range 20 {
		commands.Go(func() {
			if r := u.try("start"); r.code != 0 {
				t.Errorf("got %+v", r)
			}
		})
	}
	commands.Wait()
	u.run("tools", "list")
	u.pid("engine --model")
	u.pid("mcp stubborn")

	u.kill(u.pid("serve"))
	u.expectNoProcess()
	kit.Contains(t, u.run("chat", "hello").out, "r-Q4_K_M.gguf")
}

func TestTheDaemonOutlivesAGoRunBinaryAndYieldsToANewerOne(t *testing.T) {
	t.Parallel()
	u := newUserWithHub(t)
	built := u.program
	u.program = u.path("go-build123", "b001", "exe", "perch")
	kit.Must(t, statefile.CopyFile(u.program, built))
	kit.Eventually(t, "the copy can be run", func() bool { return exec.Command(u.program, "version").Run() == nil })
	u.run("up", "--yes", "--model", "o/r")
	kit.Must(t, os.RemoveAll(u.path("go-build123")))
	u.program = built
	first := u.pid("serve")
	if u.run("chat", "hello"); u.pid(u.home.Runtime("perch")) != first {
		t.Error("the same build replaced the daemon")
	}

	// Another build differs in the id at the start of its file.
	id, err := exec.Command("go", "tool", "buildid", built).Output()
	kit.Must(t, err)
	u.program = kit.Write(t, u.path("newer"), strings.Replace(kit.Read(built), string(id[:8]), "newbuild", 1))
	kit.Must(t, os.Chmod(u.program, 0o700))
	kit.Eventually(t, "the copy can be run", func() bool { return exec.Command(u.program, "version").Run() == nil })
	if u.run("tools", "list"); u.pid("serve") == first || u.status("server.state") == "stopped" {
		t.Errorf("a newer build left the daemon, or its model is %s", u.status("server.state"))
	}
	second := u.pid("serve")
	u.program = built
	if u.run("tools", "list"); u.pid("serve") != second {
		t.Error("an older build replaced the daemon")
	}
}
