//go:build unix

package install_test

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"perch/internal/home"
	"perch/internal/local/install"
	kit "perch/internal/testkit"
)

// engineScript is all that an install needs of llama-server: a version, and its complaint about an empty model.
const engineScript = `echo "version: 7"
test "$1" = --model || exit 0
echo "error loading model"
/bin/grep -q invented "$2" && echo "unknown model architecture"
exit 1`

// weights are large enough for a download in several pieces.
var weights = kit.Weights("llama", 3<<20)

// fixture is an empty home, a hub that has the models o/a and o/b, and the person who installs them.
type fixture struct {
	t       *testing.T
	home    home.Home
	hub     *kit.Hub
	decline bool

	mu    sync.Mutex
	said  []string
	shown []install.Progress
	// phases are those that another process would have read, at each line that was said or shown.
	phases []install.Phase
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, home: kit.Home(t), hub: kit.NewHub(t)}
	bin := t.TempDir()
	t.Setenv("PERCH_ENGINE", kit.Script(t, bin, "llama-server", engineScript))
	t.Setenv("PATH", bin)
	t.Setenv("HF_ENDPOINT", f.hub.URL)
	f.hub.Add("o/a/a-Q4_K_M.gguf", weights)
	f.hub.Add("o/b/b-Q4_K_M.gguf", kit.Weights("llama", 1<<10))
	return f
}

func (f *fixture) observe(record func()) {
	progress, _ := install.ReadProgress(f.home)
	f.mu.Lock()
	defer f.mu.Unlock()
	record()
	f.phases = slices.Compact(append(f.phases, progress.Phase))
}

func (f *fixture) Say(line string)         { f.observe(func() { f.said = append(f.said, line) }) }
func (f *fixture) Show(p install.Progress) { f.observe(func() { f.shown = append(f.shown, p) }) }
func (f *fixture) transcript() string      { return strings.Join(f.said, "\n") }

func (f *fixture) Confirm(_ context.Context, question string) (bool, error) {
	f.Say(question)
	return !f.decline, nil
}

// path is a path in the default folder of models.
func (f *fixture) path(name string) string {
	return filepath.Join(home.Expand(install.DefaultDir), name)
}

// run is an install as its callers make it, without starting the model.
func (f *fixture) run(options install.Options) (*install.Record, error) {
	if err := options.Normalize(); err != nil {
		return nil, err
	}
	job, err := install.Begin(f.t.Context(), f.home, f)
	if err != nil {
		return nil, err
	}
	ctx, stop := job.Cancellable(f.t.Context())
	defer stop()
	record, err := job.Install(ctx, options, false)
	job.End(cmp.Or(ctx.Err(), err))
	return record, err
}

func (f *fixture) mustInstall(model string) *install.Record {
	f.t.Helper()
	record, err := f.run(install.Options{Model: model})
	kit.Must(f.t, err)
	return record
}

// startStalled starts an install of o/a, and returns once that has all but its last piece. wait returns its error.
func (f *fixture) startStalled() (wait func() error) {
	f.t.Helper()
	f.hub.Fault(func(_ http.ResponseWriter, r *http.Request) bool {
		last := strings.HasPrefix(r.Header.Get("Range"), fmt.Sprintf("bytes=%d-", 3<<20))
		if last {
			<-r.Context().Done()
		}
		return last
	})
	ended := make(chan error, 1)
	go func() {
		_, err := f.run(install.Options{Model: "o/a"})
		f.hub.Fault(nil)
		ended <- err
	}()
	wait = sync.OnceValue(func() error { return <-ended })
	f.t.Cleanup(func() { _ = wait() })
	kit.Eventually(f.t, "the download stalls", func() bool { return f.progress().Done == 3<<20 })
	return wait
}

func (f *fixture) progress() install.Progress {
	f.t.Helper()
	progress, err := install.ReadProgress(f.home)
	kit.Must(f.t, err)
	return progress
}

func (f *fixture) expectEnded(phase install.Phase, message string) {
	f.t.Helper()
	if got := f.progress(); got.Phase != phase || got.Running || got.Rate != 0 || !strings.Contains(got.Message, message) {
		f.t.Errorf("got %+v, want the phase %q and %q", got, phase, message)
	}
}

func (f *fixture) expectInstalled(model string) *install.Record {
	f.t.Helper()
	record, err := install.Load(f.home)
	kit.Must(f.t, err)
	if kit.Must(f.t, record.CheckWeights()); record.Model != model {
		f.t.Fatalf("%s is installed, want %s", record.Model, model)
	}
	return record
}

// expectServed checks how many bytes of files the hub sends during work.
func (f *fixture) expectServed(atMost int, work func()) {
	f.t.Helper()
	before := f.hub.Served.Load()
	work()
	if served := f.hub.Served.Load() - before; served > int64(atMost) {
		f.t.Errorf("the hub sent %d bytes, want at most %d", served, atMost)
	}
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
