package cli

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"perch/internal/local/setup"
	"perch/internal/plain"
)

func addModelFlags(cmd *cobra.Command, options *setup.Options, yes *bool) {
	cmd.Flags().BoolVarP(yes, "yes", "y", false, "download without asking")
	cmd.Flags().StringVar(&options.Model, "model", "", "a catalog id, owner/repo, owner/repo:QUANT or the path of a GGUF file")
	addDirFlag(cmd, &options.Dir)
}

func addDirFlag(cmd *cobra.Command, dir *string) {
	cmd.Flags().StringVar(dir, "dir", "", "the folder of models (default: that of the last install, or "+setup.DefaultDir+")")
}

func (a *app) setupCommand() *cobra.Command {
	var options setup.Options
	var yes, noStart bool
	var limit string
	var cmd *cobra.Command
	cmd = a.command("setup", "Install a model and its engine, and start it", cobra.NoArgs, func(ctx context.Context, _ []string) (err error) {
		if cmd.Flags().Changed("port") && options.Port == 0 {
			options.Port = -1
		}
		if options.BytesPerSecond, err = parseRate(limit); err == nil {
			err = options.Normalize()
		}
		if err != nil {
			return usageError{err}
		}
		if err := a.install(ctx, options, !noStart, yes); err != nil {
			return err
		}
		return a.reportModel(ctx)
	})
	addModelFlags(cmd, &options, &yes)
	flags := cmd.Flags()
	flags.StringVar(&options.ModelDir, "model-dir", "", "a folder that holds, or is to hold, this model's files")
	flags.StringVar(&options.Backend, "backend", "auto", "what to compute on: "+strings.Join(setup.Backends, ", "))
	flags.StringVar(&options.Engine, "engine", "auto", "auto, llama.cpp or ollama")
	flags.StringVar(&options.Host, "host", "", "the address of the model's APIs; beyond loopback they need a key (default 127.0.0.1)")
	flags.IntVar(&options.Port, "port", 0, "their port (default 8000, or the next free one)")
	flags.BoolVar(&noStart, "no-start", false, "install only")
	flags.StringVar(&limit, "limit-rate", "", "the most bytes a second to download, such as 500K or 10M")
	flags.BoolVar(&options.Force, "force", false, "install a model that is too large for this machine's memory, as for start --rpc")
	flags.BoolVar(&options.Delegated, "delegated", false, "run for an assistant")
	cmd.Flag("delegated").Hidden = true
	return a.reporting(cmd)
}

func parseRate(text string) (int64, error) {
	if text == "" {
		return 0, nil
	}
	rate, err := humanize.ParseBytes(strings.TrimSuffix(text, "/s"))
	if err != nil || rate > math.MaxInt64 {
		return 0, fmt.Errorf("--limit-rate %q is not a rate; write bytes a second, such as 500K or 10M", text)
	}
	return int64(rate), nil
}

// installUI implements [setup.UI].
type installUI struct {
	*console
	yes bool
	// shownAt paces the lines that stand in for the bar where there is no terminal.
	shownAt time.Time
	shown   int64
}

func (u *installUI) Say(line string) { u.warn("%s", line) }

func (u *installUI) Confirm(ctx context.Context, question string) (bool, error) {
	switch {
	case u.yes:
		return true, nil
	case !u.interactive:
		return false, usagef("there is no terminal to ask %q; pass --yes to agree", question)
	default:
		return u.confirm(ctx, question, true)
	}
}

func (u *installUI) Show(progress setup.Progress) {
	if u.redraws {
		u.drawBar(func(width int) string { return progressBar(progress, width) })
		return
	}
	if u.shownAt.IsZero() {
		u.shownAt = time.Now()
	}
	if progress.Done > u.shown && (time.Since(u.shownAt) > 5*time.Second || progress.Done == progress.Total) {
		u.shownAt, u.shown = time.Now(), progress.Done
		u.warn("%s", progressText(progress))
	}
}

func progressText(p setup.Progress) string {
	text := fmt.Sprintf("%3d%%  %s of %s", 100*p.Done/max(p.Total, 1), humanize.Bytes(uint64(p.Done)), humanize.Bytes(uint64(p.Total)))
	if p.Rate > 0 {
		text += fmt.Sprintf("  %s/s", humanize.Bytes(uint64(p.Rate)))
	}
	if left := (p.Total - p.Done) / max(p.Rate, 1); p.Rate > 0 && p.Done < p.Total && left < 100*3600 {
		text += fmt.Sprintf("  %v left", time.Duration(left+1)*time.Second)
	}
	return text
}

func progressBar(p setup.Progress, width int) string {
	const textRoom = 52
	cells := min(width-textRoom, 30)
	if cells < 5 {
		return plain.Excerpt(progressText(p), max(width, 2))
	}
	filled := int(int64(cells) * p.Done / max(p.Total, 1))
	return strings.Repeat("█", filled) + strings.Repeat("░", cells-filled) + " " + progressText(p)
}
