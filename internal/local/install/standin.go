package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"perch/internal/local/catalog"
	"perch/internal/local/download"
	"perch/internal/local/hub"
)

// installRecommended installs the recommended model or, if the hub refuses that, the best other that it serves.
func (in *installer) installRecommended(ctx context.Context, fits []catalog.Fit) (*Record, error) {
	recommended := catalog.Recommend(fits)
	record, err := in.install(ctx, "Recommended", recommended, "")
	refusal, refused := errors.AsType[*hub.RefusedError](err)
	if !refused {
		return record, err
	}
	in.enter(Build, "%s cannot be had: %s. Looking for another model that fits…", recommended, refusal.Why)
	for _, id := range catalog.StandIns(fits) {
		served, err := in.library.serves(ctx, id)
		if err != nil {
			return nil, err
		}
		if !served {
			continue
		}
		if id == catalog.Starter {
			in.say("The starter model can take its place. It is a small model: enough to try perch, but often wrong, and clumsy with tools.")
		} else {
			in.say("%s can take its place. It is the best that fits of those that the hub serves.", id)
		}
		in.options.Model = "" // so that an interrupted install is resumed by this way, and does not end at the refusal
		return in.install(ctx, "Instead", id, recommended)
	}
	return nil, fmt.Errorf("no model of the catalog that fits can be had; %w", err)
}

// serves reports whether a model is on disk, or the hub would send it. It fails if the hub
// cannot say, as under a rate limit, since a worse model would then be taken for no good reason.
func (l *library) serves(ctx context.Context, id string) (bool, error) {
	c, err := l.find(id, "")
	if err == nil {
		err = l.resolve(ctx, &c)
	}
	if pending := c.dir.pending(); err == nil && len(pending) > 0 {
		// A gated repository may list its files, so the largest is asked for, without its hash.
		largest := slices.MaxFunc(pending, func(a, b hub.File) int { return cmp.Compare(a.Size, b.Size) })
		_, err = l.hub.Describe(ctx, c.model.Repo, hub.File{Path: largest.Path})
	}
	_, unreachable := errors.AsType[*download.UnreachableError](err)
	_, failing := errors.AsType[*download.StatusError](err)
	if unreachable || failing || ctx.Err() != nil {
		return false, cmp.Or(context.Cause(ctx), err)
	}
	return err == nil, nil
}
