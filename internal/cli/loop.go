package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"perch/internal/agent"
	"perch/internal/config"
	"perch/internal/plain"
)

type loopOptions struct {
	every   time.Duration
	times   int
	request agent.Request
}

func (a *app) loopCommand() *cobra.Command {
	var options loopOptions
	var every string
	var yes bool
	cmd := a.command("loop --every DURATION PROMPT", "Send the same prompt again and again, unattended", cobra.ArbitraryArgs,
		func(ctx context.Context, args []string) (err error) {
			if options.every, err = config.ParseDuration(every); err != nil || options.every <= 0 {
				return usagef("--every needs a duration above zero, such as 90s, 30m or 24h")
			}
			if options.times < 0 {
				return usagef("--times is below zero; give the number of runs, or leave it out")
			}
			if err := config.CheckAllow(options.request.Allow); err != nil {
				return usageError{err}
			}
			if yes {
				options.request.Consent = agent.ApproveAll
			}
			if options.request.Prompt, err = a.withPipedInput(ctx, strings.Join(args, " ")); err != nil {
				return err
			}
			return a.loop(ctx, options)
		})
	cmd.Flags().StringVar(&every, "every", "", "the `DURATION` from one run's start to the next, such as 30m; a longer run delays the next")
	cmd.Flags().IntVar(&options.times, "times", 0, "end after `N` runs (default: go on until Ctrl-C)")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "approve every tool call that the servers' policies allow")
	cmd.Flags().StringArrayVar(&options.request.Allow, "allow", nil, "approve the calls of tools that match `PATTERN`, such as 'mcp__tracker__*'; may be repeated")
	cmd.Flags().StringVar(&options.request.Brain, "brain", "", "answer with BACKEND:MODEL (default: the route of loop in config.yaml)")
	return a.reporting(cmd)
}

// loop outlives a failed run, and fails only if its last one did.
func (a *app) loop(ctx context.Context, options loopOptions) error {
	cfg, err := a.settings()
	if err != nil {
		return err
	}
	if _, err := routeFor(cfg.LLM, config.LoopRole, options.request.Brain); err != nil {
		return err
	}
	options.request.Loop = "perch loop: " + plain.Excerpt(options.request.Prompt, 60)
	for run := 1; ; run++ {
		began := time.Now()
		err := a.loopOnce(ctx, run, options.request)
		if run == options.times {
			if err != nil && ctx.Err() == nil {
				return errReported
			}
			return nil
		}
		select {
		case <-time.After(time.Until(began.Add(options.every))):
		case <-ctx.Done():
		}
		if ctx.Err() != nil { // how a loop is meant to end
			return nil
		}
	}
}

func (a *app) loopOnce(ctx context.Context, run int, request agent.Request) error {
	a.aside(fmt.Sprintf("Run %d, %s\n", run, time.Now().Format(time.DateTime)))
	result := a.newTurnView().result
	_, err := a.EnsureDaemon(ctx)
	if err == nil {
		result, err = a.runTurn(ctx, request)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		result.Error = err.Error()
		a.warn("perch: run %d failed: %s", run, plain.Line(result.Error))
	}
	if a.json { // a line for each run
		err = cmp.Or(err, json.NewEncoder(os.Stdout).Encode(result))
	}
	return err
}
