package hub_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"perch/internal/local/hub"
	kit "perch/internal/testkit"
)

func connect(t *testing.T, variables map[string]string) *hub.Client {
	t.Helper()
	client, err := hub.FromEnvironment(func(name string) string { return variables[name] })
	kit.Must(t, err)
	client.Retry.Pause = time.Millisecond
	return client
}

func TestAMirrorMayServeOnlySomeRoutes(t *testing.T) {
	kit.Home(t)
	server := kit.NewHub(t)
	names := []string{"a.gguf", "b c#.gguf", "config.json"}
	for _, name := range names {
		server.Add("o/r/"+name, []byte(name))
	}
	client := connect(t, map[string]string{"HF_ENDPOINT": server.URL + "/"})
	want, err := client.List(t.Context(), "o/r", nil)
	if err != nil || len(want) != 3 || len(want[0].Hash) != 64 || len(want[2].Hash) != 40 {
		t.Fatalf("the tree's pages gave %+v, %v", want, err)
	}
	for _, missing := range []string{"/tree/", "/api/"} {
		server.Fault(func(w http.ResponseWriter, r *http.Request) bool {
			if strings.Contains(r.URL.Path, missing) {
				w.WriteHeader(http.StatusNotFound)
			}
			return strings.Contains(r.URL.Path, missing)
		})
		got, err := client.List(t.Context(), "o/r", append(names, "absent.json"))
		for i := 0; err == nil && i < len(got); i++ {
			got[i], err = client.Describe(t.Context(), "o/r", got[i])
		}
		if diff := cmp.Diff(want, got); diff != "" || err != nil {
			t.Errorf("without %s: %v\n%s", missing, err, diff)
		}
	}
}

func TestOnlyAFinalNoIsARefusal(t *testing.T) {
	kit.Home(t)
	server := kit.NewHub(t)
	for _, tc := range []struct {
		status      int
		code, token string
		refusal     bool
		mend        string
	}{
		{401, "", "", true, "if it is private or gated, set HF_TOKEN"},
		{401, "GatedRepo", "", true, "accept its licence at " + server.URL + "/o/r, and set HF_TOKEN"},
		{403, "GatedRepo", "hf_dummy", true, "your token has no access to it: accept its licence at " + server.URL + "/o/r"},
		{401, "", "hf_dummy", true, "HF_TOKEN is valid"},
		{404, "", "", true, "check the name"},
		{429, "", "", false, "wait a few minutes"},
		{503, "", "", false, "again later"},
	} {
		var trees atomic.Int64
		server.Fault(func(w http.ResponseWriter, r *http.Request) bool {
			if strings.Contains(r.URL.Path, "/tree/") {
				trees.Add(1)
			}
			w.Header().Set("X-Error-Code", tc.code)
			w.WriteHeader(tc.status)
			return true
		})
		_, err := connect(t, map[string]string{"HF_ENDPOINT": server.URL, "HF_TOKEN": tc.token}).List(t.Context(), "o/r", nil)
		kit.Fails(t, err, fmt.Sprint(tc.status), tc.mend)
		if _, refused := errors.AsType[*hub.RefusedError](err); refused != tc.refusal || refused != (trees.Load() == 1) {
			t.Errorf("%+v: refused is %t after %d requests", tc, refused, trees.Load())
		}
	}
	_, err := connect(t, map[string]string{"HF_ENDPOINT": "http://127.0.0.1:1"}).List(t.Context(), "o/r", nil)
	kit.Fails(t, err, "cannot reach 127.0.0.1:1", "check the network")
}

func TestTheTokenGoesToTheHubAlone(t *testing.T) {
	kit.Home(t)
	kit.Write(t, filepath.Join(os.Getenv("HOME"), ".cache/huggingface/token"), "hf_saved\n")
	server, content := kit.NewHub(t), kit.Noise(1, 9<<20)
	server.Add("o/r/m.gguf", content)
	server.Fault(func(_ http.ResponseWriter, r *http.Request) bool {
		if atStore := strings.HasPrefix(r.URL.Path, "/store/"); (r.Header.Get("Authorization") == "Bearer hf_saved") == atStore {
			t.Errorf("%s got the authorization %q", r.URL.Path, r.Header.Get("Authorization"))
		}
		return false
	})
	file, err := connect(t, map[string]string{"HF_ENDPOINT": server.URL}).Open(t.Context(), "o/r", hub.File{Path: "m.gguf", Size: 9 << 20})
	kit.Must(t, err)
	defer file.Close()
	if got, err := io.ReadAll(file); err != nil || !bytes.Equal(got, content) {
		t.Errorf("read %d bytes, %v", len(got), err)
	}
}

func TestAListingCannotLeaveTheFolder(t *testing.T) {
	kit.Home(t)
	server := kit.NewHub(t)
	for _, path := range []string{"../m.gguf", "/tmp/m.gguf", "a/../../m.gguf", `..\m.gguf`} {
		server.Fault(func(w http.ResponseWriter, _ *http.Request) bool {
			_, _ = fmt.Fprintf(w, `[{"type":"file","path":%q}]`, path)
			return true
		})
		_, err := connect(t, map[string]string{"HF_ENDPOINT": server.URL}).List(t.Context(), "o/r", nil)
		kit.Fails(t, err, "outside the model's folder")
	}
}

func TestChoose(t *testing.T) {
	const many = "README.md M-Q8_0.gguf M-Q4_K_M.gguf M-UD-Q4_K_M.gguf M-UD-Q4_K_XL.gguf m.q2_k.gguf mmproj-F32.gguf mmproj-F16.gguf mmproj-BF16.gguf " +
		"BF16/M-BF16-00002-of-00002.gguf BF16/M-BF16-00001-of-00002.gguf Q6_K/M-Q6_K-00001-of-00003.gguf"
	for _, tc := range []struct{ listing, quant, want string }{
		{many, "", "M-Q4_K_M.gguf + mmproj-F16.gguf"},
		{many, "ud-q4_k_m", "M-UD-Q4_K_M.gguf + mmproj-F16.gguf"},
		{many, "Q4_K_XL", "M-UD-Q4_K_XL.gguf + mmproj-F16.gguf"},
		{many, "Q2_K", "m.q2_k.gguf + mmproj-F16.gguf"},
		{many, "BF16", "BF16/M-BF16-00001-of-00002.gguf BF16/M-BF16-00002-of-00002.gguf + mmproj-F16.gguf"},
		{many, "Q6_K", "o/r lists 1 of the 3 parts"},
		{many, "Q4", "o/r has no Q4; write o/r:QUANT with one of BF16, Q2_K, Q4_K_M, Q6_K, Q8_0, UD-Q4_K_M, UD-Q4_K_XL"},
		{"q4/m-00001-of-00002.gguf q4/m-00002-of-00002.gguf", "", "q4/m-00001-of-00002.gguf q4/m-00002-of-00002.gguf"},
		{"q4/m-00001-of-00002.gguf q4/m-00002-of-00002.gguf q8/m.gguf", "q4", "q4/m-00001-of-00002.gguf q4/m-00002-of-00002.gguf"},
		{"README.md config.json onnx/model.safetensors model.safetensors tokenizer.json", "", "config.json model.safetensors tokenizer.json"},
		{"README.md pytorch_model.bin config.json", "", "o/r has neither GGUF files nor"},
	} {
		var listing []hub.File
		for path := range strings.FieldsSeq(tc.listing) {
			listing = append(listing, hub.File{Path: path})
		}
		selection, err := hub.Choose("o/r", listing, tc.quant)
		var got []string
		for _, file := range selection.Weights {
			got = append(got, file.Path)
		}
		if selection.Projector != nil {
			got = append(got, "+", selection.Projector.Path)
		}
		if strings.Join(got, " ") != tc.want && !strings.HasPrefix(fmt.Sprint(err), tc.want) {
			t.Errorf("%q: got %q, %v; want %s", tc.quant, got, err, tc.want)
		}
	}
}
