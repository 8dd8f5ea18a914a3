package cli

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"perch/internal/config"
	"perch/internal/local/install"
)

func addModelFlags(cmd *cobra.Command, options *install.Options, yes *bool) {
	cmd.Flags().BoolVarP(yes, "yes", "y", false, "download without asking")
	cmd.Flags().StringVar(&options.Model, "model", "", "a catalog id, owner/repo, owner/repo:QUANT or the path of a GGUF file")
	addDirFlag(cmd, &options.Dir)
}

func addDirFlag(cmd *cobra.Command, dir *string) {
	cmd.Flags().StringVar(dir, "dir", "", "the folder of models (default: that of the last install, or "+install.DefaultDir+")")
}

func (a *app) setupCommand() *cobra.Command {
	var options install.Options
	var yes, noStart bool
	var limit string
	var cmd *cobra.Command
	cmd = a.command("setup", "Install a model and its engine, and start it", cobra.NoArgs, func(ctx context.Context, _ []string) (err error) {
		if cmd.Flags().Changed("port") && options.Port == 0 {
			options.Port = -1 // which is refused, where zero would mean the default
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
	flags.StringVar(&options.Backend, "backend", "auto", "what to compute on: "+strings.Join(install.Backends, ", "))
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

// install installs the chat model. The user's consent also covers the embedding
// model, which is fetched only once there are many tools to search. An
// assistant's install gets just what it asked for.
func (a *app) install(ctx context.Context, options install.Options, start, yes bool) error {
	ui := &jointConsent{installUI: installUI{console: a.console, yes: yes}, agreed: yes}
	if cfg, err := config.Load(a.Home); err == nil && cfg.Search.IsLocal() && !options.Delegated {
		model, _ := install.LoadEmbedding(a.Home)
		ui.wanted = !model.Agreed
	}
	if err := a.Install(ctx, options, start, ui); err != nil || !ui.wanted || !ui.agreed {
		return err
	}
	return install.AgreeToEmbedding(a.Home)
}
