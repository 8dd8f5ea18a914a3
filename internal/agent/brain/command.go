package brain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
	"unicode"
	"unicode/utf8"

	"perch/internal/home"
	"perch/internal/logfile"
	"perch/internal/plain"
	"perch/internal/proc"
)

// Program is a command that answers. No shell reads it.
type Program struct {
	// Name is the backend's, for errors.
	Name string
	// Template is the command and its arguments, in which {model} and {prompt}
	// are replaced. Without {prompt}, that goes to stdin.
	Template []string
	Model    string
	Env      proc.Env
	// Scratch is where each run has a folder, which is removed afterwards.
	Scratch string
	// Patience, if not zero, bounds a silence of the program.
	Patience time.Duration
	// Secrets are kept out of errors.
	Secrets []string
}

// Command is a program whose output is the answer. It takes no tools and no images.
type Command struct{ Program }

// maxOutput ends a program that prints without end.
const maxOutput = 16 << 20

// Respond implements [Brain].
func (b Command) Respond(ctx context.Context, request Request, emit func(Delta)) (Reply, error) {
	var text strings.Builder
	var held []byte // space that may turn out to end the answer, and part of a character
	prompt := strings.TrimSpace(request.System + "\n\n" + promptFor(request.Messages))
	err := b.inFolder(func(folder string) error {
		return b.run(ctx, folder, prompt, nil, func(output []byte) error {
			held = append(held, output...)
			ready := strings.TrimRightFunc(string(held), func(r rune) bool { return unicode.IsSpace(r) || r == utf8.RuneError })
			if held = held[len(ready):]; ready != "" {
				ready = strings.ToValidUTF8(ready, "\uFFFD")
				text.WriteString(ready)
				emit(Delta{Text: ready})
			}
			if text.Len()+len(held) > maxOutput {
				return fmt.Errorf("the brain %s printed more than %d MiB; check its command in config.yaml", b.Name, maxOutput>>20)
			}
			return nil
		})
	})
	if err == nil && text.Len() == 0 {
		err = fmt.Errorf("the brain %s sent no answer; check that its command prints one", b.Name)
	}
	return Reply{Message: Message{Role: Assistant, Text: text.String()}}, err
}

// promptFor is a conversation as one text, for a program that has no memory of it.
func promptFor(messages []Message) string {
	if len(messages) == 1 {
		return messages[0].Text
	}
	return "This is the conversation so far. Write the assistant's next reply, and nothing else.\n\n" + Transcript(messages)
}

// Transcript writes out a conversation.
func Transcript(messages []Message) string {
	var lines []string
	for _, message := range messages {
		if message.Text != "" {
			lines = append(lines, map[Role]string{User: "User: ", Assistant: "Assistant: ", ToolRole: "Result: "}[message.Role]+message.Text)
		}
		for _, call := range message.Calls {
			lines = append(lines, "Assistant called "+call.Name+" "+call.wireArguments())
		}
	}
	return strings.Join(lines, "\n\n")
}

// inFolder gives use a private folder for as long as it runs.
func (p Program) inFolder(use func(folder string) error) error {
	err := home.MakePrivate(p.Scratch)
	var folder string
	if err == nil {
		folder, err = os.MkdirTemp(p.Scratch, "")
	}
	if err != nil {
		return fmt.Errorf("cannot make a folder for the brain %s: %w", p.Name, err)
	}
	defer os.RemoveAll(folder)
	return use(folder)
}

// run runs the program in an empty folder within folder, with more arguments, and passes what it prints to receive.
func (p Program) run(ctx context.Context, folder, prompt string, more []string, receive func([]byte) error) error {
	cmd, err := p.command(prompt, more)
	if err != nil {
		return err
	}
	if cmd.Dir, err = os.MkdirTemp(folder, "work"); err != nil {
		return err
	}
	ctx, heard, stop := watchSilence(ctx, p.Name, p.Patience)
	defer stop()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	var complaints logfile.Recent
	cmd.Stderr = &complaints
	cmd.Stdout = writerFunc(func(output []byte) {
		if heard(); ctx.Err() == nil {
			if err := receive(output); err != nil {
				abort(err)
			}
		}
	})
	switch err := proc.Run(ctx, cmd); {
	case err == nil || ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, syscall.E2BIG):
		return ErrTooLong
	default:
		lines := complaints.Lines()
		said := redact(strings.Join(lines[max(0, len(lines)-5):], " "), p.Secrets)
		return fmt.Errorf("the brain %s failed (%w): %s", p.Name, err, cmp.Or(plain.Excerpt(said, 500), "check its command in config.yaml"))
	}
}

func (p Program) command(prompt string, more []string) (*exec.Cmd, error) {
	path, err := p.Env.LookPath(home.Expand(p.Template[0]))
	if err != nil {
		return nil, fmt.Errorf("the brain %s is absent: %w; install it, or write its full path in config.yaml", p.Name, err)
	}
	cmd := exec.Command(path)
	cmd.Env = p.Env.List()
	// In one pass, so that a placeholder within the prompt stays text.
	filler := strings.NewReplacer("{model}", p.Model, "{prompt}", strings.ReplaceAll(prompt, "\x00", ""))
	for _, argument := range p.Template[1:] {
		cmd.Args = append(cmd.Args, filler.Replace(home.Expand(argument)))
	}
	cmd.Args = append(cmd.Args, more...)
	if !slices.ContainsFunc(p.Template, func(argument string) bool { return strings.Contains(argument, "{prompt}") }) {
		cmd.Stdin = strings.NewReader(prompt)
	} else if isBatchFile(path) {
		return nil, fmt.Errorf("the brain %s is a batch file, whose arguments a shell reads; leave {prompt} out of its command, to send that on stdin", p.Name)
	}
	return cmd, nil
}

func isBatchFile(path string) bool {
	return slices.Contains([]string{".bat", ".cmd"}, strings.ToLower(filepath.Ext(path)))
}

type writerFunc func([]byte)

func (f writerFunc) Write(p []byte) (int, error) {
	f(p)
	return len(p), nil
}
