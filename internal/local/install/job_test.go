//go:build unix

package install_test

import (
	"context"
	"errors"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"perch/internal/local/install"
	kit "perch/internal/testkit"
)

func TestAnInstallGoesThroughItsPhasesInOrder(t *testing.T) {
	f := newFixture(t)
	if progress := f.progress(); progress != (install.Progress{}) {
		t.Errorf("a new home has %+v", progress)
	}
	options := install.Options{Model: "o/a"}
	kit.Must(t, options.Normalize())
	job, err := install.Begin(t.Context(), f.home, f)
	kit.Must(t, err)
	record, err := job.Install(t.Context(), options, true)
	kit.Must(t, err)
	job.Started(record)
	// Whoever reads a final phase must find the home free, so that is published only at the end.
	if progress := f.progress(); progress.Phase != install.Ready || !progress.Running || progress.PID != os.Getpid() {
		t.Errorf("before its end, the job shows %+v", progress)
	}
	job.End(nil)
	f.expectEnded(install.Started, "o/a is installed, and was started")

	if want := []install.Phase{install.Build, install.Download}; !slices.Equal(f.phases, want) {
		t.Errorf("the phases before Ready were %v, want %v", f.phases, want)
	}
	last, size := f.shown[len(f.shown)-1], int64(len(weights))
	if !slices.IsSortedFunc(f.shown, func(a, b install.Progress) int { return int(a.Done - b.Done) }) || last.Done != size || last.Total != size {
		t.Errorf("the download showed %+v", f.shown)
	}
	kit.Contains(t, f.transcript(), "This machine: ", "Model: o/a", "Download o/a (3.1 MB)?", "Engine: the engine in PERCH_ENGINE", "Loading o/a")
	kit.Contains(t, kit.Read(f.home.Log("install")), "Downloading o/a", "started o/a")
}

func TestDecliningLeavesNoTrace(t *testing.T) {
	f := newFixture(t)
	f.mustInstall("o/b")
	before := f.progress()
	f.decline = true
	_, err := f.run(install.Options{Model: "o/a"})
	kit.Fails(t, err, "nothing was downloaded")
	if f.expectInstalled("o/b"); f.progress() != before || exists(f.path("o--a")) {
		t.Errorf("the progress is %+v, or the model has a folder", f.progress())
	}
}

func TestAFailureKeepsTheEarlierModelAndIsResumed(t *testing.T) {
	f := newFixture(t)
	f.mustInstall("o/b")
	f.hub.Fault(func(w http.ResponseWriter, r *http.Request) bool {
		refuse := strings.Contains(r.URL.Path, "/resolve/") && f.progress().Phase == install.Download
		if refuse {
			w.WriteHeader(http.StatusForbidden)
		}
		return refuse
	})
	_, err := f.run(install.Options{Model: "o/a"})
	kit.Fails(t, err, "the hub refuses o/a")
	install.ForgetFailure(t.Context(), f.home) // there is something to resume, so the failure stays
	f.expectEnded(install.Failed, "the hub refuses o/a")
	f.expectInstalled("o/b")

	f.hub.Fault(nil)
	f.mustInstall("")
	f.expectInstalled("o/a")
	f.expectEnded(install.Ready, "perch start")
}

func TestAFailureWithNothingToResumeIsForgottenOnceTheModelStarts(t *testing.T) {
	f := newFixture(t)
	f.hub.Add("o/new/new-Q8_0.gguf", kit.Weights("invented", 30<<20))
	f.expectServed(4<<20, func() { // only its header
		_, err := f.run(install.Options{Model: "o/new"})
		kit.Fails(t, err, "lacks the architecture invented")
	})
	f.expectEnded(install.Failed, "lacks the architecture")
	install.ForgetFailure(t.Context(), f.home)
	f.expectEnded(install.Started, "was started")
}

func TestOnlyOneInstallRunsAndACancelledOneResumes(t *testing.T) {
	f := newFixture(t)
	wait := f.startStalled()
	_, second := f.run(install.Options{Model: "o/b"})
	_, removal := install.Remove(t.Context(), f.home, "o/a", "", nil)
	if !errors.Is(second, install.ErrBusy) || !errors.Is(removal, install.ErrBusy) {
		t.Errorf("a second install got %v, and a removal %v", second, removal)
	}
	if progress := f.progress(); !progress.Running || progress.Phase != install.Download || progress.Total != int64(len(weights)) {
		t.Errorf("the first now shows %+v", progress)
	}
	_, err := install.Load(f.home)
	kit.Fails(t, err, "no model is installed yet, but an install is running")

	kit.Must(t, install.Cancel(t.Context(), f.home))
	f.expectEnded(install.Interrupted, "install again to resume it")
	if err := wait(); !errors.Is(err, context.Canceled) {
		t.Errorf("the cancelled install ended with %v", err)
	}
	f.expectServed(2<<20+1<<10, func() { f.mustInstall("") }) // the header again, and the last piece
	if f.expectInstalled("o/a"); kit.Read(f.path("o--a/a-Q4_K_M.gguf")) != string(weights) {
		t.Error("the file is wrong")
	}
}

func TestAJobThatDiedReadsAsInterruptedAndIsResumed(t *testing.T) {
	f := newFixture(t)
	wait := f.startStalled()
	midway := kit.Read(f.home.InstallState())
	kit.Must(t, install.Cancel(t.Context(), f.home))
	kit.Fails(t, wait())
	// A killed job leaves a state that says it runs, a free lock, and perhaps a request to cancel.
	kit.Write(t, f.home.InstallState(), midway)
	kit.Write(t, f.home.State("install.cancel"), "")
	f.expectEnded(install.Interrupted, "install again to resume it")
	f.mustInstall("")
	f.expectInstalled("o/a")
}

func TestAnotherModelIsNotMixedWithAnUnfinishedOne(t *testing.T) {
	f := newFixture(t)
	wait := f.startStalled()
	kit.Must(t, install.Cancel(t.Context(), f.home))
	kit.Fails(t, wait())
	f.mustInstall("o/b")
	f.mustInstall("")
	f.expectInstalled("o/b")
}

func TestADamagedStateIsIgnoredAndANewerOneRefused(t *testing.T) {
	f := newFixture(t)
	kit.Write(t, f.home.InstallState(), `{"version": 1, "pha`)
	f.mustInstall("o/b")
	kit.Write(t, f.home.InstallState(), `{"version": 2}`)
	_, err := f.run(install.Options{})
	kit.Fails(t, err, "newer perch")
	if kit.Read(f.home.InstallState()) != `{"version": 2}` {
		t.Error("the newer file was overwritten")
	}
}

func TestRevertBringsBackTheEarlierModel(t *testing.T) {
	f := newFixture(t)
	for _, step := range []struct{ model, earlier string }{{"o/b", ""}, {"o/a", "o/b"}} {
		options := install.Options{Model: step.model}
		kit.Must(t, options.Normalize())
		job, err := install.Begin(t.Context(), f.home, f)
		kit.Must(t, err)
		_, err = job.Install(t.Context(), options, true)
		kit.Must(t, err)
		if got := job.Revert(); got != step.earlier {
			t.Errorf("reverting %s gave %q", step.model, got)
		}
		job.End(errors.New("it does not load"))
		f.expectInstalled("o/b")
	}
}
