// Package sandbox runs a command under bubblewrap, and is the one way in and out of there.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"perch/internal/home"
	"perch/internal/httpx"
	"perch/internal/proc"
	"perch/internal/repl/session"
	"perch/internal/repl/tty"
)

// What perch adds inside.
const (
	insideProgram = "/.perch/bin/perch"
	insideRuntime = "/.perch/run" // XDG_RUNTIME_DIR
	insideHome    = "/tmp/.perch"
	outsideSocket = "/.perch/outside.sock"
)

// Options say what to run, and what it may have.
type Options struct {
	Home    home.Home
	Command []string
	// Writable and ReadOnly are mounted beside the working directory.
	Writable, ReadOnly []string
	NoNetwork          bool
	// AllowTools names the servers whose tools a session inside may call, through Tools.
	AllowTools []string
	Tools      session.Tools
	// Changed tells the daemon that a session has begun or ended.
	Changed func()
	// Terminal says that stdin and stdout are the person's. The command then gets one of its own.
	Terminal bool
	Say      func(string)
}

// FindBubblewrap looks on PATH, but not in the folders that a sandbox may have written to.
func FindBubblewrap(env proc.Env, writable []string) (string, error) {
	if runtime.GOOS != "linux" {
		return "", errors.New("the sandbox needs bubblewrap, which runs only on Linux; nothing was run")
	}
	for _, dir := range filepath.SplitList(env["PATH"]) {
		path, err := env.LookPath(filepath.Join(dir, "bwrap"))
		if err == nil && filepath.IsAbs(dir) && !slices.ContainsFunc(writable, func(w string) bool { return within(resolved(path), w) || within(resolved(dir), w) }) {
			return path, nil
		}
	}
	return "", errors.New("the sandbox needs bubblewrap (bwrap) on PATH, outside the writable folders, so nothing was run; " +
		"get it with `sudo apt install bubblewrap`, `sudo dnf install bubblewrap` or `conda install -c conda-forge bubblewrap`")
}

// Run returns the command's exit status.
func Run(ctx context.Context, o Options) (status int, err error) {
	view, err := newView(o)
	if err != nil {
		return 0, err
	}
	env := proc.Inherit("*")
	bubblewrap, err := FindBubblewrap(env, view.writable())
	if err != nil {
		return 0, err
	}
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	private, err := prepare()
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(private)
	listener, err := httpx.ListenSocket(filepath.Join(private, "out.sock"))
	if err != nil {
		return 0, fmt.Errorf("cannot open the sandbox's socket: %w", err)
	}
	door := &outside{Options: o, shared: filepath.Join(private, "in"), offers: make(chan struct{}, mostOffers)}
	defer finish(httpx.Serve(listener, door.handler()))

	view.addPrograms(ctx, o, env, self)
	args := []string{"--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"}
	if !o.NoNetwork {
		args = append(args, "--share-net")
	}
	args = slices.Concat(args, view.arguments(private, self), environment(), []string{"--", insideProgram, "sandbox"})
	cmd := exec.Command(bubblewrap, slices.Concat(args, []string{fmt.Sprintf("--inside=%t", o.Terminal), "--"}, o.Command)...)
	cmd.Env = []string{} // its own would be visible inside, as that of process 1
	if o.Terminal {
		return runInTerminal(ctx, cmd)
	}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })()
	_ = cmd.Wait()
	return cmd.ProcessState.ExitCode(), nil
}

// finish waits until the sessions that were inside are off the list.
func finish(door *http.Server) { httpx.Drain(door, 2*time.Second) }

// runInTerminal keeps the person's own terminal from the command, which could otherwise type into their shell.
func runInTerminal(ctx context.Context, cmd *exec.Cmd) (status int, err error) {
	leaveTerminalFree(cmd)
	child, err := tty.Start(cmd)
	if err != nil {
		return 0, err
	}
	defer child.Attach(child.Type)()
	defer context.AfterFunc(ctx, child.Stop)()
	_, _ = io.Copy(os.Stdout, child.Output())
	return child.Wait().ExitCode(), nil
}

// environment is an allow-list. What programs would keep in the home goes to /tmp, which ends with the sandbox.
func environment() (args []string) {
	env := proc.Inherit(
		"PATH", "HOME", "USER", "LOGNAME", "SHELL", "TERM", "COLORTERM", "NO_COLOR", "LANG", "LANGUAGE", "LC_*", "TZ",
		"VIRTUAL_ENV", "CONDA_PREFIX", "CONDA_DEFAULT_ENV", "PYENV_ROOT", "PYENV_VERSION", "PYTHONPATH", "LD_LIBRARY_PATH", "PROMPT_TOOLKIT_NO_CPR",
		"SSL_CERT_FILE", "SSL_CERT_DIR", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "PIP_CERT",
	)
	for name, address := range proc.Inherit("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "PIP_INDEX_URL") {
		if !strings.Contains(address, "@") { // which would hold a password
			env[name] = address
		}
	}
	env = env.WithPath(filepath.Dir(insideProgram), env["PATH"]).With(proc.Env{
		"PERCH_HOME": insideHome, "XDG_RUNTIME_DIR": insideRuntime,
		"IPYTHONDIR": "/tmp/.ipython", "MPLCONFIGDIR": "/tmp/.matplotlib", "XDG_CACHE_HOME": "/tmp/.cache",
	})
	for _, pair := range env.List() {
		name, value, _ := strings.Cut(pair, "=")
		args = append(args, "--setenv", name, value)
	}
	return args
}
