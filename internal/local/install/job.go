// Package install takes a home to a local model that can start.
//
// A [Job] is the one install that may run in a home. It holds a lock, and its reporter
// publishes the [Progress] that other processes read. The job's installer does the steps:
// it asks the [Advisor] what fits this machine, gets an engine from package provision, and
// downloads the model into the library, where each model has a modelDir. The result is the
// [Record], which says how to run the model. The [Embedding] model is installed with the same parts.
package install

import (
	"context"
	"errors"
	"os"
	"time"

	"perch/internal/home"
	"perch/internal/logfile"
	"perch/internal/plain"
	"perch/internal/proc"
	"perch/internal/statefile"
)

// ErrBusy refuses a second install in one home.
var ErrBusy = errors.New("another install is running; follow it with `perch status` or `perch logs install -f`")

// declinedError ends an install that the user did not agree to. It leaves no trace in the state.
type declinedError struct{ error }

func (e declinedError) Unwrap() error { return e.error }

// Job is a running install. Its methods are for one goroutine.
type Job struct {
	home    home.Home
	out     *reporter
	log     *logfile.File
	release func()
	// earlier is the state before this job, and replaced the record before it.
	earlier  jobState
	replaced *Record
	// outcome is published only by End, since whoever reads a final phase must find the home free.
	outcome Progress
}

func lockPath(h home.Home) string { return h.State("install.lock") }

// reservePath is a file that keeps disk space for the job's last state, in case the download fills the disk.
func reservePath(h home.Home) string { return h.State("install.ballast") }

// cancelPath is a file that asks the running job to end. A stored pid is never signalled.
func cancelPath(h home.Home) string { return h.State("install.cancel") }

func lockInstalls(ctx context.Context, h home.Home) (release func(), err error) {
	if release, err = proc.Lock(ctx, lockPath(h), 200*time.Millisecond); errors.Is(err, proc.ErrLocked) {
		return nil, ErrBusy
	}
	return release, err
}

// Begin starts a job, or fails with [ErrBusy]. The caller must call [Job.End].
func Begin(ctx context.Context, h home.Home, ui UI) (*Job, error) {
	release, err := lockInstalls(ctx, h)
	if err != nil {
		return nil, err
	}
	statefile.Sweep(h.InstallState())
	statefile.Sweep(h.Setup())
	j := &Job{home: h, release: release}
	state := jobState{Progress: Progress{Phase: Build, Message: "Looking at this machine", Running: true, PID: os.Getpid()}}
	if j.earlier, err = loadState(h); err == nil {
		state.Unfinished = j.earlier.Unfinished
		err = state.save(h)
	}
	if err == nil {
		j.log, err = logfile.Open(h.Log("install"))
	}
	if err != nil {
		release()
		return nil, err
	}
	j.out = &reporter{ui: ui, log: j.log, home: h, state: state}
	_ = os.WriteFile(reservePath(h), make([]byte, 64<<10), 0o600)
	return j, nil
}

// Install gets a model and its engine, and records them. The earlier model's record
// is replaced only at the end, so it stays usable until then. options must be
// normalized. willStart says that the caller goes on to start the model.
func (j *Job) Install(ctx context.Context, options Options, willStart bool) (*Record, error) {
	options.resume(j.earlier.Unfinished)
	in, err := newInstaller(ctx, j.home, options, j.out)
	if err != nil {
		return nil, err
	}
	defer in.buildLog.Close()
	record, err := in.installAny(ctx)
	if err != nil {
		return nil, err
	}
	j.replaced = in.library.installed
	if err := record.save(j.home); err != nil {
		return nil, err
	}
	j.out.update(func(s *jobState) { s.Unfinished = nil })
	if willStart {
		j.out.enter(Ready, "Loading %s…", record.Model)
	} else {
		j.outcome = Progress{Phase: Ready, Message: j.out.say("Installed %s; start it with `perch start`.", record.Model)}
	}
	return record, nil
}

// Started notes that the installed model answers.
func (j *Job) Started(record *Record) {
	j.out.note("started " + record.Model)
	j.outcome = Progress{Phase: Started, Message: record.Model + " is installed, and was started."}
}

// Revert makes the earlier model the installed one again, after the new one has
// failed to load, and returns its name. It returns "" if there was none.
func (j *Job) Revert() (model string) {
	if len(j.replaced.Weights) == 0 || j.replaced.Missing() != "" || j.replaced.save(j.home) != nil {
		return ""
	}
	return j.replaced.Model
}

// End records how the job ended, and frees the home for the next.
func (j *Job) End(err error) {
	_ = os.Remove(reservePath(j.home))
	j.out.update(func(s *jobState) {
		_, declined := errors.AsType[declinedError](err)
		s.Running, s.Rate = false, 0
		switch {
		case declined:
			*s = j.earlier
		case errors.Is(err, context.Canceled):
			s.Phase, s.Message = Interrupted, interruptedMessage
		case err != nil:
			s.Phase, s.Message = Failed, plain.Line(err.Error())
		case j.outcome.Phase != "":
			s.Phase, s.Message = j.outcome.Phase, j.outcome.Message
		}
	})
	if err != nil {
		j.out.note("failed: " + plain.Line(err.Error()))
	}
	_ = j.log.Close()
	j.release()
}

// Cancellable returns a context that [Cancel] ends. stop must be called when the job is over.
func (j *Job) Cancellable(ctx context.Context) (_ context.Context, stop func()) {
	_ = os.Remove(cancelPath(j.home)) // a crash may have left one
	ctx, stop = context.WithCancel(ctx)
	go func() {
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			if home.Exists(cancelPath(j.home)) {
				stop()
			}
		}
	}()
	return ctx, stop
}

// Cancel interrupts a home's install, whichever process runs it, and waits for its end. It can be resumed.
func Cancel(ctx context.Context, h home.Home) error {
	if err := os.WriteFile(cancelPath(h), nil, 0o600); err != nil {
		return err
	}
	defer os.Remove(cancelPath(h))
	release, err := proc.Lock(ctx, lockPath(h), 30*time.Second)
	if errors.Is(err, proc.ErrLocked) {
		return errors.New("the install does not end; see `perch logs install`")
	} else if err == nil {
		release()
	}
	return err
}
