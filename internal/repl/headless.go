package repl

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"perch/internal/config"
	"perch/internal/home"
	"perch/internal/logfile"
	"perch/internal/proc"
	"perch/internal/repl/registry"
	"perch/internal/sandbox"
	"perch/internal/watch"
)

// Headless says what session the daemon is to start.
type Headless struct {
	// Dir is its working directory: an absolute path, or one that begins with ~. It must exist.
	Dir string
	// Unsandboxed starts it outside the sandbox even where there is one.
	Unsandboxed bool
	// AllowTools names the servers whose tools a sandboxed session may call.
	AllowTools []string
}

// CanSandbox reports whether bubblewrap is present, so that [Sessions.Start] will use it.
func (s *Sessions) CanSandbox() bool {
	env, _ := config.ChildEnv(s.home)
	_, err := sandbox.Find(env, nil)
	return err == nil
}

// Start runs a headless session, which ends with the daemon, and returns once
// that is current. This takes about a second, or a minute where IPython must be
// fetched. If ctx ends first, the start is given up. An error is one line for the person.
func (s *Sessions) Start(ctx context.Context, options Headless) error {
	s.starting.Lock()
	defer s.starting.Unlock()
	if s.Refresh() {
		s.changed()
	}
	if running := s.Current(); running != nil {
		return fmt.Errorf("a Python session is running already, in %s", running.Dir)
	}
	cmd, err := s.command(options)
	if err != nil {
		return err
	}
	log, err := logfile.Open(s.home.Log("python"))
	if err != nil {
		return err
	}
	var recent logfile.Recent
	cmd.Stdout = io.MultiWriter(log, &recent)
	cmd.Stderr = cmd.Stdout
	child, err := s.launch(cmd)
	if err != nil {
		return errors.Join(err, log.Close())
	}
	go func() {
		<-child.Done()
		_ = log.Close()
	}()
	if _, err := awaitListing(ctx, s.home, child, cmd.Process.Pid, &recent); err != nil {
		return err
	}
	s.Refresh()
	s.changed()
	return nil
}

func (s *Sessions) command(options Headless) (*exec.Cmd, error) {
	dir := home.Expand(strings.TrimSpace(options.Dir))
	if info, err := os.Stat(dir); err != nil || !info.IsDir() || !filepath.IsAbs(dir) {
		return nil, fmt.Errorf("there is no folder %q; give the full path of one", options.Dir)
	}
	run := invocation{home: s.home, dir: dir, sandboxed: !options.Unsandboxed && s.CanSandbox(), allowTools: options.AllowTools}
	return run.command()
}

// invocation is a run of `perch repl --headless`, in the environment that a home gives its children.
type invocation struct {
	home       home.Home
	dir        string
	sandboxed  bool
	allowTools []string
	flags      []string
	// env goes over all other variables.
	env proc.Env
}

func (i invocation) command() (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	env, err := config.ChildEnv(i.home)
	if err != nil {
		return nil, err
	}
	var args []string
	if i.sandboxed {
		args = []string{"sandbox"}
		for _, server := range i.allowTools {
			args = append(args, "--allow-tools="+server)
		}
		args = append(args, "--", self)
	}
	cmd := exec.Command(self, slices.Concat(args, []string{"repl", "--headless"}, i.flags)...)
	cmd.Dir = i.dir
	cmd.Env = env.With(proc.Inherit("PIP_*", "UV_*")).With(proc.Env{"PERCH_HOME": string(i.home)}).With(i.env).List()
	return cmd, nil
}

// awaitListing returns once a child has listed its session in a home. After an error the child is gone.
func awaitListing(ctx context.Context, h home.Home, child *proc.Child, pid int, said *logfile.Recent) (registry.Entry, error) {
	for {
		for _, entry := range registry.List(h) {
			if entry.PID == pid {
				return entry, nil
			}
		}
		select {
		case <-time.After(20 * time.Millisecond):
		case <-ctx.Done():
			child.Stop(time.Second)
			return registry.Entry{}, context.Cause(ctx)
		case <-child.Done():
			lines := append([]string{"it ended as it started"}, said.Lines()...)
			return registry.Entry{}, fmt.Errorf("cannot start Python: %s", strings.TrimPrefix(lines[len(lines)-1], "perch: "))
		}
	}
}

func (s *Sessions) launch(cmd *exec.Cmd) (child *proc.Child, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errors.New("perch is shutting down")
	}
	s.headless, err = proc.Start(cmd)
	return s.headless, err
}

// Busy reports whether a session that [Sessions.Start] began is running. Its variables would be lost if the daemon ended.
func (s *Sessions) Busy() bool {
	child := watch.Read(&s.mu, &s.headless)
	return child != nil && !watch.Closed(child.Done())
}

// Stop ends the session that [Sessions.Start] began, if any. One in a terminal is the person's to end.
func (s *Sessions) Stop() {
	s.stop(false)
	s.Refresh()
	s.changed()
}

// Close ends the session as [Sessions.Stop] does, and lets no other start.
func (s *Sessions) Close() { s.stop(true) }

func (s *Sessions) stop(closing bool) {
	s.mu.Lock()
	child := s.headless
	s.headless, s.closed = nil, s.closed || closing
	s.mu.Unlock()
	if child != nil {
		child.Stop(3 * time.Second)
	}
}
