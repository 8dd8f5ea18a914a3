package doctor

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"perch/internal/agent/routing"
	"perch/internal/api"
	"perch/internal/config"
	"perch/internal/host"
)

// patience bounds the wait for an outside program or service.
const patience = 30 * time.Second

// hosted asks the daemon, in whose environment servers and brains must work.
// One that is started for the purpose is ended again.
func (d *doctor) hosted(ctx context.Context) []Check {
	if d.cfg == nil {
		return fault("daemon", Warning, "it, the servers and the brains cannot be checked without the settings", "mend those, and run `perch doctor` again")
	}
	if _, err := os.Stat(string(d.Home)); os.IsNotExist(err) {
		return slices.Concat(fine("daemon", "it has never run"), servers(nil), fine("brains", "only the local model is named"))
	}
	started, err := d.EnsureDaemon(ctx)
	if started && err == nil {
		defer d.endIfIdle(context.WithoutCancel(ctx))
	}
	if err == nil {
		_, err = api.ListTools.Call(ctx, d.Client, api.None{}) // which waits for the servers
	}
	var running api.Daemon
	if err == nil {
		running, err = d.Describe(ctx)
	}
	if err != nil {
		return told("daemon", Broken, err.Error(), "see `perch logs daemon`")
	}
	checks := fine("daemon", "it runs, with the dashboard at %s", running.DashboardURL)
	if started {
		checks = fine("daemon", "it was not running, and starts")
	}
	if running.Model.Error != "" {
		status := Warning
		if running.Model.URLs.OpenAI == "" {
			status = Broken
		}
		checks = append(checks, fault("engine", status, "it has failed: "+running.Model.Error, "see `perch logs`, and run `perch start`")...)
	}
	return slices.Concat(checks, servers(running.Servers), d.brains(ctx))
}

func (d *doctor) endIfIdle(ctx context.Context) {
	if running, err := d.Describe(ctx); err == nil && !running.Busy {
		_, _ = d.Down(ctx) // one that stays does no harm
	}
}

func servers(statuses []host.ServerStatus) (checks []Check) {
	for _, server := range statuses {
		var found []Check
		logs := fmt.Sprintf("see `perch servers logs %s`", server.Name)
		switch server.State {
		case host.Ready:
			found = fine("servers", "%d tools", server.Tools)
		case host.Disabled:
			found = fine("servers", "disabled")
		case host.NeedsLogin:
			found = fault("servers", Broken, "it needs a login", fmt.Sprintf("run `perch servers login %s`", server.Name))
		case host.Starting:
			found = fault("servers", Warning, "it is still starting", logs)
		default:
			found = told("servers", Broken, server.Error, logs+", and its entry in config.yaml")
		}
		checks = append(checks, about(server.Name, found)...)
	}
	if checks == nil {
		return fine("servers", "none is configured")
	}
	return checks
}

// brains checks those that have a role, and the fallbacks, whose faults are only warnings.
func (d *doctor) brains(ctx context.Context) (checks []Check) {
	overview, err := api.Brains.Call(ctx, d.Client, api.None{})
	if err != nil {
		return told("brains", Broken, err.Error(), "see `perch logs daemon`")
	}
	seen := map[string]bool{config.LocalBackend: true}
	check := func(brain routing.Choice, ifFaulty Status) {
		if !seen[brain.Target] {
			seen[brain.Target] = true
			checks = append(checks, about(brain.Target, d.brain(ctx, brain, ifFaulty))...)
		}
	}
	for _, route := range overview.Routes {
		check(route.Choice, Broken)
	}
	for _, fallback := range overview.Fallbacks {
		check(fallback, Warning)
	}
	if checks == nil {
		return fine("brains", "only the local model is named")
	}
	return checks
}

func (d *doctor) brain(ctx context.Context, brain routing.Choice, ifFaulty Status) []Check {
	const mend = "mend its backend under llm.backends in config.yaml"
	backend, _, _ := strings.Cut(brain.Target, ":")
	switch isProgram := len(d.cfg.LLM.AllBackends()[backend].Command) > 0; {
	case brain.Problem != "" && isProgram:
		return told("brains", ifFaulty, brain.Problem, "install that program, or "+mend)
	case brain.Problem != "":
		return told("brains", ifFaulty, brain.Problem, mend)
	case isProgram:
		return fine("brains", "its program is there")
	}
	listing, err := api.ListModels.Call(ctx, d.Client, backend)
	tryIt := fmt.Sprintf("`perch chat --brain %s hello` shows whether it works", brain.Target)
	switch {
	case err != nil:
		return told("brains", ifFaulty, err.Error(), mend)
	case listing.Status == http.StatusNotFound || listing.Status == http.StatusMethodNotAllowed:
		return fault("brains", Warning, "its URL answers, but lists no models", "check the URL; "+tryIt)
	case listing.Refusal != "":
		return told("brains", ifFaulty, listing.Refusal, mend)
	case !slices.Contains(listing.Targets, brain.Target):
		return fault("brains", Warning, fmt.Sprintf("its backend lists %d models, but not this one", len(listing.Targets)), "check the name; "+tryIt)
	}
	return fine("brains", "its backend answers, and lists the model")
}
