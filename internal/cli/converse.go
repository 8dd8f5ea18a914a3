package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"perch/internal/agent"
	"perch/internal/agent/history"
	"perch/internal/api"
	"perch/internal/config"
	"perch/internal/plain"
	"perch/internal/terminal"
)

const conversationHelp = "Ctrl-C stops an answer, Ctrl-D leaves, and /help has more.\n"

// conversation is `perch chat` without a prompt.
type conversation struct {
	*app
	// request is the next turn's, but for its prompt.
	request agent.Request
	editor  terminal.Editor
}

func (a *app) converse(ctx context.Context, request agent.Request, route config.Route) (err error) {
	c := &conversation{app: a, request: request, editor: terminal.Editor{Screen: terminal.NewScreen(os.Stderr)}}
	for _, command := range slashCommands() {
		c.editor.Completions = append(c.editor.Completions, command.name)
	}
	if c.editor.History, err = api.RecentPrompts.Call(ctx, a.Client, api.None{}); err != nil {
		return err
	}
	if route.IsLocal() {
		// It loads while the person types. If it cannot, the first turn says why.
		_, _ = api.StartModel.Call(ctx, a.Client, api.Start{})
	}
	if request.Continue {
		if err := c.open(ctx, ""); err != nil {
			return err
		}
	}
	a.aside("Chatting with " + cmp.Or(route.String(), "a fallback") + ". " + conversationHelp)
	for ctx.Err() == nil {
		message, err := c.readMessage(ctx)
		switch {
		case errors.Is(err, terminal.ErrDropped):
			a.aside(conversationHelp)
			continue
		case err == nil:
			err = c.take(ctx, strings.TrimSpace(message))
		case !errors.Is(err, io.EOF):
			return err
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			a.warn("perch: %v\n", err)
		}
	}
	return ctx.Err()
}

func (c *conversation) readMessage(ctx context.Context) (message string, err error) {
	if !c.redraws {
		return c.ask(ctx, ">")
	}
	fd := int(os.Stdin.Fd())
	cooked, err := term.MakeRaw(fd)
	if err != nil {
		return "", err
	}
	defer func() { err = cmp.Or(err, term.Restore(fd, cooked)) }()
	return c.editor.Read(c.keyboard.until(ctx))
}

// take sends a message, or runs the command that it is.
func (c *conversation) take(ctx context.Context, message string) error {
	if message == "" {
		return nil
	}
	if _, err := c.EnsureDaemon(ctx); err != nil { // which may have ended while the person was away
		return err
	}
	if isCommand, err := c.runSlashCommand(ctx, message); isCommand {
		return err
	}
	request := c.request
	request.Prompt, c.request.Attachments = message, nil
	return c.turn(ctx, request)
}

func (c *conversation) turn(ctx context.Context, request agent.Request) error {
	result, err := c.interruptibleTurn(ctx, request)
	c.request.ChatID = cmp.Or(result.ChatID, request.ChatID)
	if err == nil {
		c.aside(costOf(result.Usage) + "\n\n")
	}
	return err
}

func costOf(usage *history.Usage) string {
	if usage == nil {
		return ""
	}
	size := fmt.Sprintf("%d tokens", usage.PromptTokens+usage.AnswerTokens)
	if usage.Context > 0 {
		size = fmt.Sprintf("%.0f%% of the context", 100*usage.Fullness())
	}
	return fmt.Sprintf("%s · %.0f tok/s · %s", plain.Line(usage.Brain), usage.TokensPerSecond, size)
}

// open goes on with a chat, or with the latest, and shows its last turns.
func (c *conversation) open(ctx context.Context, chatID string) error {
	opened, err := api.OpenChat.Call(ctx, c.Client, chatID)
	if err != nil {
		return err
	}
	c.request.ChatID, c.request.Continue = opened.Chat.ID, false
	heading := "Going on with “" + plain.Line(opened.Chat.Title) + "”"
	if opened.HasEarlier {
		heading += ", whose last turns are"
	}
	c.aside(heading + ":\n\n")
	view := c.newTurnView()
	for i, event := range opened.Past {
		switch event.Type {
		case agent.Prompted:
			view.Pause()
			if i > 0 {
				c.warn("")
			}
			c.warn("> %s", plain.Excerpt(event.Text, 500))
		case agent.Reasoned:
		default:
			if err := view.show(ctx, event); err != nil {
				view.Remark(plain.Line(err.Error()))
			}
		}
	}
	view.Pause()
	c.warn("")
	return nil
}
