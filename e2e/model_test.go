package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"perch/internal/local/gguf"
	kit "perch/internal/testkit"
)

func (u *user) expectAnswerFrom(file string) {
	u.t.Helper()
	_, body := u.askFront("hello")
	kit.Contains(u.t, body, `"content":"`+file+`"`, `"model":"perch-local"`)
}

func TestTheRunningModelAnswersUntilTheNextIsReady(t *testing.T) {
	t.Parallel()
	u := newUserWithHub(t)
	u.hub.Add("o/next/next-Q8_0.gguf", weights)
	u.hub.Add("o/bad/unloadable-Q8_0.gguf", weights)
	u.run("setup", "--yes", "--model", "o/r")
	url := u.status("server.urls.openai_base_url")

	u.expectFailure(u.try("setup", "--yes", "--model", "o/bad"), 1, "error loading model: its tensors are missing", "perch logs")
	u.expectAnswerFrom("r-Q4_K_M.gguf")
	kit.Contains(t, u.status("[config.model,install.message]"), `["o/r",`, "o/r stays installed")

	u.setEngine("GATE=" + u.path("loaded"))
	next := u.command("setup", "--yes", "--model", "o/next")
	kit.Must(t, next.Start())
	kit.Eventually(t, "the next model loads", func() bool { return u.status("server.next") == "o/next" })
	u.expectFailure(u.install("o/r"), 1, "another install is running")
	u.expectAnswerFrom("r-Q4_K_M.gguf")
	kit.Write(t, u.path("loaded"), "")
	kit.Must(t, next.Wait())
	u.expectAnswerFrom("next-Q8_0.gguf")
	if u.status("server.urls.openai_base_url") != url {
		t.Error("the URL changed")
	}
	kit.Eventually(t, "the first engine is gone", func() bool { return !strings.Contains(fmt.Sprint(kit.Processes(u.dir)), "r-Q4_K_M") })
}

func TestACrashedEngineComesBackAndAnIdleOneWakes(t *testing.T) {
	t.Parallel()
	u := newUserWithHub(t)
	u.run("setup", "--yes", "--model", "o/r")
	if status, body := u.askFront("crash"); status != http.StatusBadGateway {
		t.Errorf("got %d %s", status, body)
	}
	kit.Eventually(t, "it has restarted", func() bool { return u.status("server.[state,restarts]") == `["ready",1]` })
	u.expectAnswerFrom("r-Q4_K_M.gguf")
	kit.Contains(t, u.status("server.[tokens_per_second,error]"), "[42.5,", "exit status 134", "GGML_ASSERT(stand_in)")

	u.configure("local: {idle_timeout: 50ms, context: 4096}")
	u.run("chat", "hello")
	kit.Eventually(t, "it sleeps", func() bool {
		return u.status("server.[asleep,context]") == "[true,4096]" && len(kit.Processes(u.dir)) == 1
	})
	u.expectAnswerFrom("r-Q4_K_M.gguf")

	u.run("stop")
	if got := u.status("server.[state,urls.openai_base_url]"); got != `["stopped",""]` || len(kit.Processes(u.dir)) != 1 {
		t.Errorf("after stop: %s, with %v", got, kit.Processes(u.dir))
	}
}

func TestBeyondLoopbackTheFrontNeedsItsKey(t *testing.T) {
	t.Parallel()
	u := newUserWithHub(t)
	r := u.run("setup", "--yes", "--model", "o/r", "--host", "0.0.0.0")
	_, key, _ := strings.Cut(strings.TrimSpace(kit.Read(u.home.Secrets())), "PERCH_API_KEY=")
	without, _ := u.askFront("hello")
	if with, _ := u.askFront("hello", "Authorization", "Bearer "+key); without != http.StatusUnauthorized || with != http.StatusOK {
		t.Errorf("got %d without the key, and %d with it", without, with)
	}
	kit.Contains(t, r.out+u.run("chat", "hello").out, "PERCH_API_KEY", "r-Q4_K_M.gguf")
	kit.Lacks(t, r.out+r.err+u.status("@this")+kit.Read(u.home.Setup()), key)
}

func TestRPCWorkersNeedABuildThatHasThem(t *testing.T) {
	t.Parallel()
	u := newUserWithHub(t)
	u.run("setup", "--yes", "--model", "o/r")
	u.expectFailure(u.try("start", "--rpc", "127.0.0.1:1"), 1, "cannot use RPC workers", "GGML_RPC=ON")
	u.expectAnswerFrom("r-Q4_K_M.gguf")
	u.setEngine("FLAGS=--rpc")
	u.run("start", "--rpc", "127.0.0.1:1,127.0.0.1:2")
	kit.Contains(t, u.run("logs", "-n", "3").out, "--rpc 127.0.0.1:1,127.0.0.1:2")
}

func TestAGPUThatTheEngineCannotSeeIsReportedAndTriedAgain(t *testing.T) {
	t.Parallel()
	u := newUserWithHub(t)
	kit.Script(t, u.path("bin"), "nvidia-smi", `echo "Card A, 24576, 24000"`)
	u.env["CUDA_VISIBLE_DEVICES"] = "0"
	u.run("setup", "--yes", "--model", "o/r")
	const remedy = "to use the GPU through vulkan, first run: sudo "
	kit.Contains(t, u.run("status").out, "on cpu", "sees no cuda device", remedy)
	kit.Contains(t, u.run("logs", "install").out, remedy)

	served := u.hub.Served.Load()
	u.setEngine("DEVICES='CUDA0: Card A (24000 MiB, 23000 MiB free)'")
	u.run("setup", "--yes")
	kit.Contains(t, u.status("[config.backend,config.device,config.environment.CUDA_VISIBLE_DEVICES,advice.#,server.offload]"), `["cuda","Card A","0",0,"3/3 layers to GPU"]`)
	kit.Lacks(t, u.run("logs", "-n", "3").out, "--device none")
	if u.hub.Served.Load() != served {
		t.Error("the weights were fetched again")
	}

	// A GPU holds one model at a time, so the first must come back.
	u.hub.Add("o/bad/unloadable-Q8_0.gguf", weights)
	u.expectFailure(u.try("setup", "--yes", "--model", "o/bad"), 1, "o/r stays installed")
	u.expectAnswerFrom("r-Q4_K_M.gguf")
	delete(u.env, "CUDA_VISIBLE_DEVICES")
	u.run("setup", "--yes")
	kit.Lacks(t, u.status("config.environment"), "CUDA")
}

func TestAnotherServerOnTheEnginesPortIsNotTakenForIt(t *testing.T) {
	t.Parallel()
	u := newUserWithHub(t, "LOADED=old.gguf")
	u.expectFailure(u.try("setup", "--yes", "--model", "o/r"), 1, "another program took port")
	u.setEngine()
	u.run("start")
	kit.Contains(t, u.status("[install.phase,server.state]"), `["started","ready"]`)
}

func TestAStoredPidProvesNothingAndIsNeverSignalled(t *testing.T) {
	t.Parallel()
	u, sleeper := newUserWithHub(t), exec.Command("sleep", "600")
	kit.Must(t, sleeper.Start())
	for _, path := range []string{u.home.InstallState(), u.home.State("install.lock"), u.home.State("daemon.lock")} {
		kit.Write(t, path, fmt.Sprintf(`{"version": 1, "phase": "download", "running": true, "pid": %d}`, sleeper.Process.Pid))
	}
	kit.Contains(t, u.status("install.phase"), "interrupted")
	u.run("up", "--yes", "--model", "o/r")
	u.run("down")
	kit.Must(t, sleeper.Process.Signal(os.Interrupt))
	kit.Fails(t, sleeper.Wait(), "interrupt")
}

func TestStatusShowsTheSamplingAndTheEffortOfAFileOfOnesOwn(t *testing.T) {
	t.Parallel()
	u := newUserWithHub(t)
	file := kit.Write(t, u.path("own.gguf"), string(gguf.Encode(map[string]any{
		"general.architecture": "llama", "tokenizer.chat_template": "{{ enable_thinking }}", "llama.context_length": 8192,
		"general.sampling.temp": float32(0.6), "general.sampling.top_k": 20,
	})))
	u.run("setup", "--yes", "--model", file)
	kit.Contains(t, u.run("status").out, "temperature 0.6, top_k 20\n", " on\n")
	engine := u.pid("engine --model")
	u.configure("local: {reasoning: off}")
	u.run("chat", "hello")
	if got := u.status("server.[reasoning,sampling.top_k]"); got != `["off",20]` || u.pid("engine --model") != engine {
		t.Errorf("got %s, or the engine was restarted", got)
	}
}
