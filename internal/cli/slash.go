package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"

	"perch/internal/agent/routing"
	"perch/internal/api"
	"perch/internal/home"
	"perch/internal/plain"
)

// slashCommand is a message to perch itself. [io.EOF] from run ends the conversation.
type slashCommand struct {
	name, argument, does string
	run                  func(c *conversation, ctx context.Context, argument string) error
}

func slashCommands() []slashCommand {
	leave := func(*conversation, context.Context, string) error { return io.EOF }
	return []slashCommand{
		{"/new", "", "Begins a new chat", (*conversation).begin},
		{"/retry", "", "Answers the last message again", (*conversation).retry},
		{"/brain", "[BACKEND:MODEL]", "Shows the brains, or answers with another", (*conversation).switchBrain},
		{"/attach", "FILE", "Sends an image or a text file with the next message", (*conversation).attach},
		{"/chats", "[NUMBER]", "Lists the latest chats, or goes on with one", (*conversation).chats},
		{"/export", "FILE", "Writes this chat to a new file, as Markdown", (*conversation).export},
		{"/servers", "", "Shows the MCP servers", func(c *conversation, ctx context.Context, _ string) error { return c.listServers(ctx, nil) }},
		{"/help", "", "Shows this", (*conversation).help},
		{"/exit", "", "Leaves, as Ctrl-D does", leave},
		{"/quit", "", "", leave},
	}
}

// runSlashCommand leaves alone a message that only begins with a path.
func (c *conversation) runSlashCommand(ctx context.Context, message string) (isCommand bool, err error) {
	name, argument, _ := strings.Cut(message, " ")
	commands := slashCommands()
	i := slices.IndexFunc(commands, func(command slashCommand) bool { return strings.EqualFold(command.name, name) })
	argument = strings.TrimSpace(argument)
	switch {
	case i < 0:
		return strings.LastIndex(message, "/") == 0 && argument == "", fmt.Errorf("there is no command %s; /help lists them", name)
	case argument != "" && commands[i].argument == "", argument == "" && commands[i].argument == "FILE":
		return true, fmt.Errorf("write it as %s", strings.TrimSpace(name+" "+commands[i].argument))
	}
	return true, commands[i].run(c, ctx, argument)
}

func (c *conversation) help(context.Context, string) error {
	var rows [][]string
	for _, command := range slashCommands() {
		rows = append(rows, []string{command.name + " " + command.argument, command.does})
	}
	c.table(append(rows,
		[]string{`Alt-Enter, or \ and Enter`, "Begins a new line, as the line ends of a paste do"},
		[]string{"Up, Down, Ctrl-R", "Recall earlier messages; Ctrl-R those that hold what you typed"},
	)...)
	return nil
}

func (c *conversation) begin(context.Context, string) error {
	c.request.ChatID = ""
	c.aside("This is a new chat.\n")
	return nil
}

var errNoMessage = errors.New("this chat has no message yet")

func (c *conversation) retry(ctx context.Context, _ string) error {
	request := c.request
	request.Retry = true
	if request.ChatID == "" {
		return errNoMessage
	}
	return c.turn(ctx, request)
}

func (c *conversation) switchBrain(ctx context.Context, target string) error {
	if target == "" {
		return c.listBrains(ctx)
	}
	cfg, err := c.settings()
	if err != nil {
		return err
	}
	route, err := cfg.LLM.ChatRoute(target)
	if err == nil {
		c.request.Brain = route.String()
		c.aside("Chatting with " + route.String() + ".\n")
	}
	return err
}

// listBrains marks the one that answers.
func (c *conversation) listBrains(ctx context.Context) error {
	view, err := api.Brains.Call(ctx, c.Client, api.None{})
	if err != nil {
		return err
	}
	current := cmp.Or(c.request.Brain, view.Routes[0].Target)
	isCurrent := func(choice routing.Choice) bool { return choice.Target == current }
	if c.request.Brain != "" && !slices.ContainsFunc(view.Choices, isCurrent) {
		view.Choices = append(view.Choices, routing.Choice{Target: current})
	}
	for _, choice := range view.Choices {
		mark := " "
		if isCurrent(choice) {
			mark = "*"
		}
		c.print("%s %s  %s", mark, plain.Line(choice.Target), plain.Excerpt(choice.Problem, 60))
	}
	return nil
}

// typedPath takes a path in quotes too, as a terminal writes a file that is dropped on it.
func typedPath(typed string) string { return home.Expand(strings.Trim(typed, `'"`)) }

func (c *conversation) attach(_ context.Context, path string) error {
	attachment, err := readAttachment(typedPath(path))
	if err == nil {
		c.request.Attachments = append(c.request.Attachments, attachment)
		c.aside(attachment.Name + " goes with the next message.\n")
	}
	return err
}

func (c *conversation) chats(ctx context.Context, choice string) error {
	chats, err := api.RecentChats.Call(ctx, c.Client, api.None{})
	switch number, _ := strconv.Atoi(choice); {
	case err != nil:
		return err
	case len(chats) == 0:
		return errors.New("there is no chat yet")
	case number >= 1 && number <= len(chats):
		return c.open(ctx, chats[number-1].ID)
	case choice != "":
		return fmt.Errorf("give a number from 1 to %d, as /chats lists them", len(chats))
	}
	var rows [][]string
	for i, chat := range chats {
		rows = append(rows, []string{strconv.Itoa(i + 1), chat.Title, humanize.Time(chat.UpdatedAt)})
	}
	c.table(rows...)
	return nil
}

func (c *conversation) export(ctx context.Context, path string) error {
	if c.request.ChatID == "" {
		return errNoMessage
	}
	markdown, err := api.ExportChat.Call(ctx, c.Client, c.request.ChatID)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(typedPath(path), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err == nil {
		_, err = file.WriteString(markdown)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return fmt.Errorf("cannot export the chat: %w; name a new file", err)
	}
	c.aside("The chat is in " + file.Name() + ".\n")
	return nil
}
