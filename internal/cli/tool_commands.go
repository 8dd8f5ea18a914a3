package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/time/rate"

	"perch/internal/api"
	"perch/internal/home"
	"perch/internal/host"
	"perch/internal/local/install"
	"perch/internal/plain"
)

const noTools = "There are no tools; see `perch servers list`."

// toolCommands are those under `perch tools`.
type toolCommands struct {
	console *console
	home    home.Home
	daemon  daemonClient
}

func (g toolCommands) newTools() *cobra.Command {
	return newParent("tools", "See and call the servers' tools",
		g.console.withJSON(newCommand("list", "List the tools of all servers", cobra.NoArgs, g.runList)),
		g.newSearch(),
		g.console.withJSON(newCommand("call NAME [JSON]", "Call a tool, with its arguments as a JSON object", cobra.RangeArgs(1, 2), g.runCall)),
		g.console.withJSON(newCommand("forget NAME", `Withdraw the "always" that you gave to a tool`, cobra.ExactArgs(1), g.runForget)),
		g.newIndex(),
	)
}

func (g toolCommands) runList(ctx context.Context, _ []string) error {
	tools, err := call(ctx, g.daemon, api.ListTools, api.None{})
	if err != nil {
		return err
	}
	if len(tools) == 0 && !g.console.json {
		g.console.warn(noTools)
	}
	return g.reportTools(tools)
}

func (g toolCommands) reportTools(tools []host.Tool) error {
	var rows [][]string
	for _, tool := range tools {
		rows = append(rows, []string{tool.Name, cmp.Or(plain.Excerpt(tool.Description, 70), "(no description)")})
	}
	return g.console.report(tools, func() { g.console.table(rows...) })
}

func (g toolCommands) runCall(ctx context.Context, args []string) error {
	arguments := json.RawMessage("{}")
	if len(args) > 1 && args[1] != "" {
		arguments = json.RawMessage(args[1])
	}
	if json.Unmarshal(arguments, new(map[string]json.RawMessage)) != nil {
		return usagef(`the arguments are not a JSON object; write them as '{"name": "value"}'`)
	}
	result, err := call(ctx, g.daemon, api.CallTool, api.ToolCall{Name: args[0], Arguments: arguments})
	if err == nil {
		err = g.console.reportLine(result, "%s", strings.TrimSuffix(result.Text, "\n"))
	}
	if err == nil && result.IsError {
		return errReported
	}
	return err
}

func (g toolCommands) runForget(ctx context.Context, args []string) error {
	wasAllowed, err := call(ctx, g.daemon, api.ForgetTool, args[0])
	if err != nil {
		return err
	}
	state := "was not"
	if wasAllowed {
		state = "is no longer"
	}
	return g.console.reportLine(map[string]bool{"was_allowed": wasAllowed}, "%s %s allowed always.", args[0], state)
}

func (g toolCommands) newSearch() *cobra.Command {
	var limit int
	cmd := newCommand("search QUERY", "Find the tools for a task, ranked as a brain gets them", cobra.MinimumNArgs(1), with(&limit, g.runSearch))
	cmd.Flags().IntVar(&limit, "limit", 10, "the most tools to show")
	return g.console.withJSON(cmd)
}

func (g toolCommands) runSearch(ctx context.Context, limit int, args []string) error {
	query := api.Query{Text: strings.TrimSpace(strings.Join(args, " ")), Limit: limit}
	switch {
	case query.Text == "":
		return usagef(`the query is empty; say what the tool is to do, such as "read a file"`)
	case limit < 1:
		return usagef("--limit must be at least 1")
	}
	if err := g.daemon.connect(ctx); err != nil {
		return err
	}
	found, err := g.search(ctx, query)
	if err != nil {
		return err
	}
	if found.Total == 0 {
		g.console.warn(noTools)
	} else if found.Note != "" {
		g.console.warn("%s", plain.Line(found.Note))
	}
	if len(found.Tools) == 0 && found.Total > 0 && !g.console.json {
		g.console.warn("No tool matches; try other words, or see `perch tools list`.")
	}
	return g.reportTools(found.Tools)
}

func (g toolCommands) newIndex() *cobra.Command {
	var yes bool
	cmd := newCommand("index", "Get the embedding model if need be, and index the tools with it", cobra.NoArgs, with(&yes, g.runIndex))
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "download without asking")
	return g.console.withJSON(cmd)
}

func (g toolCommands) runIndex(ctx context.Context, yes bool, _ []string) error {
	cfg, err := loadConfig(g.console, g.home)
	if err != nil {
		return err
	}
	if err := g.home.Create(); err != nil {
		return err
	}
	if cfg.Search.IsLocal() {
		if err := install.FetchEmbedding(ctx, g.home, &installUI{console: g.console, yes: yes}); err != nil {
			return err
		}
	}
	if err := g.daemon.start(ctx); err != nil {
		return err
	}
	found, err := g.search(ctx, api.Query{})
	if err != nil {
		return err
	}
	if found.Note != "" {
		return errors.New(found.Note)
	}
	return g.console.reportLine(map[string]int{"tools": found.Total}, "Search goes by words and by meaning, over %d tools.", found.Total)
}

// search shows the progress of the index until the daemon has the result.
func (g toolCommands) search(ctx context.Context, query api.Query) (found api.Searching, err error) {
	defer g.console.endBar()
	lines := rate.Sometimes{Interval: progressInterval}
	err = api.SearchTools.Call(ctx, g.daemon.api, query, func(step api.Searching) bool {
		line := fmt.Sprintf("Indexing the tools: %d of %d…", step.Indexed, step.Total)
		if step.Fetching {
			line = fmt.Sprintf("Downloading the embedding model (%s)…", install.EmbeddingSize)
		}
		found = step
		switch {
		case step.Over:
		case g.console.redraws:
			g.console.drawBar(func(width int) string { return plain.Excerpt(line, max(width, 2)) })
		default:
			lines.Do(func() { g.console.warn("%s", line) })
		}
		return step.Over
	})
	return found, err
}
