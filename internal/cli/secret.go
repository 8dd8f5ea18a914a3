package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// askSecret reads a line of stdin, which a terminal does not show.
func (a *app) askSecret(ctx context.Context, what string) (value string, err error) {
	if a.interactive {
		value, err = a.readUnseen(ctx, fmt.Sprintf("The value of %s (not shown): ", what))
	} else if value, err = a.keyboard.line(ctx); errors.Is(err, io.EOF) {
		err = nil
	}
	value = strings.TrimSpace(value)
	if value == "" && err == nil {
		err = usagef("%s has no value; give one, or pass it as a line of stdin", what)
	}
	return value, err
}

func (a *app) readUnseen(ctx context.Context, prompt string) (string, error) {
	fd := int(os.Stdin.Fd())
	cooked, err := term.MakeRaw(fd)
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(fd, cooked) }()
	value, err := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{a.keyboard.until(ctx), os.Stderr}, "").ReadPassword(prompt)
	if errors.Is(err, io.EOF) { // Ctrl-C or Ctrl-D
		_, _ = io.WriteString(os.Stderr, "\r\n")
		err = context.Canceled
	}
	return value, err
}
