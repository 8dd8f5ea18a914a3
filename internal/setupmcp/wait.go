package setupmcp

import (
	"context"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"perch/internal/control"
	"perch/internal/local/install"
)

// lookEvery is how often a waiting call looks at what it waits for.
const lookEvery = 200 * time.Millisecond

type installRequest struct {
	Model       string  `json:"model"`
	TargetDir   string  `json:"target_dir"`
	ModelDir    string  `json:"model_dir"`
	Backend     string  `json:"backend"`
	Port        int     `json:"port"`
	Start       bool    `json:"start"`
	WaitSeconds float64 `json:"wait_seconds"`
}

type installResult struct {
	PID int    `json:"pid"`
	Log string `json:"log"`
	control.Status
}

func (s *server) install(ctx context.Context, request *mcp.CallToolRequest, in installRequest) (result installResult, err error) {
	options := install.Options{Model: in.Model, Dir: in.TargetDir, ModelDir: in.ModelDir, Backend: in.Backend, Port: in.Port}
	if err := options.Normalize(); err != nil {
		return result, err
	}
	result.Log = s.control.Home.Log("install")
	if result.PID, err = s.control.SpawnInstall(ctx, options, in.Start); err != nil {
		return result, err
	}
	reporter := reporter{request: request}
	wait(ctx, in.WaitSeconds, func() bool {
		progress, err := install.ReadProgress(s.control.Home)
		reporter.install(ctx, progress)
		return err != nil || !progress.Running
	})
	result.Status, err = s.control.Status(ctx)
	return result, err
}

// failed implements [fallible]: the reason is in install.message.
func (r installResult) failed() bool { return r.Install.Phase == install.Failed }

type startRequest struct {
	OpenBrowser bool    `json:"open_browser"`
	WaitSeconds float64 `json:"wait_seconds"`
}

func (s *server) start(ctx context.Context, request *mcp.CallToolRequest, in startRequest) (control.Status, error) {
	if err := s.control.StartModel(ctx, nil); err != nil {
		return control.Status{}, err
	}
	loading, cancel := context.WithCancel(ctx)
	defer cancel()
	loaded := make(chan error, 1)
	go func() { loaded <- s.control.AwaitModel(loading) }()
	reporter, began := reporter{request: request}, time.Now()
	wait(ctx, in.WaitSeconds, func() bool {
		reporter.step(ctx, fmt.Sprintf("Loading the model (%d s)", int(time.Since(began).Seconds())))
		return len(loaded) > 0
	})
	if len(loaded) > 0 {
		if err := <-loaded; err != nil {
			return control.Status{}, err
		}
	}
	status, err := s.control.Status(ctx)
	if err == nil && in.OpenBrowser {
		// The link is a secret, and stays out of the result.
		if _, err := s.control.OpenDashboard(ctx); err != nil {
			status.Advice = append(status.Advice, fmt.Sprintf("%v; the user can run `perch open` for a link that signs them in.", err))
		}
	}
	return status, err
}

// wait calls done until it is true, seconds have passed, or ctx ends.
func wait(ctx context.Context, seconds float64, done func() bool) {
	ctx, cancel := context.WithTimeout(ctx, time.Duration(seconds*float64(time.Second)))
	defer cancel()
	for ctx.Err() == nil && !done() {
		select {
		case <-time.After(lookEvery):
		case <-ctx.Done():
		}
	}
}

// reporter sends a call's progress, which must rise with every notification:
// bytes during a download, and one more for each other step.
type reporter struct {
	request *mcp.CallToolRequest
	last    int64
	message string
	sentAt  time.Time
}

// keepAlive is the longest silence: clients time a call out unless they hear progress.
const keepAlive = 5 * time.Second

func (r *reporter) install(ctx context.Context, progress install.Progress) {
	if progress.Done > r.last {
		r.send(ctx, progress.Done, progress.Total, progress.Message)
	} else {
		r.step(ctx, progress.Message)
	}
}

func (r *reporter) step(ctx context.Context, message string) {
	if message != r.message || time.Since(r.sentAt) > keepAlive {
		r.send(ctx, r.last+1, 0, message)
	}
}

func (r *reporter) send(ctx context.Context, value, total int64, message string) {
	r.last, r.message, r.sentAt = value, message, time.Now()
	if token := r.request.Params.GetProgressToken(); token != nil {
		_ = r.request.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{
			ProgressToken: token, Progress: float64(value), Total: float64(total), Message: message,
		})
	}
}
