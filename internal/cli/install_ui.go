package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"perch/internal/local/install"
	"perch/internal/plain"
)

// progressInterval is the time between the lines that stand in for a progress bar where there is no terminal.
const progressInterval = 5 * time.Second

// installUI implements [install.UI] on a console.
type installUI struct {
	console *console
	yes     bool
	// coversEmbedding says that consent to a download is also consent to the embedding model's.
	coversEmbedding, agreed bool

	shownAt time.Time
	shown   int64
}

func (u *installUI) Say(line string) { u.console.warn("%s", line) }

func (u *installUI) Confirm(ctx context.Context, question string) (_ bool, err error) {
	switch {
	case u.yes:
		return true, nil
	case !u.console.interactive:
		return false, usagef("there is no terminal to ask %q; pass --yes to agree", question)
	case u.coversEmbedding && !u.agreed:
		u.console.warn("Should you later host many tools, perch also fetches a small model that searches them (%s).", install.EmbeddingSize)
	}
	u.agreed, err = u.console.confirm(ctx, question, true)
	return u.agreed, err
}

func (u *installUI) Show(progress install.Progress) {
	if u.console.redraws {
		u.console.drawBar(func(width int) string { return progressBar(progress, width) })
		return
	}
	if u.shownAt.IsZero() {
		u.shownAt = time.Now()
	}
	if progress.Done > u.shown && (time.Since(u.shownAt) > progressInterval || progress.Done == progress.Total) {
		u.shownAt, u.shown = time.Now(), progress.Done
		u.console.warn("%s", progressText(progress))
	}
}

func progressText(p install.Progress) string {
	text := fmt.Sprintf("%3d%%  %s of %s", 100*p.Done/max(p.Total, 1), humanize.Bytes(uint64(p.Done)), humanize.Bytes(uint64(p.Total)))
	if p.Rate > 0 {
		text += fmt.Sprintf("  %s/s", humanize.Bytes(uint64(p.Rate)))
	}
	if left := (p.Total - p.Done) / max(p.Rate, 1); p.Rate > 0 && p.Done < p.Total && left < 100*3600 {
		text += fmt.Sprintf("  %v left", time.Duration(left+1)*time.Second)
	}
	return text
}

func progressBar(p install.Progress, width int) string {
	const textRoom = 52
	cells := min(width-textRoom, 30)
	if cells < 5 {
		return plain.Excerpt(progressText(p), max(width, 2))
	}
	filled := int(int64(cells) * min(p.Done, p.Total) / max(p.Total, 1))
	return strings.Repeat("█", filled) + strings.Repeat("░", cells-filled) + " " + progressText(p)
}
