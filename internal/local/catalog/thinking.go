package catalog

import (
	"slices"
	"strconv"
	"strings"

	"perch/internal/llm"
)

// Thinking says when a model thinks before it answers.
type Thinking string

// The kinds of thinking.
const (
	NeverThinks     Thinking = ""
	ThinksOnRequest Thinking = "on-request"
	ThinksByDefault Thinking = "by-default"
	AlwaysThinks    Thinking = "always"
)

// thinkingOf reads a chat template.
func thinkingOf(template string) Thinking {
	// Some models that never think have a template that strips the tag from earlier turns, so only its end counts.
	opening := template[max(0, strings.LastIndex(template, "add_generation_prompt")):]
	switch {
	case strings.Contains(opening, "enable_thinking is defined and enable_thinking is true"):
		return ThinksOnRequest
	case strings.Contains(template, "enable_thinking"):
		return ThinksByDefault
	case strings.Contains(template, "reasoning_effort"), strings.Contains(opening, "<think>"):
		return AlwaysThinks
	default:
		return NeverThinks
	}
}

// effortsOf lists the efforts that a chat template takes, the least first. Some templates fail on any other.
func effortsOf(template string) []llm.Effort {
	if !strings.Contains(template, "reasoning_effort") {
		return nil
	}
	named := slices.DeleteFunc(llm.Efforts(), func(effort llm.Effort) bool {
		return !strings.Contains(template, "'"+string(effort)+"'") && !strings.Contains(template, `"`+string(effort)+`"`)
	})
	if len(named) < 2 { // it names its default at most, and passes any word on to the model
		return []llm.Effort{"low", "medium", "high"}
	}
	return named
}

// Effort is what the engine is to be told for a request that wants this effort.
// It is empty where the engine's default is right.
func (p Profile) Effort(wanted llm.Effort) llm.Effort {
	switch {
	case wanted == llm.NoThinking && p.Thinks == AlwaysThinks && len(p.efforts) > 0:
		return p.efforts[0]
	case wanted == llm.NoThinking, wanted == "" && p.Thinks == ThinksOnRequest: // the engines turn thinking on wherever they can
		return llm.NoThinking
	case wanted == "", p.Thinks == NeverThinks:
		return ""
	}
	wanted = inWords(wanted)
	for _, effort := range p.efforts {
		if slices.Index(llm.Efforts(), effort) >= slices.Index(llm.Efforts(), wanted) || effort == p.efforts[len(p.efforts)-1] {
			return effort
		}
	}
	return wanted
}

// inWords returns one of [llm.Efforts], also for a budget of tokens, which neither engine takes.
func inWords(effort llm.Effort) llm.Effort {
	switch budget, err := strconv.Atoi(string(effort)); {
	case slices.Contains(llm.Efforts(), effort):
		return effort
	case err == nil && budget <= 2048:
		return "low"
	case err == nil && budget > 16384:
		return "high"
	default:
		return "medium"
	}
}
