package hub_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"perch/internal/local/hub"
	kit "perch/internal/testkit"
)

func TestAnAnswerThatBreaksOffIsAskedForAgain(t *testing.T) {
	kit.Home(t)
	server, content := kit.NewHub(t), kit.Noise(1, 3<<20)
	server.Add("o/r/m.gguf", content)
	var asked sync.Map
	server.Fault(func(w http.ResponseWriter, r *http.Request) bool {
		if _, again := asked.LoadOrStore(r.URL.Path+r.Header.Get("Range"), true); again || strings.Contains(r.URL.Path, "/resolve/") {
			return false
		}
		w.Header().Set("Content-Length", "1000")
		_, _ = io.WriteString(w, `[{"type":`)
		return true
	})
	client := connect(t, map[string]string{"HF_ENDPOINT": server.URL})
	files, err := client.List(t.Context(), "o/r", nil)
	kit.Must(t, err)
	file, err := client.Open(t.Context(), "o/r", files[0])
	kit.Must(t, err)
	if got, err := io.ReadAll(file); err != nil || !bytes.Equal(got, content) || files[0].Hash == "" {
		t.Errorf("read %d bytes of %+v, %v", len(got), files, err)
	}
}

func TestAListingWithoutAnEndIsRefused(t *testing.T) {
	kit.Home(t)
	server := kit.NewHub(t)
	server.Fault(func(w http.ResponseWriter, r *http.Request) bool {
		w.Header().Set("Link", fmt.Sprintf(`<?cursor=%s1>; rel="next"`, r.URL.Query().Get("cursor")))
		_, _ = io.WriteString(w, "[]")
		return true
	})
	_, err := connect(t, map[string]string{"HF_ENDPOINT": server.URL}).List(t.Context(), "o/r", nil)
	kit.Fails(t, err, "more than 200 pages")
}

func TestASmallFilesSizeIsNotThatOfItsRedirect(t *testing.T) {
	kit.Home(t)
	server, hash := kit.NewHub(t), strings.Repeat("a", 40)
	server.Fault(func(w http.ResponseWriter, r *http.Request) bool {
		w.Header().Set("Content-Length", "612")
		if strings.Contains(r.URL.Path, "/resolve/") {
			w.Header().Set("Content-Length", "99")
			w.Header().Set("X-Linked-Etag", `"`+hash+`"`)
			http.Redirect(w, r, "/api/resolve-cache/config.json", http.StatusTemporaryRedirect)
		}
		return true
	})
	file, err := connect(t, map[string]string{"HF_ENDPOINT": server.URL}).Describe(t.Context(), "o/r", hub.File{Path: "config.json"})
	if err != nil || file.Size != 612 || string(file.Hash) != hash {
		t.Errorf("got %+v, %v", file, err)
	}
}

func TestTheHubsOwnNoIsFinalEvenAfterARename(t *testing.T) {
	kit.Home(t)
	kit.Write(t, filepath.Join(os.Getenv("HOME"), ".cache/huggingface/token"), "hf_saved")
	server := kit.NewHub(t)
	for message, mend := range map[string]string{"It is restricted.": "and set HF_TOKEN", "Access to this resource is disabled.": "choose another model"} {
		var refusals atomic.Int64
		server.Fault(func(w http.ResponseWriter, r *http.Request) bool {
			if r.Header.Get("Authorization") != "" {
				t.Error("the saved token was sent")
			}
			if r.URL.Path != "/renamed" {
				http.Redirect(w, r, "/renamed", http.StatusTemporaryRedirect)
				return true
			}
			refusals.Add(1)
			w.Header().Set("X-Error-Code", "GatedRepo")
			w.Header().Set("X-Error-Message", message)
			w.WriteHeader(http.StatusForbidden)
			return true
		})
		client := connect(t, map[string]string{"HF_ENDPOINT": server.URL, "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1"})
		_, err := client.Describe(t.Context(), "o/r", hub.File{Path: "m.gguf"})
		kit.Fails(t, err, message, mend)
		if refusals.Load() != 1 {
			t.Errorf("asked %d times", refusals.Load())
		}
	}
}

func TestARefusalOfTheAccountIsNotBlamedOnTheModel(t *testing.T) {
	kit.Home(t)
	server := kit.NewHub(t)
	for _, c := range []struct {
		status              int
		header, value, mend string
	}{
		{http.StatusPaymentRequired, "X-Error-Code", "EgressLimitReached", "allowance of downloads"},
		{http.StatusUnauthorized, "X-Error-Message", "Invalid credentials in Authorization header", "hf auth login"},
	} {
		server.Fault(func(w http.ResponseWriter, _ *http.Request) bool {
			w.Header().Set(c.header, c.value)
			w.WriteHeader(c.status)
			return true
		})
		_, err := connect(t, map[string]string{"HF_ENDPOINT": server.URL, "HF_TOKEN": "hf_dummy"}).List(t.Context(), "o/r", nil)
		kit.Fails(t, err, c.mend)
	}
}

func TestAHeaderIsReadFromAMirrorThatIgnoresRanges(t *testing.T) {
	kit.Home(t)
	server, content := kit.NewHub(t), kit.Noise(1, 5<<20)
	server.Fault(func(w http.ResponseWriter, _ *http.Request) bool {
		_, _ = w.Write(content)
		return true
	})
	read := func(size int) ([]byte, error) {
		file, err := connect(t, map[string]string{"HF_ENDPOINT": server.URL}).Open(t.Context(), "o/r", hub.File{Path: "m.gguf", Size: int64(size)})
		kit.Must(t, err)
		return io.ReadAll(file)
	}
	if got, err := read(len(content)); err != nil || !bytes.Equal(got, content) {
		t.Errorf("read %d bytes, %v", len(got), err)
	}
	_, err := read(len(content) + 1)
	kit.Fails(t, err, "cut short", "check the network")
}
