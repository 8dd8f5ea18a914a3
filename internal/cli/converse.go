package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"golang.org/x/term"

	"perch/internal/agent"
)

const conversationHelp = "Ctrl-C stops an answer, Ctrl-D leaves, and /new starts afresh.\n"

func (a *app) converse(ctx context.Context, request agent.Request) error {
	editor := lineEditor{keys: a.keyboard.until(ctx)}
	for {
		line, err := editor.readMessage()
		switch line = strings.TrimSpace(line); {
		case errors.Is(err, io.EOF) || line == "/exit" || line == "/quit":
			return nil
		case errors.Is(err, errLineDropped), strings.LastIndex(line, "/") == 0 && !strings.Contains(line, " ") && line != "/new":
			a.aside(conversationHelp)
		case err != nil:
			return err
		case line == "/new":
			request.ChatID, request.Continue = "", false
		case line != "":
			request.Prompt = line
			result, err := a.interruptibleTurn(ctx, request)
			if err != nil {
				a.warn("perch: %v", err)
			}
			request.ChatID, request.Continue = cmp.Or(result.ChatID, request.ChatID), false
			request.Attachments = nil
			a.warn("")
		}
	}
}

// lineEditor reads messages with editing and history.
type lineEditor struct {
	keys     io.Reader
	terminal *term.Terminal
}

var errLineDropped = errors.New("the line was dropped with Ctrl-C")

// Read takes out Ctrl-C, which to the terminal package means the same as Ctrl-D.
// It gives a byte at a time, so that what is typed ahead stays with the keyboard.
func (e *lineEditor) Read(p []byte) (int, error) {
	const ctrlC = 3
	n, err := e.keys.Read(p[:1])
	if n == 1 && p[0] == ctrlC {
		return 0, errLineDropped
	}
	return n, err
}

func (e *lineEditor) Write(p []byte) (int, error) { return os.Stderr.Write(p) }

// readMessage makes one message of pasted lines.
func (e *lineEditor) readMessage() (message string, err error) {
	fd := int(os.Stdin.Fd())
	cooked, err := term.MakeRaw(fd)
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, term.Restore(fd, cooked)) }()
	earlier := e.terminal
	if e.terminal = term.NewTerminal(e, "> "); earlier != nil {
		e.terminal.History = earlier.History
	}
	if width, height, err := term.GetSize(fd); err == nil && width > 0 {
		_ = e.terminal.SetSize(width, height)
	}
	e.terminal.SetBracketedPasteMode(true)
	defer e.terminal.SetBracketedPasteMode(false)
	for {
		line, err := e.terminal.ReadLine()
		if message += line + "\n"; !errors.Is(err, term.ErrPasteIndicator) {
			if err != nil {
				_, _ = io.WriteString(e, "\r\n")
			}
			return message, err
		}
	}
}
