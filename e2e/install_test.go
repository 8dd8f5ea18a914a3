package e2e

import (
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	kit "perch/internal/testkit"
)

func (u *user) install(model string, flags ...string) result {
	return u.try(append([]string{"setup", "--yes", "--no-start", "--model", model}, flags...)...)
}

func (u *user) expectInstalled(r result, path string, content []byte) {
	u.t.Helper()
	if r.code != 0 || kit.Read(path) != string(content) {
		u.t.Fatalf("%s is wrong after exit code %d:\n%s", path, r.code, r.err)
	}
}

func TestWhatAKilledInstallWasWritingIsClearedAway(t *testing.T) {
	t.Parallel()
	u := newUserWithHub(t)
	folder := u.path("perch-models", "o--r")
	halfWritten := func(path string) string {
		return kit.Write(t, filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".tmp123"), "{")
	}
	receipt := filepath.Join(folder, "perch-model.json")
	left := []string{halfWritten(receipt), halfWritten(u.home.Setup()), halfWritten(u.home.InstallState())}
	u.expectInstalled(u.install("o/r"), filepath.Join(folder, "r-Q4_K_M.gguf"), weights)
	for _, path := range left {
		if kit.Read(path) != "" {
			t.Errorf("%s is left", path)
		}
	}
	halfWritten(receipt)
	u.run("models", "remove", "o/r")
	if files, err := os.ReadDir(folder); err == nil {
		t.Errorf("the model's folder is left, with %v", files)
	}
}

func TestSplitWeightsAndAProjectorAreOneModel(t *testing.T) {
	t.Parallel()
	u := newUserWithHub(t)
	second, projector := kit.Noise(2, 1<<20), kit.Noise(3, 1000)
	u.hub.Add("o/split/q4/m-00001-of-00002.gguf", weights)
	u.hub.Add("o/split/q4/m-00002-of-00002.gguf", second)
	u.hub.Add("o/split/mmproj-F16.gguf", projector)
	own := kit.Write(t, u.path("mine", "notes.txt"), "my own")

	r := u.try("setup", "--yes", "--model", "o/split", "--model-dir", "mine")
	u.expectInstalled(r, u.path("mine", "q4", "m-00002-of-00002.gguf"), second)
	kit.Contains(t, u.run("logs").out, "--model "+u.path("mine", "q4", "m-00001-of-00002.gguf"), "--mmproj "+u.path("mine", "mmproj-F16.gguf"), "--ctx-size 16384")
	kit.Contains(t, u.status("[config.text_only,install.total]"), fmt.Sprintf("[false,%d]", len(weights)+len(second)+len(projector)))
	kit.Contains(t, u.json("models").Get(`models.#(id=="o/split").installed`).Raw, "true")

	u.run("models", "remove", "o/split")
	if left, _ := os.ReadDir(u.path("mine")); len(left) != 1 || kit.Read(own) != "my own" || u.status("[config.model,server.state]") != `["","stopped"]` {
		t.Errorf("removal left %v, and the status %s", left, u.status("@this"))
	}
}

func TestFilesThatAreOnThisMachineAreReusedOnlyIfTheyAreRight(t *testing.T) {
	t.Parallel()
	u := newUserWithHub(t).withCatalog()
	file, hash := u.path("perch-models", "starter", "r-Q4_K_M.gguf"), fmt.Sprintf("%x", sha256.Sum256(weights))
	cache := u.path(".cache", "huggingface", "hub", "models--o--r")
	wrong := append(kit.Noise(9, len(weights)-1), 0)
	for _, place := range []string{filepath.Join(cache, "blobs", hash), u.path(".lmstudio", "models", "o", "r", "r-Q4_K_M.gguf"), file} {
		for content, wantFetched := range map[string]int{string(weights): 0, string(wrong): len(weights)} {
			kit.Write(t, place, content)
			before := u.hub.Served.Load()
			u.expectInstalled(u.install("starter"), file, weights)
			if u.hub.Served.Load()-before != int64(wantFetched) {
				t.Errorf("with a copy at %s, %d bytes were fetched, want %d", place, u.hub.Served.Load()-before, wantFetched)
			}
			u.run("models", "remove", "starter")
			_ = os.Remove(place)
		}
	}

	u.env["HF_HUB_OFFLINE"], u.env["HF_ENDPOINT"] = "1", "http://127.0.0.1:1"
	u.expectFailure(u.install("starter"), 1, "HF_HUB_OFFLINE")
	kit.Write(t, filepath.Join(cache, "refs", "main"), "abc")
	kit.Must(t, os.MkdirAll(filepath.Join(cache, "snapshots", "abc"), 0o700))
	kit.Must(t, os.Symlink(kit.Write(t, filepath.Join(cache, "blobs", hash), string(weights)), filepath.Join(cache, "snapshots", "abc", "r-Q4_K_M.gguf")))
	u.expectInstalled(u.install("starter"), file, weights)
}

func TestAnyModelIsJudgedByItsHeaderBeforeItIsDownloaded(t *testing.T) {
	t.Parallel()
	u := newUserWithHub(t, "LACKS=invented")
	u.hub.Add("o/new/new-Q8_0.gguf", kit.Weights("invented", 30<<20))
	kit.Contains(t, u.json("models", "o/new:Q8_0").Get("models.0.[status,reason,download_gb]").Raw, `"unsupported"`, "lacks the architecture invented", "0.03")
	u.expectFailure(u.install("o/new:Q8_0"), 1, "lacks the architecture invented", "PERCH_ENGINE")
	if _, err := os.Stat(u.path("perch-models")); err == nil || u.hub.Served.Load() > 8<<20 {
		t.Errorf("%d bytes were fetched, or a folder was made", u.hub.Served.Load())
	}

	future := append([]byte("GGUF\x09\x00\x00\x00"), weights...)
	u.hub.Add("o/future/f-Q8_0.gguf", future)
	r := u.install("o/future")
	u.expectInstalled(r, u.path("perch-models", "o--future", "f-Q8_0.gguf"), future)
	kit.Contains(t, r.err, "judged by its size alone", "version 9")

	own := kit.Write(t, u.path("own.gguf"), string(weights))
	kit.Contains(t, u.json("models", "own.gguf").Get("models.0.[status,installed,context]").Raw, `["good",true,16384]`)
	u.run("up", "--model", "own.gguf") // nothing to download, so nothing to ask
	u.expectFailure(u.try("models", "remove", own), 1, "your own file")
}

func TestTheHubIsReachedThroughAProxy(t *testing.T) {
	t.Parallel()
	u := newUserWithHub(t)
	plain, err := url.Parse(u.hub.URL)
	kit.Must(t, err)
	// The test certificate is for this name, which only the proxy can reach.
	secure := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(plain))
	defer secure.Close()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		upstream, err := net.Dial("tcp", secure.Listener.Addr().String())
		if err != nil {
			return
		}
		defer upstream.Close()
		client, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(client, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(client, upstream); _ = client.Close() }()
		_, _ = io.Copy(upstream, client)
	}))
	defer proxy.Close()
	u.env["HF_ENDPOINT"], u.env["HTTPS_PROXY"] = "https://example.com", proxy.URL
	u.env["SSL_CERT_FILE"] = kit.Write(t, u.path("ca.pem"), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})))
	u.expectInstalled(u.install("o/r"), u.path("perch-models", "o--r", "r-Q4_K_M.gguf"), weights)
}

func TestCtrlCLosesNothingAndUpGoesOnFromThere(t *testing.T) {
	t.Parallel()
	u := newUserWithHub(t)
	term := u.inTerminal("setup", "--yes", "--model", "o/r", "--dir", "elsewhere", "--limit-rate", "100K")
	term.expect("kB/s")
	term.expect(" left", "\x03")
	term.expect("interrupted")
	term.expectExit(1)
	kit.Contains(t, u.status("install.[phase,running]"), `["interrupted",false]`)

	r := u.try("up", "--yes")
	u.expectInstalled(r, u.path("elsewhere", "o--r", "r-Q4_K_M.gguf"), weights)
	kit.Lacks(t, strings.ToLower(r.err), "recommended")
}

func TestTheUsersOwnFilesAreNeverDeletedOrOverwritten(t *testing.T) {
	t.Parallel()
	u := newUserWithHub(t)
	file := kit.Write(t, u.path("mine", "r-Q4_K_M.gguf"), string(weights))
	u.expectInstalled(u.install("o/r", "--model-dir", "mine"), file, weights)
	u.expectInstalled(u.run("models", "remove", "o/r"), file, weights)

	kit.Write(t, file, "my fine-tuned weights")
	r := u.install("o/r", "--model-dir", "mine")
	u.expectInstalled(r, file, weights)
	u.run("models", "remove", "o/r")
	if left, _ := filepath.Glob(u.path("mine", "*")); len(left) != 1 || kit.Read(left[0]) != "my fine-tuned weights" || !strings.Contains(r.err, left[0]) {
		t.Errorf("the folder holds %v after:\n%s", left, r.err)
	}
}

func TestAModelIsJudgedAgainstTheEngineThatWillRunIt(t *testing.T) {
	t.Parallel()
	u := newUserWithHub(t)
	kit.Script(t, u.path("bin"), "nvidia-smi", `echo "A vast card, 99000000, 99000000"`)
	u.env["PERCH_CATALOG"] = kit.Write(t, u.path("catalog.yaml"), `models:
  - {id: vast, repo: o/r, download_gb: 0.003, weights_gb: 50000, architecture: llama}
  - {id: vaster, repo: o/r, download_gb: 0.003, weights_gb: 500000, architecture: llama, new_architecture: true}`)
	u.expectFailure(u.install("vast"), 1, "on the cpu backend", "needs at least")
	u.expectFailure(u.install("vaster"), 1, "needs at least")
	if u.hub.Served.Load() > 0 {
		t.Error("a model that cannot run was fetched")
	}
	kit.Contains(t, u.try("setup", "--yes").err, "Recommended: ") // a refused model is not resumed
	u.expectInstalled(u.install("vast", "--force"), u.path("perch-models", "vast", "r-Q4_K_M.gguf"), weights)
}
