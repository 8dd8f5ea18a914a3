package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"perch/internal/api"
	"perch/internal/local/install"
	"perch/internal/plain"
)

func (a *app) toolsSearchCommand() *cobra.Command {
	var limit int
	cmd := a.command("search QUERY", "Find the tools for a task, ranked as a brain gets them", cobra.MinimumNArgs(1), func(ctx context.Context, args []string) error {
		query := api.Query{Text: strings.TrimSpace(strings.Join(args, " ")), Limit: limit}
		switch {
		case query.Text == "":
			return usagef(`the query is empty; say what the tool is to do, such as "read a file"`)
		case limit < 1:
			return usagef("--limit must be at least 1")
		}
		if err := a.connect(ctx); err != nil {
			return err
		}
		found, err := a.search(ctx, query)
		if err != nil {
			return err
		}
		if found.Total == 0 {
			a.warn("There are no tools; see `perch servers list`.")
		} else if found.Note != "" {
			a.warn("%s", plain.Line(found.Note))
		}
		return a.report(found.Tools, func() {
			if len(found.Tools) == 0 && found.Total > 0 {
				a.warn("No tool matches; try other words, or see `perch tools list`.")
			}
			a.printTools(found.Tools)
		})
	})
	cmd.Flags().IntVar(&limit, "limit", 10, "the most tools to show")
	return a.reporting(cmd)
}

func (a *app) toolsIndexCommand() *cobra.Command {
	var yes bool
	cmd := a.command("index", "Get the embedding model if need be, and index the tools with it", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		cfg, err := a.settings()
		if err != nil {
			return err
		}
		if err := a.Home.Create(); err != nil {
			return err
		}
		if cfg.Search.IsLocal() {
			if err := install.InstallEmbedding(ctx, a.Home, &installUI{console: a.console, yes: yes}); err != nil {
				return err
			}
		}
		if _, err := a.EnsureDaemon(ctx); err != nil {
			return err
		}
		found, err := a.search(ctx, api.Query{})
		if err != nil {
			return err
		}
		if found.Note != "" {
			return errors.New(found.Note)
		}
		return a.report(map[string]int{"tools": found.Total}, func() { a.print("Search goes by words and by meaning, over %d tools.", found.Total) })
	})
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "download without asking")
	return a.reporting(cmd)
}

// search shows the index's progress while the daemon waits for it.
func (a *app) search(ctx context.Context, query api.Query) (found api.Searching, err error) {
	defer a.clearBar()
	var shownAt time.Time
	err = api.SearchTools.Call(ctx, a.Client, query, func(news api.Searching) bool {
		line := fmt.Sprintf("Indexing the tools: %d of %d…", news.Indexed, news.Total)
		if news.Fetching {
			line = fmt.Sprintf("Downloading the embedding model (%s)…", install.EmbeddingSize)
		}
		found = news
		switch {
		case news.Over:
		case a.redraws:
			a.drawBar(func(width int) string { return plain.Excerpt(line, max(width, 2)) })
		case time.Since(shownAt) > 5*time.Second:
			shownAt = time.Now()
			a.warn("%s", line)
		}
		return news.Over
	})
	return found, err
}
