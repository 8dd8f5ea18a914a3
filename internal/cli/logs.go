package cli

import (
	"cmp"
	"context"
	"io"
	"os"

	"github.com/spf13/cobra"

	"perch/internal/control"
	"perch/internal/logfile"
	"perch/internal/plain"
)

func (a *app) logsCommand() *cobra.Command {
	cmd := a.logCommand("logs [server|install|build|daemon|embedding]", "Show the end of a log; by default the engine's",
		cobra.MatchAll(cobra.MaximumNArgs(1), cobra.OnlyValidArgs),
		func(args []string) (string, error) { return a.Home.Log(cmp.Or(append(args, "server")...)), nil })
	cmd.ValidArgs = []string{"server", "install", "build", "daemon", "embedding"}
	return cmd
}

// logCommand makes a command that shows the log which locate finds for its arguments.
func (a *app) logCommand(use, short string, args cobra.PositionalArgs, locate func(args []string) (string, error)) *cobra.Command {
	var lines int
	var follow bool
	cmd := a.command(use, short, args, func(ctx context.Context, args []string) error {
		if lines < 1 || lines > control.MaxLogLines {
			return usagef("-n must be from 1 to %d", control.MaxLogLines)
		}
		path, err := locate(args)
		if err != nil {
			return err
		}
		end := logfile.End(path) // first, so that nothing is lost while the rest is printed
		log, err := control.ReadLog(path, lines)
		if err != nil {
			return err
		}
		if len(log.Lines) == 0 && !follow && !a.json {
			a.warn("%s is empty so far.", path)
		}
		err = a.report(log, func() {
			for _, line := range log.Lines {
				a.print("%s", line)
			}
		})
		if err != nil || !follow {
			return err
		}
		return end.Follow(ctx, plainWriter{os.Stdout})
	})
	cmd.Flags().IntVarP(&lines, "lines", "n", control.DefaultLogLines, "how many lines")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing what is added")
	a.reporting(cmd).MarkFlagsMutuallyExclusive("follow", "json")
	return cmd
}

type plainWriter struct{ out io.Writer }

func (w plainWriter) Write(p []byte) (int, error) {
	_, err := io.WriteString(w.out, plain.Text(string(p)))
	return len(p), err
}
