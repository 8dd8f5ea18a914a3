package dashboard

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"html/template"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/tidwall/gjson"

	"perch/internal/config"
	"perch/internal/dashboard/markup"
	"perch/internal/llm"
	"perch/internal/plain"
)

// templateFuncs are what the templates may call.
func templateFuncs() template.FuncMap {
	return template.FuncMap{
		"code": markup.Code, "codeBlock": markup.CodeBlock,
		"plain": plain.Text, "excerpt": plain.Excerpt, "join": strings.Join, "has": slices.Contains[[]string],
		"sentence": sentence, "arguments": argumentsOf, "picture": picture, "tone": tone, "commandLine": commandLine,
		"count": func(n int, noun string) string { return english.Plural(n, noun, noun+"s") },
		"took":  took, "when": when, "duration": config.FormatDuration,
		"comma":   func(n int) string { return humanize.Comma(int64(n)) },
		"bytes":   func(n int64) string { return humanize.Bytes(uint64(max(n, 0))) },
		"gb":      func(gb float64) string { return humanize.Bytes(uint64(math.Round(max(gb, 0) * 1e9))) },
		"percent": func(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) },
		"speed":   speed,
		"list":    func(items ...any) []any { return items },
		"icon": func(name string) template.HTML {
			return template.HTML(`<svg class="icon" aria-hidden="true"><use href="#i-` + name + `"></use></svg>`)
		},
	}
}

// sentence shows an error or a note as prose, with what stands between backticks as code.
func sentence(message any) template.HTML {
	text := strings.TrimSpace(plain.Text(fmt.Sprint(message)))
	// The first word is capitalised, unless it is a name such as a file's.
	if word, _, _ := strings.Cut(text, " "); word != "" && word != "perch" && !strings.ContainsFunc(word, func(r rune) bool { return !unicode.IsLetter(r) }) {
		first, size := utf8.DecodeRuneInString(word)
		text = string(unicode.ToUpper(first)) + text[size:]
	}
	return template.HTML(backticked().ReplaceAllString(template.HTMLEscapeString(text), "<code>$1</code>"))
}

var backticked = plain.Pattern("`([^`]*)`")

// picture returns a data URL, or "" if data is no image.
func picture(data []byte) template.URL {
	image, err := llm.NewImage(data)
	if err != nil {
		return ""
	}
	return template.URL("data:" + image.MediaType + ";base64," + image.Base64())
}

// tone is the CSS class that colours a state or an outcome.
func tone(state any) string {
	switch fmt.Sprint(state) {
	case "ready", "ok", "done", "good", "idle", "added", "replaced":
		return "good"
	case "starting", "loading", "running", "busy":
		return "busy"
	case "needs login", "asking", "tight", "refused", "timed out", "skipped":
		return "warn"
	case "failed", "error", "needs-ram", "needs-disk":
		return "bad"
	}
	return "off"
}

func speed(tokensPerSecond float64) string {
	if tokensPerSecond < 10 {
		return fmt.Sprintf("%.1f tok/s", tokensPerSecond)
	}
	return fmt.Sprintf("%.0f tok/s", tokensPerSecond)
}

func took(d time.Duration) string {
	switch {
	case d < time.Millisecond:
		return "<1 ms"
	case d < time.Second:
		return fmt.Sprintf("%d ms", d.Milliseconds())
	case d < time.Minute:
		return humanize.FtoaWithDigits(d.Seconds(), 1) + " s"
	case d < time.Hour:
		return humanize.FtoaWithDigits(d.Minutes(), 1) + " min"
	}
	return humanize.FtoaWithDigits(d.Hours(), 1) + " h"
}

// when shows a time relative to now, since the browser may be in another time zone.
func when(t time.Time) template.HTML {
	words := "just now"
	if time.Since(t).Abs() >= time.Minute {
		words = humanize.Time(t)
	} else if t.After(time.Now()) {
		words = "within a minute"
	}
	return template.HTML(fmt.Sprintf(`<time datetime="%s" title="%s">%s</time>`, t.Format(time.RFC3339), t.Format(time.DateTime+" MST"), words))
}

// argument is one argument of a call, as the person who approves it sees it.
type argument struct{ Name, Value, Language string }

// argumentsOf splits a call's arguments. Strings lose their JSON escapes, so that code can be read.
// Anything but a JSON object is shown whole.
func argumentsOf(tool, text string) (all []argument) {
	object := gjson.Parse(cmp.Or(text, "{}"))
	if text != "" && !json.Valid([]byte(text)) || !object.IsObject() {
		return []argument{{Value: plain.Text(text)}}
	}
	for name, value := range object.ForEach {
		shown := argument{Name: plain.Line(name.Str), Value: value.Str}
		switch {
		case value.Str == "":
			shown.Value = indentJSON(value.Raw)
			shown.Language = "json"
		case tool == "execute_python":
			shown.Language = "python"
		}
		// Characters that a browser would hide or reorder are shown as escapes, since the tool still gets them.
		if plain.Text(shown.Value) != shown.Value {
			shown.Value = fmt.Sprintf("%+q", shown.Value)
			shown.Language = "json"
		}
		all = append(all, shown)
	}
	return all
}

// indentJSON leaves alone a text that is short, huge or no JSON.
func indentJSON(text string) string {
	var indented bytes.Buffer
	if len(text) < 60 || len(text) > 1<<20 || json.Indent(&indented, []byte(text), "", "  ") != nil {
		return text
	}
	return indented.String()
}
