package cli

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"perch/internal/api"
	"perch/internal/home"
	"perch/internal/repl"
	"perch/internal/repl/server"
	"perch/internal/repl/session"
	"perch/internal/repl/sockets"
	"perch/internal/repl/tty"
)

// defaultSocket is the value of --mcp-socket when no path follows it.
const defaultSocket = "default"

func (a *app) replCommand() *cobra.Command {
	var o repl.Options
	var tokenHash string
	var globs []string
	var cmd *cobra.Command
	cmd = a.command("repl", "Start IPython, shared with your assistants", cobra.MaximumNArgs(1), func(ctx context.Context, args []string) (err error) {
		if err := readListener(cmd, &o, args, tokenHash); err != nil {
			return err
		}
		if o.Load, err = expandGlobs(globs); err != nil {
			return err
		}
		o.Guides = home.Expand(o.Guides)
		if o.Guides != "" {
			if _, err := os.ReadDir(o.Guides); err != nil {
				return usagef("--guides needs a folder: %w", err)
			}
		}
		if attended := tty.CanAttach && isTerminal(os.Stdin) && isTerminal(os.Stdout); !attended && !o.Headless {
			a.warn("There is no terminal for IPython here, so the session is headless.")
			o.Headless = true
		}
		if o.Headless && o.NoMCP {
			return usagef("nobody could reach a headless session with --no-mcp")
		}
		if isTerminal(os.Stdout) {
			o.Screen = os.Stdout
			o.Colour = a.redraws && tty.CanAttach && os.Getenv("NO_COLOR") == ""
		}
		o.Home = a.Home
		o.Log = os.Stderr
		o.Tools = a.hostedTools
		o.Changed = a.announceSessions
		if err = repl.Run(ctx, o); errors.Is(err, repl.ErrOpenPort) {
			return usageError{err}
		}
		return err
	})
	cmd.Long = "Starts IPython in your own Python. Assistants run their cells in the same session, where you see them.\n" +
		"`perch chat` and the dashboard find it by themselves; `perch bridge --help` shows how to add it to an editor."
	flags := cmd.Flags()
	flags.StringVar(&o.Socket, "mcp-socket", "", "listen at this `path`, or at "+sockets.Default())
	flags.Lookup("mcp-socket").NoOptDefVal = defaultSocket
	flags.IntVar(&o.Port, "mcp-port", 0, "listen at this `port` of 127.0.0.1 instead")
	flags.BoolVar(&o.NoMCP, "no-mcp", false, "let no assistant in")
	flags.StringVar(&tokenHash, "mcp-token-hash", "", "the SHA-256, in `hex`, of the Bearer token for the port")
	flags.BoolVar(&o.Bypass, "mcp-bypass-token-hash-check", false, "let every program on this machine use the port")
	flags.StringArrayVar(&o.Packages, "package", nil, "load the public names of the package with this `name`, and serve its documentation")
	flags.StringVar(&o.Guides, "guides", "", "serve the Markdown files in this `folder` as guides")
	flags.StringArrayVar(&globs, "load", nil, "run the files that match this `glob` first")
	flags.StringVar(&o.Python, "python", "", "the `executable` (default: that of the active environment, of ./.venv, or on PATH)")
	flags.BoolVar(&o.Headless, "headless", false, "run without a prompt")
	return cmd
}

// readListener checks the flags that say how assistants reach the session.
func readListener(cmd *cobra.Command, o *repl.Options, args []string, tokenHash string) (err error) {
	given := cmd.Flags().Changed
	for _, pair := range [][2]string{
		{"mcp-socket", "mcp-port"}, {"mcp-socket", "no-mcp"}, {"mcp-port", "no-mcp"}, {"mcp-token-hash", "mcp-bypass-token-hash-check"},
	} {
		if given(pair[0]) && given(pair[1]) {
			return usagef("--%s and --%s exclude each other", pair[0], pair[1])
		}
	}
	if given("mcp-token-hash") {
		if o.TokenHash, err = server.ParseTokenHash(tokenHash); err != nil {
			return usageError{err}
		}
	}
	switch {
	case given("mcp-port") && (o.Port < 1 || o.Port > 65535):
		return usagef("--mcp-port takes a number from 1 to 65535")
	case !given("mcp-port") && (o.TokenHash != nil || o.Bypass):
		return usagef("a token is for --mcp-port; a socket is yours alone without one")
	case len(args) > 0 && o.Socket != defaultSocket:
		return usagef("unexpected argument %q; to run a file first, give it to --load, with a pattern in quotes", args[0])
	case len(args) > 0: // a flag whose value is optional takes none after a space
		o.Socket = args[0]
	case o.Socket == defaultSocket:
		o.Socket = sockets.Default()
	}
	if o.Socket != "" {
		o.Socket, err = home.Abs(o.Socket)
	}
	return err
}

func expandGlobs(globs []string) (files []string, err error) {
	for _, glob := range globs {
		matches, err := filepath.Glob(home.Expand(glob))
		if _, missing := os.Stat(glob); missing == nil { // its name only looks like a pattern
			matches, err = []string{glob}, nil
		}
		if err != nil || len(matches) == 0 {
			return nil, usagef("no file matches --load %q", glob)
		}
		files = append(files, matches...)
	}
	return files, nil
}

// hostedTools implements [session.Tools]. The daemon starts on the first use.
func (a *app) hostedTools(ctx context.Context, request session.ToolRequest) (json.RawMessage, error) {
	result, err := api.PythonTools.Call(ctx, a.Client, request)
	if !errors.Is(err, api.ErrNoDaemon) {
		return result, err
	}
	if _, err := a.EnsureDaemon(ctx); err != nil {
		return nil, err
	}
	return api.PythonTools.Call(ctx, a.Client, request)
}

// announceSessions has a daemon, if one runs, look for sessions now and not in a second.
func (a *app) announceSessions() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_, _ = api.Reload.Call(ctx, a.Client, api.None{})
}
