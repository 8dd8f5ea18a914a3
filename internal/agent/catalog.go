package agent

import (
	"fmt"
	"strings"

	"perch/internal/llm"
	"perch/internal/plain"
	"perch/internal/toolschema"
)

const persona = "You are a helpful assistant."

// system is the system prompt, with the catalog of the tools.
func (k *toolkit) system() string {
	if k.prompt == "" {
		k.prompt = strings.TrimSpace(persona + "\n\n" + k.catalog())
	}
	return k.prompt
}

// shelf is a server's part of the catalog.
type shelf struct {
	server, about   string
	names, ownNames []string
	keywords        []string
}

// catalog names the servers, and says as much of each as its budget allows.
func (k *toolkit) catalog() string {
	heading := "You have the tools of these MCP servers:"
	switch {
	case len(k.Tools) == 0:
		return ""
	case k.onDemand:
		heading = fmt.Sprintf("You have the tools of the MCP servers below. Find one with %s, and run it with %s.", k.finderName(searchTools), k.finderName(callTool))
	case k.reach == TextOnly:
		heading = "The user has these MCP servers. You cannot call their tools, but another of the user's models can:"
	}
	shelves := k.shelves()
	if k.reach == Described && !k.onDemand { // the model reads a line about each tool anyway
		return instructionsOf(shelves, k.budget.catalog)
	}
	room := k.budget.catalog - tokens(heading)
	fits := func(line func(shelf) string) (string, bool) {
		var text strings.Builder
		for _, s := range shelves {
			text.WriteString("\n- " + s.server + line(s))
		}
		return heading + text.String(), tokens(text.String()) <= room
	}
	for _, length := range []int{600, 100, 30} {
		if text, ok := fits(func(s shelf) string {
			return ": " + strings.TrimSpace(clip(s.about, length)+" Tools: "+strings.Join(s.names, ", "))
		}); ok {
			return text
		}
	}
	addKeywords(shelves)
	for length := 120; length >= 6; length = length * 7 / 8 {
		if text, ok := fits(func(s shelf) string { return ": " + s.gist(length) }); ok {
			return text
		}
	}
	var named []string
	for _, s := range shelves {
		room -= tokens(s.server) + 1
		if room < 10 {
			named = append(named, fmt.Sprintf("and %d more", len(shelves)-len(named)))
			break
		}
		named = append(named, s.server)
	}
	return heading + "\n" + strings.Join(named, ", ")
}

func (k *toolkit) shelves() (shelves []shelf) {
	places := map[string]int{}
	for _, tool := range k.Tools {
		i, known := places[tool.Server]
		if !known {
			i, places[tool.Server] = len(shelves), len(shelves)
			shelves = append(shelves, shelf{server: plain.Excerpt(tool.Server, 64), about: plain.Excerpt(k.Instructions[tool.Server], 2000)})
		}
		shelves[i].names, shelves[i].ownNames = append(shelves[i].names, k.nameOf(tool)), append(shelves[i].ownNames, tool.Tool)
	}
	return shelves
}

// gist says in so many tokens what a server is for: in its own words while there is room for a sentence.
func (s shelf) gist(length int) string {
	const sentence = 40
	switch {
	case length >= sentence && s.about != "":
		return clip(s.about, length)
	case length >= sentence || len(s.keywords) == 0:
		return clip(plain.Line(strings.Join(s.ownNames[:min(len(s.ownNames), length)], ", ")), length)
	}
	gist := s.keywords[0]
	for _, word := range s.keywords[1:] {
		if tokens(gist+" "+word) > length {
			break
		}
		gist += " " + word
	}
	return gist
}

func instructionsOf(shelves []shelf, room int) string {
	var lines []string
	for _, s := range shelves {
		if s.about != "" {
			lines = append(lines, "About the tools of "+s.server+": "+clip(s.about, min(150, room/len(shelves))))
		}
	}
	return strings.Join(lines, "\n")
}

// clip cuts a line to about limit tokens, at a word's end where there is one.
func clip(line string, limit int) string {
	if tokens(line) <= limit {
		return line
	}
	line = line[:runeStart(line, min(len(line), limit*bytesPerToken))]
	for tokens(line) > limit {
		line = line[:runeStart(line, len(line)-1)]
	}
	if space := strings.LastIndexByte(line, ' '); space > len(line)*2/3 {
		line = line[:space]
	}
	return line + "…"
}

// signature is a tool in one line, with the first sentence of its description in at most length characters.
func signature(tool llm.Tool, length int) string {
	sentence, _, _ := strings.Cut(plain.Excerpt(tool.Description, length), ". ")
	return fmt.Sprintf("%s(%s): %s", tool.Name, toolschema.Parameters(tool.Schema), sentence)
}
