package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"perch/internal/agent"
	"perch/internal/api"
	"perch/internal/config"
	"perch/internal/home"
)

// maxPipedInput is far more than any context holds.
const maxPipedInput = 16 << 20

// pipePatience is how long a given prompt waits for piped input to begin. A
// program that runs perch often leaves stdin open, with nothing to say.
const pipePatience = 2 * time.Second

func (a *app) chatCommand() *cobra.Command {
	var request agent.Request
	var yes bool
	var files []string
	cmd := a.bareCommand("chat [PROMPT]", "Talk to the model; with a prompt or piped input, for one turn", cobra.ArbitraryArgs,
		func(ctx context.Context, args []string) error {
			switch {
			case yes:
				request.Consent = agent.ApproveAll
			case a.interactive:
				request.Consent = agent.AskPerson
			}
			request.Attended = a.interactive
			for _, file := range files {
				attachment, err := readAttachment(file)
				if err != nil {
					return err
				}
				request.Attachments = append(request.Attachments, attachment)
			}
			return a.chat(ctx, request, strings.Join(args, " "))
		})
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "approve every tool call that the servers' policies allow")
	cmd.Flags().StringVar(&request.Brain, "brain", "", "answer with BACKEND:MODEL (default: the route of chat in config.yaml)")
	cmd.Flags().BoolVarP(&request.Continue, "continue", "c", false, "go on with the latest chat")
	cmd.Flags().StringArrayVarP(&files, "attach", "a", nil, "send an image or a text `FILE` with the first message; may be repeated")
	return a.reporting(cmd)
}

func readAttachment(path string) (agent.Attachment, error) {
	attachment := agent.Attachment{Name: filepath.Base(path)}
	file, err := os.Open(home.Expand(path))
	if err == nil {
		defer file.Close()
		attachment.Data, err = io.ReadAll(io.LimitReader(file, agent.MaxAttachment+1)) // the agent names the limit
	}
	if err != nil {
		return attachment, fmt.Errorf("cannot attach a file: %w", err)
	}
	return attachment, nil
}

func (a *app) chat(ctx context.Context, request agent.Request, prompt string) (err error) {
	converses := prompt == "" && a.interactive && !a.json
	if !converses {
		if request.Prompt, err = a.withPipedInput(ctx, prompt); err != nil {
			return err
		}
	}
	cfg, err := a.settings()
	if err != nil {
		return err
	}
	route, err := routeFor(cfg.LLM, config.ChatRole, request.Brain)
	if err != nil {
		return err
	}
	if _, err := a.EnsureDaemon(ctx); err != nil {
		return err
	}
	if converses {
		return a.converse(ctx, request, route)
	}
	result, err := a.interruptibleTurn(ctx, request)
	if a.json {
		err = cmp.Or(err, a.printJSON(result))
	}
	return err
}

// routeFor resolves the brain that was asked for, or else the role's. A faulty route of a role is left to the fallbacks, if there are any.
func routeFor(llm config.LLM, role, asked string) (config.Route, error) {
	route, err := llm.ChatRoute(cmp.Or(asked, llm.Target(role)))
	if asked == "" && len(llm.Fallbacks) > 0 {
		return route, nil
	}
	return route, err
}

// withPipedInput adds to prompt what stdin holds, unless that is a terminal.
func (a *app) withPipedInput(ctx context.Context, prompt string) (string, error) {
	var piped []byte
	if !isTerminal(os.Stdin) {
		beginning, cancel := context.WithCancel(ctx)
		defer cancel()
		if prompt != "" {
			defer time.AfterFunc(pipePatience, cancel).Stop()
		}
		if _, err := a.keyboard.until(beginning).Read(nil); errors.Is(err, context.Canceled) {
			a.warn("Nothing came on stdin within %v, so it is left out.", pipePatience)
		} else if err == nil {
			if piped, err = io.ReadAll(io.LimitReader(a.keyboard.until(ctx), maxPipedInput+1)); err != nil {
				return "", err
			}
		}
	}
	if len(piped) > maxPipedInput {
		return "", errors.New("the piped input is past the limit of 16 MiB; send a part of it")
	}
	prompt = strings.TrimSpace(prompt + "\n\n" + string(piped))
	if prompt == "" {
		return "", usagef("there is no prompt; give one as an argument, or on stdin")
	}
	return prompt, nil
}

var errStopped = errors.New("the answer was stopped")

// stopPatience bounds the wait until a stopped turn is saved.
const stopPatience = 3 * time.Second

// interruptibleTurn runs a turn that Ctrl-C stops.
func (a *app) interruptibleTurn(ctx context.Context, request agent.Request) (turnResult, error) {
	ctx, stop := signal.NotifyContext(ctx, os.Interrupt)
	defer stop()
	result, err := a.runTurn(ctx, request)
	if err != nil && ctx.Err() != nil {
		soon, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopPatience)
		defer cancel()
		_, _ = api.StopTurn.Call(soon, a.Client, result.ChatID) // it stops anyway, now that its client has left
		err = errStopped
	}
	return result, err
}
