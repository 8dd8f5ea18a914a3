// Package program runs a program as a model, once for each reply. A [Program] is
// the command and its environment. [Command] takes what it prints as the answer.
// [Claude] is the Claude CLI, which streams events and calls MCP servers itself.
package program

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"perch/internal/home"
	"perch/internal/llm"
	"perch/internal/logfile"
	"perch/internal/plain"
	"perch/internal/proc"
	"perch/internal/secret"
	"perch/internal/watch"
)

// Program is a command that answers. No shell reads it.
type Program struct {
	// Name is the backend's, for errors.
	Name string
	// Template is the command and its arguments, in which {model} and {prompt}
	// are replaced. Without {prompt}, that goes to stdin.
	Template []string
	Model    string
	Env      proc.Env
	// Scratch is where each run has a folder, which is removed afterwards.
	Scratch string
	// Timeout, if not zero, bounds the time in which the program adds nothing to its answer.
	Timeout time.Duration
	// Secrets are kept out of errors.
	Secrets secret.Redactor
	Is      llm.Profile
}

// Profile implements [llm.Model].
func (p Program) Profile() llm.Profile { return p.Is }

// String is how errors name it.
func (p Program) String() string { return "the brain " + p.Name }

// prepare refuses a request that no program can be made to obey. For any
// other it makes a private folder, which the caller removes after the run.
func (p Program) prepare(request llm.Request) (folder string, err error) {
	if request.Schema != nil || request.ToolChoice == llm.MustCall {
		return "", llm.Invalid("%s is a program, which cannot be bound to a schema or to a call; use another brain", p)
	}
	if err = home.MakePrivate(p.Scratch); err == nil {
		folder, err = os.MkdirTemp(p.Scratch, "")
	}
	if err != nil {
		return "", fmt.Errorf("cannot make a folder for the brain %s: %w", p.Name, err)
	}
	return folder, nil
}

// command fills in the template, for a run in dir.
func (p Program) command(dir, prompt string) (*exec.Cmd, error) {
	path, err := p.Env.LookPath(home.Expand(p.Template[0]))
	if err != nil {
		return nil, fmt.Errorf("the brain %s is absent: %w; install it, or write its full path in config.yaml", p.Name, err)
	}
	cmd := exec.Command(path)
	cmd.Env, cmd.Dir = p.Env.List(), dir
	asArgument := strings.ReplaceAll(prompt, "\x00", "")
	if strings.HasPrefix(asArgument, "-") {
		asArgument = " " + asArgument // or it would pass for a flag
	}
	// In one pass, so that a placeholder within the prompt stays text.
	filler := strings.NewReplacer("{model}", p.Model, "{prompt}", asArgument)
	for _, argument := range p.Template[1:] {
		cmd.Args = append(cmd.Args, filler.Replace(home.Expand(argument)))
	}
	if !slices.ContainsFunc(p.Template, holdsPrompt) {
		cmd.Stdin = strings.NewReader(prompt)
	} else if slices.Contains([]string{".bat", ".cmd"}, strings.ToLower(filepath.Ext(path))) {
		return nil, fmt.Errorf("the brain %s is a batch file, whose arguments a shell reads; leave {prompt} out of its command, to send that on stdin", p.Name)
	}
	return cmd, nil
}

func holdsPrompt(argument string) bool { return strings.Contains(argument, "{prompt}") }

// progress is what a piece of a program's output means for its time-out.
type progress struct {
	// grew says that the answer has, which restarts the time-out. waits says that a tool runs, which pauses it.
	grew, waits bool
}

// run passes what cmd prints to receive.
func (p Program) run(ctx context.Context, cmd *exec.Cmd, receive func([]byte) (progress, error)) error {
	ctx, silence := watch.NewWatchdog(ctx, p.Timeout, func() error { return llm.Silent(p.String(), p.Timeout) })
	defer silence.Stop(nil)
	var resume func()
	var stderr logfile.Recent
	cmd.Stderr = &stderr
	cmd.Stdout = writerFunc(func(output []byte) {
		if ctx.Err() != nil {
			return
		}
		switch now, err := receive(output); {
		case err != nil:
			silence.Stop(err)
		case now.waits && resume == nil:
			resume = silence.Pause()
		case !now.waits && resume != nil:
			resume()
			resume = nil
		case now.grew:
			silence.Reset()
		}
	})
	switch err := proc.Run(ctx, cmd); {
	case err == nil || ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, syscall.E2BIG):
		return llm.ErrTooLong
	default:
		lines := stderr.Lines()
		said := p.Secrets.Text(strings.Join(lines[max(0, len(lines)-5):], " "))
		return fmt.Errorf("the brain %s failed (%w): %s", p.Name, err, cmp.Or(plain.Excerpt(said, 500), "check its command in config.yaml"))
	}
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}
