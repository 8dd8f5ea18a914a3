package cli

import (
	"context"

	"perch/internal/config"
	"perch/internal/local/setup"
)

// install installs the chat model. The user's consent also covers the embedding
// model, which is fetched only once there are many tools to search. An
// assistant's install gets just what it asked for.
func (a *app) install(ctx context.Context, options setup.Options, start, yes bool) error {
	ui := &jointConsent{installUI: installUI{console: a.console, yes: yes}, agreed: yes}
	if cfg, err := config.Load(a.Home); err == nil && cfg.Search.IsLocal() && !options.Delegated {
		model, _ := setup.LoadEmbedding(a.Home)
		ui.wanted = !model.Agreed
	}
	if err := a.Install(ctx, options, start, ui); err != nil || !ui.wanted || !ui.agreed {
		return err
	}
	return setup.AgreeToEmbedding(a.Home)
}

// jointConsent makes the question about a download cover the embedding model too.
type jointConsent struct {
	installUI
	wanted, agreed bool
}

func (u *jointConsent) Confirm(ctx context.Context, question string) (_ bool, err error) {
	if u.wanted && !u.agreed && u.interactive {
		u.warn("Should you later host many tools, perch also fetches a small model that searches them (%s).", setup.EmbeddingSize)
	}
	u.agreed, err = u.installUI.Confirm(ctx, question)
	return u.agreed, err
}
