// Package install installs a local model: it chooses one for the machine, gets
// an engine, downloads the weights, and records how to run them.
package install

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"perch/internal/home"
	"perch/internal/logfile"
	"perch/internal/plain"
	"perch/internal/proc"
	"perch/internal/statefile"
)

// UI is the person's side of an install.
type UI interface {
	Say(line string)
	// Confirm asks a question whose answer is yes or no.
	Confirm(ctx context.Context, question string) (bool, error)
	// Show is called several times a second during a download, and once after it.
	Show(Progress)
}

// ErrBusy refuses a second install in one home.
var ErrBusy = errors.New("another install is running; follow it with `perch status` or `perch logs install -f`")

var errDeclined = errors.New("nothing was downloaded; see `perch models`, and choose with --model")

// notAgreed ends an install that the user did not agree to. It leaves no trace in the state.
type notAgreed struct{ error }

func (e notAgreed) Unwrap() error { return e.error }

// Job is the one install that may run in a home. It keeps install-state.json
// and the install log up to date.
type Job struct {
	home    home.Home
	ui      UI
	log     *logfile.File
	release func()
	earlier jobState
	// replaced is the record that [Job.Install] wrote over.
	replaced *Record

	mu    sync.Mutex
	state jobState
	meter meter
}

// Begin starts a job, or fails with [ErrBusy]. The caller must [Job.End] it.
func Begin(ctx context.Context, h home.Home, ui UI) (*Job, error) {
	release, err := lockInstalls(ctx, h)
	if err != nil {
		return nil, err
	}
	statefile.Sweep(h.InstallState())
	statefile.Sweep(h.Setup())
	job := &Job{home: h, ui: ui, release: release}
	if job.earlier, err = loadState(h); err == nil {
		job.state = jobState{
			Progress:   Progress{Phase: Build, Message: "Looking at this machine", Running: true, PID: os.Getpid()},
			Unfinished: job.earlier.Unfinished,
		}
		err = statefile.Checkpoint(h.InstallState(), stateVersion, job.state)
	}
	if err == nil {
		job.log, err = logfile.Open(h.Log("install"))
	}
	if err != nil {
		release()
		return nil, err
	}
	_ = os.WriteFile(job.ballast(), make([]byte, 64<<10), 0o600)
	return job, nil
}

// ballast holds room for the job's last state, which matters most when the disk has filled up.
func (j *Job) ballast() string { return j.home.State("install.ballast") }

func lockInstalls(ctx context.Context, h home.Home) (release func(), err error) {
	if release, err = proc.Lock(ctx, jobLock(h), 200*time.Millisecond); errors.Is(err, proc.ErrLocked) {
		return nil, ErrBusy
	}
	return release, err
}

// conclude sets the phase that [Job.End] will publish. Whoever sees a last
// phase must find the home free for the next install.
func (j *Job) conclude(phase Phase, message string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.state.Phase, j.state.Message = phase, message
}

// enter moves the job to a phase, and tells the user.
func (j *Job) enter(phase Phase, format string, args ...any) {
	message := j.say(format, args...)
	j.update(func(s *jobState) { s.Phase, s.Message, s.Rate = phase, message, 0 })
}

// End records how the job ended, and frees the home for the next.
func (j *Job) End(err error) {
	_ = os.Remove(j.ballast())
	j.update(func(s *jobState) {
		_, declined := errors.AsType[notAgreed](err)
		s.Running, s.Rate = false, 0
		switch {
		case declined:
			*s = j.earlier
		case errors.Is(err, context.Canceled):
			s.Phase, s.Message = Interrupted, interruptedMessage
		case err != nil:
			s.Phase, s.Message = Failed, plain.Line(err.Error())
		}
	})
	if err != nil {
		j.note("failed: " + plain.Line(err.Error()))
	}
	_ = j.log.Close()
	j.release()
}

func (j *Job) say(format string, args ...any) string {
	line := plain.Line(fmt.Sprintf(format, args...))
	j.note(line)
	j.ui.Say(line)
	return line
}

func (j *Job) note(line string) {
	_, _ = fmt.Fprintln(j.log, time.Now().Format(time.DateTime), line)
}

// update changes the state. A state that cannot be written is no reason to stop.
func (j *Job) update(change func(*jobState)) {
	j.mu.Lock()
	defer j.mu.Unlock()
	change(&j.state)
	_ = statefile.Checkpoint(j.home.InstallState(), stateVersion, j.state)
}

// reportEvery is how often a download's progress is published.
const reportEvery = 200 * time.Millisecond

// watch publishes done() of total bytes until stop is called.
func (j *Job) watch(total int64, done func() int64) (stop func()) {
	return every(reportEvery, func(now time.Time) {
		j.update(func(s *jobState) {
			s.Done, s.Total = done(), total
			s.Rate = j.meter.update(now, s.Done)
			j.ui.Show(s.Progress)
		})
	})
}

// every calls publish now, after each interval, and a last time when stop is called.
func every(interval time.Duration, publish func(now time.Time)) (stop func()) {
	publish(time.Now())
	stopping := make(chan struct{})
	var publisher sync.WaitGroup
	publisher.Go(func() {
		for {
			select {
			case now := <-time.After(interval):
				publish(now)
			case <-stopping:
				publish(time.Now())
				return
			}
		}
	})
	return func() {
		close(stopping)
		publisher.Wait()
	}
}
