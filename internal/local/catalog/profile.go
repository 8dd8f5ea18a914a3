package catalog

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"perch/internal/llm"
	"perch/internal/local/gguf"
)

// Profile is how a model was trained, and so how it is to be prompted.
type Profile struct {
	// Format is how it writes calls. It counts only where the engine has no tools of its own for the model.
	Format llm.CallFormat `yaml:"call_format"`
}

func (p Profile) validate() error {
	if !slices.Contains([]llm.CallFormat{llm.GeneralFormat, llm.ArrayFormat, llm.HermesFormat}, p.Format) {
		return fmt.Errorf("call_format is %q; use %s or %s, or leave it out", p.Format, llm.ArrayFormat, llm.HermesFormat)
	}
	return nil
}

// ProfileOf returns the profile of the model with this header, whose repository or file is called name.
// What the catalog says of that repository comes before what the header tells.
func (c Catalog) ProfileOf(name string, header gguf.Header) Profile {
	var profile Profile
	if i := slices.IndexFunc(c, func(m Model) bool { return strings.EqualFold(m.Repo, name) }); i >= 0 {
		profile = c[i].Profile
	}
	if profile.Format == llm.GeneralFormat {
		profile.Format = formatOf(name, header)
	}
	return profile
}

// smolLM2Width tells SmolLM2 1.7B from the smaller ones, which have its chat template but were not trained on calls.
const smolLM2Width = 2048

// callingHermes matches the Hermes models that were trained on calls. The earlier ones were not.
var callingHermes = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)hermes[-_ ]?(2[-_ ](pro|theta)|[34]([-_. ]|$))`)
})

func formatOf(name string, header gguf.Header) llm.CallFormat {
	has := func(text string) bool { return strings.Contains(header.ChatTemplate, text) }
	switch {
	case header.Architecture == "llama" && has("named SmolLM") && header.Width == smolLM2Width:
		return llm.ArrayFormat
	case has("<tools>") && has("<tool_call>"),
		strings.HasPrefix(header.Architecture, "qwen") && has("<|im_start|>"), // with another template, it was retrained
		callingHermes().MatchString(name + " " + header.Name):
		return llm.HermesFormat
	default:
		return llm.GeneralFormat
	}
}
