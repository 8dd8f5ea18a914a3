package dashboard

import (
	"bytes"
	"html/template"
	"slices"
	"sync"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// converter does not know HTML, so markup in an answer is shown as the text that it is.
var converter = sync.OnceValue(func() goldmark.Markdown {
	parsesHTML := func(p util.PrioritizedValue) bool {
		return p.Value == parser.NewHTMLBlockParser() || p.Value == parser.NewRawHTMLParser()
	}
	return goldmark.New(
		goldmark.WithParser(parser.NewParser(
			parser.WithBlockParsers(slices.DeleteFunc(parser.DefaultBlockParsers(), parsesHTML)...),
			parser.WithInlineParsers(slices.DeleteFunc(parser.DefaultInlineParsers(), parsesHTML)...),
			parser.WithParagraphTransformers(parser.DefaultParagraphTransformers()...),
			parser.WithASTTransformers(util.Prioritized(tamedLinks{}, 0)),
		)),
		goldmark.WithExtensions(
			extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute)), // the content policy forbids inline styles
			extension.Strikethrough,
		),
	)
})

func markdown(source string) (template.HTML, error) {
	var html bytes.Buffer
	err := converter().Convert([]byte(source), &html)
	return template.HTML(html.String()), err
}

// tamedLinks turns images into links, since fetching one would let a model send
// the chat to any server, and opens links in a new tab.
type tamedLinks struct{}

func (tamedLinks) Transform(document *ast.Document, _ text.Reader, _ parser.Context) {
	var links []ast.Node
	_ = ast.Walk(document, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if kind := node.Kind(); entering && (kind == ast.KindImage || kind == ast.KindLink || kind == ast.KindAutoLink) {
			links = append(links, node)
		}
		return ast.WalkContinue, nil
	})
	for _, node := range links {
		if image, ok := node.(*ast.Image); ok {
			link := ast.NewLink()
			link.Destination = image.Destination
			link.AppendChild(link, ast.NewString([]byte("Image: ")))
			for image.FirstChild() != nil {
				link.AppendChild(link, image.FirstChild())
			}
			image.Parent().ReplaceChild(image.Parent(), image, link)
			node = link
		}
		node.SetAttributeString("target", []byte("_blank"))
		node.SetAttributeString("rel", []byte("noopener noreferrer"))
	}
}
