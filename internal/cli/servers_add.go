package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"perch/internal/config"
	"perch/internal/home"
	"perch/internal/mcp/oauth"
)

// addition is a server as `perch servers add` was told of it.
type addition struct {
	config.Server
	env, headers      []string
	disabled, replace bool
}

func (a *app) addServerCommand() *cobra.Command {
	add := addition{Server: config.NewServer("")}
	cmd := a.command("add NAME (URL | -- COMMAND [ARG]...)", "Add a server; its secrets go into .env", cobra.MinimumNArgs(1), func(ctx context.Context, args []string) error {
		if err := add.locate(args); err != nil {
			return usageError{err}
		}
		if err := a.fillValues(ctx, &add); err != nil {
			return err
		}
		return a.addServer(ctx, add)
	})
	cmd.Example = `  perch servers add files -- npx -y @modelcontextprotocol/server-filesystem ~/notes
  perch servers add github --env GITHUB_TOKEN -- github-mcp-server stdio
  perch servers add tracker https://example.com/mcp`
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringArrayVarP(&add.env, "env", "e", nil, "a variable of the command, as `NAME=VALUE`; NAME alone takes yours, or asks")
	flags.StringVar(&add.Cwd, "cwd", "", "the `folder` in which the command runs")
	flags.StringVar(&add.URL, "url", "", "the same as the argument URL")
	flags.StringArrayVarP(&add.headers, "header", "H", nil, "a header for the URL, as `'NAME: VALUE'`; NAME alone asks")
	flags.StringVar(&add.Scope, "scope", "", "the OAuth scopes, in place of those that the server names")
	flags.StringVar(&add.ClientID, "client-id", "", "an OAuth client that you registered")
	flags.StringVar(&add.ClientSecret, "client-secret", "", "its secret; - asks")
	flags.StringVar(&add.RedirectURI, "redirect-uri", "", "its redirect URI, if not the dashboard's")
	flags.StringVar(&add.Issuer, "issuer", "", "the OAuth issuer to expect")
	flags.StringVar((*string)(&add.Approve), "approve", string(add.Approve), "when to ask before a call: auto, ask, allow or deny")
	flags.StringSliceVar(&add.Include, "include", nil, "offer only the tools that match these `patterns`")
	flags.StringSliceVar(&add.Exclude, "exclude", nil, "leave out the tools that match these `patterns`")
	flags.DurationVar(&add.Timeout, "timeout", add.Timeout, "the time for one call")
	flags.DurationVar(&add.StartupTimeout, "startup-timeout", add.StartupTimeout, "the time for its start")
	flags.BoolVar(&add.disabled, "disabled", false, "add it switched off")
	flags.BoolVar(&add.replace, "replace", false, "replace a server of this name")
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		// The rest of the message may repeat a value, which may be a secret.
		if flag, _, _ := strings.Cut(err.Error(), " in -"); strings.HasPrefix(flag, "unknown") {
			return fmt.Errorf(`%s; put "--" before a command that has flags of its own`, flag)
		}
		return err
	})
	return a.reporting(cmd)
}

// locate takes the name, and the URL or the command.
func (add *addition) locate(args []string) (err error) {
	add.Name = strings.TrimSpace(args[0])
	add.Enabled = !add.disabled
	switch rest := args[1:]; {
	case strings.Contains(add.Name, "://") || len(rest) == 0 && add.URL == "":
		return errors.New("give the server a name, and then its URL or its command")
	case len(rest) > 0 && add.URL != "" || len(rest) > 1 && strings.Contains(rest[0], "://"):
		return errors.New("a server has one URL, or else a command")
	case len(rest) == 0:
	case strings.Contains(rest[0], "://") && !strings.Contains(rest[0], " "):
		add.URL = rest[0]
	case strings.Contains(rest[0], " ") && !exists(home.Expand(rest[0])):
		return errors.New(`the command holds a space, and is no file; write its words after "--", without quotes around them all`)
	default:
		add.Command, add.Args = rest[0], rest[1:]
	}
	switch {
	case add.URL != "" && (len(add.env) > 0 || add.Cwd != ""):
		return errors.New("--env and --cwd are for a command; a URL takes --header")
	case add.URL == "" && (len(add.headers) > 0 || add.Scope+add.ClientID+add.ClientSecret+add.RedirectURI+add.Issuer != ""):
		return errors.New("headers and OAuth are for a URL; a command takes --env")
	case add.URL == "":
		err = add.anchor()
	}
	if err != nil {
		return err
	}
	return add.Check()
}

// anchor keeps relative paths meaning what they mean here, since a server otherwise runs in the user's home folder.
func (add *addition) anchor() (err error) {
	isRelative := func(path string) bool { return !filepath.IsAbs(home.Expand(path)) && !strings.Contains(path, "${") }
	if isRelative(add.Command) && filepath.Base(add.Command) != add.Command {
		if add.Command, err = filepath.Abs(add.Command); err != nil {
			return err
		}
	}
	if add.Cwd == "" && slices.ContainsFunc(add.Args, func(arg string) bool { return isRelative(arg) && exists(arg) }) {
		add.Cwd = "."
	}
	if add.Cwd != "" && isRelative(add.Cwd) {
		add.Cwd, err = filepath.Abs(add.Cwd)
	}
	return err
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// fillValues reads the variables and headers. One without a value is asked for, which keeps it out of the shell's history.
func (a *app) fillValues(ctx context.Context, add *addition) (err error) {
	add.Env = map[string]string{}
	add.Headers = map[string]string{}
	for _, setting := range add.env {
		name, value, has := strings.Cut(setting, "=")
		if name == "" || strings.ContainsAny(name, " :") {
			return usagef("--env takes NAME=VALUE, or NAME alone")
		}
		if !has {
			if value, has = os.LookupEnv(name); !has {
				value, err = a.askSecret(ctx, name)
			}
		}
		add.Env[name] = value
		if err != nil {
			return err
		}
	}
	for _, setting := range add.headers {
		name, value := setting, ""
		if i := strings.IndexAny(setting, ":="); i >= 0 {
			name = strings.TrimSpace(setting[:i])
			value = strings.TrimSpace(setting[i+1:])
		}
		if name == "" || strings.Contains(name, " ") {
			return usagef("--header takes 'NAME: VALUE', or NAME alone")
		}
		if value == "" {
			value, err = a.askSecret(ctx, name)
		}
		add.Headers[name] = value
		if err != nil {
			return err
		}
	}
	if add.ClientSecret == "-" {
		add.ClientSecret, err = a.askSecret(ctx, "the client's secret")
	}
	return err
}

func (a *app) addServer(ctx context.Context, add addition) error {
	var moved, missing []string
	err := config.Edit(a.Home, func(e *config.Editor) (err error) {
		switch _, unknown := e.Config().MCP.Find(add.Name); {
		case unknown != nil:
			moved, err = e.AddServer(add.Server)
		case add.replace:
			moved, err = e.ReplaceServer(add.Name, add.Server)
		default:
			err = fmt.Errorf("there is already a server named %q; choose another name, or pass --replace", add.Name)
		}
		missing = e.Config().Secrets.Missing(add.Server)
		return err
	})
	if err != nil {
		return err
	}
	a.applyEdit(ctx)
	result := map[string]any{"name": add.Name, "summary": add.Summary(), "secrets": append([]string{}, moved...), "missing": append([]string{}, missing...)}
	return a.report(result, func() {
		a.print("Added %s to %s: %s", add.Name, a.Home.Config(), add.Summary())
		for _, line := range a.describeVariables(moved, missing) {
			a.print("  %s", line)
		}
		if add.URL != "" && len(add.Headers) == 0 {
			a.warn("`perch servers list` shows how it is doing, and `%s` signs in if it asks for that.", oauth.Command("login", add.Name))
		} else {
			a.warn("`perch servers list` shows how it is doing.")
		}
	})
}
