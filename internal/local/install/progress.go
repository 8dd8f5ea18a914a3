package install

import (
	"context"
	"errors"
	"io/fs"
	"time"

	"perch/internal/home"
	"perch/internal/proc"
	"perch/internal/statefile"
)

// Phase is how far an install has come.
type Phase string

// The phases. A home that never had an install has none.
const (
	Build       Phase = "build" // getting the engine, or importing a checkpoint
	Download    Phase = "download"
	Ready       Phase = "ready"
	Started     Phase = "started"
	Failed      Phase = "error"
	Interrupted Phase = "interrupted" // the job died
)

// Progress is the state of the latest install.
type Progress struct {
	Phase   Phase  `json:"phase"`
	Message string `json:"message"`
	// Done and Total are the download's bytes, and Rate its bytes a second.
	Done    int64 `json:"done"`
	Total   int64 `json:"total"`
	Rate    int64 `json:"rate"`
	Running bool  `json:"running"`
	// PID is for the user's information; the job's lock says whether it lives.
	PID int `json:"pid"`
}

// jobState is install-state.json.
type jobState struct {
	Progress
	// Unfinished is what an install that was agreed to, but not completed, asked for.
	Unfinished *target `json:"unfinished,omitempty"`
}

const stateVersion = 1

func jobLock(h home.Home) string { return h.State("install.lock") }

func loadState(h home.Home) (jobState, error) {
	var state jobState
	err := statefile.Load(h.InstallState(), stateVersion, &state)
	if _, newer := errors.AsType[*statefile.NewerError](err); newer || errors.Is(err, fs.ErrPermission) {
		return jobState{}, err
	}
	return state, nil // a checkpoint that a power cut damaged is as good as none
}

// ReadProgress reports on a home's latest install, whichever process runs it.
func ReadProgress(h home.Home) (Progress, error) {
	// A job takes its lock before its first state, and writes its last before
	// it lets go. So one that is unlocked on both sides of the read has died.
	alive := proc.Alive(jobLock(h))
	state, err := loadState(h)
	if state.Running && !alive && !proc.Alive(jobLock(h)) {
		if again, _ := loadState(h); again.Progress != state.Progress {
			return ReadProgress(h)
		}
		state.Running, state.Rate = false, 0
		state.Phase, state.Message = Interrupted, interruptedMessage
	}
	return state.Progress, err
}

// ForgetFailure replaces the error of an install that left nothing to resume,
// now that the installed model has started after all.
func ForgetFailure(ctx context.Context, h home.Home) {
	if state, _ := loadState(h); state.Phase != Failed || state.Unfinished != nil {
		return
	}
	if release, err := lockInstalls(ctx, h); err == nil {
		defer release()
		_ = statefile.Checkpoint(h.InstallState(), stateVersion, jobState{Progress: Progress{Phase: Started, Message: "The model was started."}})
	}
}

const interruptedMessage = "the install was interrupted; install again to resume it"

// meter smooths a rate over the last few seconds.
type meter struct {
	at   time.Time
	done int64
	rate float64
}

func (m *meter) update(now time.Time, done int64) int64 {
	const memory = 3 * time.Second
	if elapsed := now.Sub(m.at); !m.at.IsZero() && elapsed > 0 {
		weight := float64(elapsed) / float64(elapsed+memory)
		if m.rate == 0 {
			weight = 1
		}
		m.rate += weight * (float64(done-m.done)/elapsed.Seconds() - m.rate)
	}
	m.at, m.done = now, done
	return int64(m.rate)
}
