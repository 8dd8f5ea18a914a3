package agent

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"perch/internal/llm"
	"perch/internal/plain"
)

const (
	usualMatches = 5
	mostMatches  = 20
	foundHeading = "Run one of these with " + callTool + ":\n"
	// matchPatience keeps a slow search from delaying a turn, which can do without its matches.
	matchPatience = 2 * time.Second
)

// match puts the tools that fit the user's message after it, where tools are on
// demand. They are stored with it, so that later turns begin with the same bytes.
func (r *run) match(ctx context.Context) error {
	prompt := &r.messages[lastPrompt(r.messages)]
	if !r.kit.onDemand || prompt.Matches != "" {
		return nil
	}
	soon, cancel := context.WithTimeout(ctx, matchPatience)
	defer cancel()
	// A slow brain takes long over each token, and is small enough to call whatever it is shown.
	found, err := r.find(soon, within(prompt.Text, 300), usualMatches, r.mind.Slow)
	logFailure("search the tools", err)
	if len(found) == 0 {
		return ctx.Err()
	}
	lines := describe(found, r.kit.budget.matches, !r.mind.Slow)
	if r.mind.Reach == Described {
		prompt.Matches = plainMatches(lines)
	} else {
		prompt.Matches = fmt.Sprintf("<tools that may help, through %s>\n%s\n</tools>\nIf the message needs none of these, just answer it.", r.kit.finderName(callTool), lines)
	}
	return r.history.SetMatches(ctx, prompt.ID, prompt.Matches)
}

// search implements the tool search_tools.
func (r *run) search(ctx context.Context, arguments gjson.Result) Result {
	query := strings.TrimSpace(arguments.Get("query").String())
	if query == "" {
		return failed(`Give a "query": a few words on what the tool is to do.`)
	}
	limit := min(mostMatches, cmp.Or(max(0, int(arguments.Get("limit").Int())), usualMatches))
	switch found, err := r.find(ctx, query, limit, false); {
	case err != nil:
		return failed("The search failed: %v", err)
	case len(found) == 0:
		return Result{Text: "No tool matches. Try other words, or the name of a server."}
	default:
		room := min(resultLimit(r.mind.Context)/bytesPerToken*3/4, max(r.kit.budget.matches*4, limit*50))
		return Result{Text: foundHeading + describe(found, room, true)}
	}
}

// find searches among the tools on offer. One that query names exactly comes first, so that each can be reached.
func (r *run) find(ctx context.Context, query string, limit int, onlyClear bool) (found []llm.Tool, err error) {
	named, isName := r.kit.find(query)
	if isName {
		found = append(found, named.ForModel())
	}
	matches, err := r.tools.Search(ctx, query, limit)
	for _, match := range matches {
		i, offered := r.kit.byName[match.Name]
		if offered && len(found) < limit && match.Name != named.Name && (match.Clear || !onlyClear) {
			found = append(found, r.kit.Tools[i].ForModel())
		}
	}
	return found, err
}

// describe gives each tool a line within room tokens, and if detailed the best of them their whole schemas with what is left.
func describe(tools []llm.Tool, room int, detailed bool) string {
	sentence := 60
	if detailed {
		sentence = 100
	}
	var lines []string
	for _, tool := range tools {
		line := "- " + clip(signature(tool, sentence), room)
		if len(lines) > 0 && tokens(line) > room {
			break
		}
		lines, room = append(lines, line), room-tokens(line)
	}
	for i, brief := range lines {
		whole := fmt.Sprintf("- %s: %s\n  arguments: %s", tools[i].Name, plain.Excerpt(tools[i].Description, 600), portable(tools[i].Schema))
		if more := tokens(whole) - tokens(brief); detailed && more <= room {
			lines[i], room = whole, room-more
		}
	}
	return strings.Join(lines, "\n")
}
