package terminal

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	extended "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"

	"perch/internal/highlight"
)

var markdown = sync.OnceValue(func() parser.Parser {
	return goldmark.New(goldmark.WithExtensions(extension.Table, extension.Strikethrough, extension.TaskList)).Parser()
})

// document is parsed Markdown.
type document struct {
	source []byte
	root   ast.Node
}

func parse(source string) document {
	d := document{source: []byte(source)}
	d.root = markdown().Parse(text.NewReader(d.source))
	return d
}

// blocks lays out a node's children, with an empty line between two unless they are tight.
func (d document) blocks(parent ast.Node, width int, tight bool) (lines [][]span) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		if len(lines) > 0 && !tight {
			lines = append(lines, nil)
		}
		lines = append(lines, d.block(node, width)...)
	}
	return lines
}

func (d document) block(node ast.Node, width int) [][]span {
	switch node := node.(type) {
	case *ast.Paragraph, *ast.TextBlock:
		return wrap(d.inline(node, ""), width, false)
	case *ast.Heading:
		base := bold
		if node.Level <= 2 {
			base += underline
		}
		return wrap(d.inline(node, base), width, false)
	case *ast.ThematicBreak:
		return [][]span{{{strings.Repeat("─", max(width, 3)), faint}}}
	case *ast.Blockquote:
		return indent(d.blocks(node, width-2, false), span{"│ ", faint}, span{"│ ", faint})
	case *ast.List:
		return d.list(node, width)
	case *extended.Table:
		return d.table(node, width)
	case *ast.FencedCodeBlock:
		language := string(node.Language(d.source))
		return slices.Concat([][]span{{{"```" + language, faint}}}, code(language, string(node.Lines().Value(d.source))), [][]span{{{"```", faint}}})
	case *ast.HTMLBlock:
		if node.HasClosure() {
			return code("", string(node.Lines().Value(d.source))+string(node.ClosureLine.Value(d.source)))
		}
	}
	return code("", string(node.Lines().Value(d.source)))
}

var colours = map[highlight.Class]style{
	highlight.Comment: faint, highlight.Keyword: magenta, highlight.Quoted: green, highlight.Literal: yellow,
	highlight.Function: blue, highlight.Property: cyan, highlight.Added: green, highlight.Removed: red,
}

// code leaves long lines for the terminal to wrap, so that they are copied whole.
func code(language, source string) (lines [][]span) {
	var line []span
	for token, class := range highlight.Tokens(language, source) {
		for part := range strings.Lines(token) {
			line = append(line, span{strings.TrimSuffix(part, "\n"), colours[class]})
			if strings.HasSuffix(part, "\n") {
				lines = append(lines, line)
				line = nil
			}
		}
	}
	if line != nil {
		lines = append(lines, line)
	}
	return lines
}

// list is always tight, because a later item could otherwise move the lines that are already on the screen.
func (d document) list(list *ast.List, width int) (lines [][]span) {
	number := list.Start
	for item := list.FirstChild(); item != nil; item, number = item.NextSibling(), number+1 {
		marker := []span{{"• ", cyan}}
		if list.IsOrdered() {
			marker[0].text = fmt.Sprint(number, ". ")
		}
		body := d.blocks(item, width-widthOf(marker), true)
		if len(body) == 0 {
			body = append(body, nil)
		}
		lines = append(lines, indent(body, marker[0], span{text: strings.Repeat(" ", widthOf(marker))})...)
	}
	return lines
}

func (d document) inline(parent ast.Node, base style) (spans []span) {
	for node := parent.FirstChild(); node != nil; node = node.NextSibling() {
		switch node := node.(type) {
		case *ast.Text:
			value := node.Value(d.source)
			if !node.IsRaw() {
				value = util.ResolveEntityNames(util.ResolveNumericReferences(util.UnescapePunctuations(value)))
			}
			spans = append(spans, span{string(value), base})
			if node.SoftLineBreak() || node.HardLineBreak() {
				spans = append(spans, span{text: "\n"})
			}
		case *ast.CodeSpan:
			spans = append(spans, d.inline(node, base+cyan)...)
		case *ast.Emphasis:
			stress := italic
			if node.Level == 2 {
				stress = bold
			}
			spans = append(spans, d.inline(node, base+stress)...)
		case *extended.Strikethrough:
			spans = append(spans, d.inline(node, base+strikethrough)...)
		case *extended.TaskCheckBox:
			box := "[ ] "
			if node.IsChecked {
				box = "[x] "
			}
			spans = append(spans, span{box, base})
		case *ast.AutoLink:
			spans = append(spans, span{string(node.Label(d.source)), base + underline})
		case *ast.Link:
			spans = append(spans, d.link(node, string(node.Destination), base)...)
		case *ast.Image:
			spans = append(spans, d.link(node, string(node.Destination), base)...)
		case *ast.RawHTML:
			spans = append(spans, span{string(node.Segments.Value(d.source)), base})
		}
	}
	return spans
}

// link also shows the destination, so that the text cannot disguise it.
func (d document) link(node ast.Node, destination string, base style) []span {
	words := d.inline(node, base+underline)
	if len(words) == 1 && words[0].text == destination {
		return words
	}
	return append(words, span{" (" + destination + ")", faint})
}
