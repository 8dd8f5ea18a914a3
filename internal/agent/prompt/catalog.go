package prompt

import (
	"fmt"
	"strings"

	"perch/internal/agent/toolset"
	"perch/internal/llm"
	"perch/internal/plain"
)

// entry is a server's part of the catalog.
type entry struct {
	server, about    string
	names, toolNames []string
	keywords         []string
}

// catalog names the servers, and says as much of each as its budget allows.
func catalog(profile llm.Profile, tools *toolset.Set) string {
	heading := "You have the tools of these MCP servers:"
	switch {
	case len(tools.Tools) == 0, tools.IsOnDemand() && profile.Tools == llm.PromptedTools && profile.Format == llm.ArrayFormat: // it cannot search
		return ""
	case tools.IsOnDemand() && profile.Tools == llm.PromptedTools && profile.Format != llm.BriefFormat:
		heading = "You have the tools of these MCP servers, which " + toolset.SearchTools + " finds:"
	case tools.IsOnDemand():
		heading = fmt.Sprintf("You have the tools of the MCP servers below. Find one with %s, and run it with %s.", tools.BuiltInName(toolset.SearchTools), tools.BuiltInName(toolset.CallTool))
	case profile.Tools == llm.NoTools:
		heading = "The user has these MCP servers. You cannot call their tools, but another of the user's models can:"
	}
	entries := entriesOf(tools)
	if profile.Tools == llm.PromptedTools && !tools.IsOnDemand() { // the model reads a line about each tool anyway
		return instructionsOf(entries, tools.Budget.Catalog)
	}
	room := tools.Budget.Catalog - llm.Tokens(heading)
	fits := func(line func(entry) string) (string, bool) {
		var text strings.Builder
		for _, e := range entries {
			text.WriteString("\n- " + e.server + line(e))
		}
		return heading + text.String(), llm.Tokens(text.String()) <= room
	}
	for _, length := range []int{600, 100, 30} {
		if text, ok := fits(func(e entry) string {
			return ": " + strings.TrimSpace(llm.Clip(e.about, length)+" Tools: "+strings.Join(e.names, ", "))
		}); ok {
			return text
		}
	}
	addKeywords(entries)
	for length := 120; length >= 6; length = length * 7 / 8 {
		if text, ok := fits(func(e entry) string { return ": " + e.gist(length) }); ok {
			return text
		}
	}
	var named []string
	for _, e := range entries {
		room -= llm.Tokens(e.server) + 1
		if room < 10 {
			named = append(named, fmt.Sprintf("and %d more", len(entries)-len(named)))
			break
		}
		named = append(named, e.server)
	}
	return heading + "\n" + strings.Join(named, ", ")
}

func entriesOf(tools *toolset.Set) (entries []entry) {
	places := map[string]int{}
	for _, tool := range tools.Tools {
		i, known := places[tool.Server]
		if !known {
			i, places[tool.Server] = len(entries), len(entries)
			entries = append(entries, entry{server: plain.Excerpt(tool.Server, 64), about: plain.Excerpt(tools.Instructions[tool.Server], 2000)})
		}
		entries[i].names, entries[i].toolNames = append(entries[i].names, tools.NameOf(tool)), append(entries[i].toolNames, tool.Tool)
	}
	return entries
}

// gist says in so many tokens what a server is for. It uses the server's own words if there is room for a sentence.
func (e entry) gist(length int) string {
	const sentence = 40
	switch {
	case length >= sentence && e.about != "":
		return llm.Clip(e.about, length)
	case length >= sentence || len(e.keywords) == 0:
		return llm.Clip(plain.Line(strings.Join(e.toolNames[:min(len(e.toolNames), length)], ", ")), length)
	}
	gist := e.keywords[0]
	for _, word := range e.keywords[1:] {
		if llm.Tokens(gist+" "+word) > length {
			break
		}
		gist += " " + word
	}
	return gist
}

func instructionsOf(entries []entry, room int) string {
	var lines []string
	for _, e := range entries {
		if e.about != "" {
			lines = append(lines, "About the tools of "+e.server+": "+llm.Clip(e.about, min(150, room/len(entries))))
		}
	}
	return strings.Join(lines, "\n")
}
