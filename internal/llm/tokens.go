package llm

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"perch/internal/plain"
	"perch/internal/toolschema"
)

const (
	// BytesPerToken is a cautious figure for English, code and JSON together.
	BytesPerToken = 3
	imageTokens   = 1000
	// SignatureLength bounds the description in the line that a model with [BriefFormat] reads about a tool.
	SignatureLength = 200
)

// Tokens estimates the size of a text without a tokenizer. Other scripts cost more for each byte.
func Tokens(text string) int {
	foreign := len(text) - utf8.RuneCountInString(text)
	return (len(text) + foreign + BytesPerToken - 1) / BytesPerToken
}

// Tokens estimates the size of a message in a prompt.
func (m Message) Tokens() int {
	count := 4 + Tokens(m.Text) + imageTokens*len(m.Images)
	for _, call := range m.Calls {
		count += Tokens(call.Name) + Tokens(call.Arguments)
	}
	return count
}

// ToolTokens estimates how much the model reads about these tools.
func (p Profile) ToolTokens(tools ...Tool) (count int) {
	for _, tool := range tools {
		if p.Tools == PromptedTools && p.Format == BriefFormat {
			count += Tokens(tool.Signature(SignatureLength))
		} else {
			count += Tokens(tool.Name) + Tokens(tool.Description) + Tokens(string(tool.Schema))
		}
	}
	return count
}

// PromptTokens estimates how much the model reads of a request.
func (p Profile) PromptTokens(request Request) int {
	count := Tokens(request.System) + p.ToolTokens(request.Tools...)
	for _, message := range request.Messages {
		count += message.Tokens()
	}
	return count
}

// Signature is the tool in one line: its name, its parameters, and at most length characters of its first sentence.
func (t Tool) Signature(length int) string {
	sentence, _, _ := strings.Cut(plain.Excerpt(t.Description, length), ". ")
	return fmt.Sprintf("%s(%s): %s", t.Name, toolschema.Parameters(t.Schema), sentence)
}

// Clip cuts the end off a line of more than limit tokens, at a word's end where there is one.
func Clip(line string, limit int) string {
	if Tokens(line) <= limit {
		return line
	}
	line = line[:plain.RuneStart(line, limit*BytesPerToken)]
	for Tokens(line) > limit {
		line = line[:plain.RuneStart(line, len(line)-1)]
	}
	if space := strings.LastIndexByte(line, ' '); space > len(line)*2/3 {
		line = line[:space]
	}
	return line + "…"
}

// Abridge cuts the middle out of a text of more than limit tokens.
func Abridge(text string, limit int) string {
	if Tokens(text) <= limit {
		return text
	}
	head, tail := plain.Ends(text, len(text)*limit/Tokens(text))
	return head + " […] " + tail
}
