package cli

import (
	"context"
	"errors"
	"sync"

	"github.com/spf13/cobra"

	"perch/internal/api"
	"perch/internal/browser"
	"perch/internal/mcp/oauth"
)

func (a *app) loginCommand() *cobra.Command {
	var noBrowser bool
	cmd := a.serverCommand("login", "Sign in to a server, once for every chat, loop and editor", func(ctx context.Context, name string) error {
		return a.logIn(ctx, name, noBrowser)
	})
	cmd.Flags().BoolVar(&noBrowser, "no-browser", false, "print the provider's URL, and wait")
	return cmd
}

func (a *app) logIn(ctx context.Context, name string, noBrowser bool) error {
	if err := a.connect(ctx); err != nil {
		return err
	}
	var pasting sync.WaitGroup
	waiting, stopWaiting := context.WithCancel(ctx)
	var outcome api.LoginStep
	err := api.LogIn.Call(ctx, a.Client, name, func(step api.LoginStep) (last bool) {
		outcome = step
		if step.URL == "" {
			return true
		}
		if opened := a.showLoginPage(step, noBrowser); !opened && a.interactive {
			pasting.Go(func() { a.takePastedCallback(waiting) })
		}
		return false
	})
	stopWaiting()
	pasting.Wait()
	switch {
	case err != nil:
		return err
	case outcome.Error != "":
		return errors.New(outcome.Error)
	default:
		return a.reportServer(outcome.Server)
	}
}

func (a *app) showLoginPage(step api.LoginStep, noBrowser bool) (opened bool) {
	if !noBrowser && browser.Open(step.URL) == nil {
		a.warn("Sign in with the browser that has opened, within ten minutes. If none has, open this page:\n%s", step.URL)
		return true
	}
	a.warn("Open this page within ten minutes. It will send your browser on to %s.", step.RedirectURI)
	if a.json { // stdout is for the one object
		a.warn("%s", step.URL)
	} else {
		a.print("%s", step.URL)
	}
	return false
}

// takePastedCallback serves a person whose browser is on another machine, with no tunnel to this one.
func (a *app) takePastedCallback(ctx context.Context) {
	for {
		address, err := a.ask(ctx, "If your browser cannot reach that, paste the address at which it ends:")
		if err != nil {
			return
		}
		if address == "" {
			continue
		}
		if _, err = api.FinishLogin.Call(ctx, a.Client, address); err == nil || ctx.Err() != nil {
			return
		}
		a.warn("%v", err)
	}
}

func (a *app) logOut(ctx context.Context, name string) error {
	farewell, err := callDaemon(ctx, a, api.LogOut, name)
	if err != nil {
		return err
	}
	a.warnUnrevoked(farewell)
	return a.report(farewell, func() {
		switch {
		case farewell.Revoked:
			a.print("perch is signed out of %s, and its tokens are revoked.", name)
		case farewell.WasSignedIn:
			a.print("perch is signed out of %s.", name)
		default:
			a.print("perch was not signed in to %s.", name)
		}
	})
}

func (a *app) warnUnrevoked(farewell oauth.Farewell) {
	if farewell.Problem != "" {
		a.warn("warning: the tokens are deleted here, but the provider has not revoked them (%s); withdraw perch's access in your account there", farewell.Problem)
	}
}
