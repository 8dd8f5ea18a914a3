package markup

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"

	kit "perch/internal/testkit"
)

const answer = "# Title\n\nSome **bold** and `code`, a [link][later], ![a picture](https://example.com/a.png),  \n" +
	"[![nested](https://example.com/b.png)](https://example.com/c) and <https://example.com/d>.\n\n" +
	"1. one\n2. two\n\n   loose now\n   - [x] done\n   - [ ] not\n\n---\n\n| a | b |\n|--:|---|\n| 1 | ~~2~~ |\n| 3 | 4 |\n\n" +
	"> quoted\n> ```python\n> def f(x):  # why\n>     return '''a\n> b'''\n> ```\n\nSetext\n======\n\n[later]: https://example.com/e\n"

// parse reads a fragment as a browser does.
func parse(t *testing.T, within *html.Node, fragment string) *html.Node {
	t.Helper()
	nodes, err := html.ParseFragment(strings.NewReader(fragment), within)
	kit.Must(t, err)
	for _, node := range nodes {
		within.AppendChild(node)
	}
	return within
}

func page(t *testing.T, fragment string) *html.Node {
	return parse(t, &html.Node{Type: html.ElementNode, Data: "div", DataAtom: atom.Div}, fragment)
}

func serialize(t *testing.T, node *html.Node) string {
	var out strings.Builder
	kit.Must(t, html.Render(&out, node))
	return out.String()
}

func elements(parent *html.Node) []*html.Node {
	return slices.DeleteFunc(slices.Collect(parent.ChildNodes()), func(n *html.Node) bool { return n.Type != html.ElementNode })
}

// expectSplices does what the page's script does.
func expectSplices(t *testing.T, before, after string) (sent int) {
	t.Helper()
	old := string(Markdown(before))
	fresh := string(Markdown(after))
	root := page(t, old)
	for _, splice := range Diff(old, fresh) {
		target := root
		for _, step := range splice.Path {
			target = elements(target)[step]
		}
		var last *html.Node
		if splice.Keep > 0 {
			last = elements(target)[splice.Keep-1]
		}
		for target.LastChild != last {
			target.RemoveChild(target.LastChild)
		}
		parse(t, target, splice.HTML)
		sent += len(splice.HTML)
	}
	if got, want := serialize(t, root), serialize(t, page(t, fresh)); got != want {
		t.Fatalf("from %q to %q:\n got %s\nwant %s", before, after, got, want)
	}
	return sent
}

func TestSplicesFollowAnAnswerCharacterByCharacter(t *testing.T) {
	for i := range len(answer) {
		expectSplices(t, answer[:i], answer[:i+1])
	}
}

func TestASpliceIsSmallHoweverLongTheAnswer(t *testing.T) {
	for name, long := range map[string]string{
		"prose": strings.Repeat("A paragraph.\n\n", 500) + "more",
		"list":  strings.Repeat("- an item\n", 500) + "- more",
		"table": "| a |\n|---|\n" + strings.Repeat("| a cell |\n", 500) + "| more",
		"code":  "```go\n" + strings.Repeat("x := f(1)\n", 500) + "more",
		"text":  "```\n" + strings.Repeat("a line\n", 500) + "more",
	} {
		if sent := expectSplices(t, long, long+" words"); sent > 400 {
			t.Errorf("%s: one more word took %d bytes", name, sent)
		}
	}
}

func TestAGrowingTextRendersAsTheWholeDoes(t *testing.T) {
	text := strings.Repeat(strings.ReplaceAll(answer, "[later]", ""), 6) + strings.Repeat("1. loose\n\n", 250) + "```\n" + strings.Repeat("code\n\n", 400) + "```\n\nThe end.\n"
	var growing Incremental
	for i := len(text) % 13; i <= len(text); i += 13 {
		if growing.Render(text[:i]) != Markdown(text[:i]) {
			t.Fatalf("it differs after %q", text[max(0, i-80):i])
		}
	}
	if left := text[growing.cached:]; left != "The end.\n" {
		t.Errorf("%d bytes are not settled", len(left))
	}
}

func FuzzMarkdownStaysText(f *testing.F) {
	for _, seed := range []string{
		answer, "<img src=x onerror=alert(1)>", "<script>alert(1)</script>", "[a](javascript:alert(1)) <javascript:alert(2)> [b](/logout) [c](//x.test)",
		"[a](java&#115;cript:alert(1))", "```\"><img src=x>\n</code><b>\n```", "[a](https://x.test '\"><b>')", "![a](data:image/png;base64,AA)", "<a@b.test>",
	} {
		f.Add(seed, len(seed)/2)
	}
	allowed := strings.Fields("p h1 h2 h3 h4 h5 h6 a em strong del code pre span div button ul ol li input hr br blockquote table thead tbody tr th td")
	attributes := strings.Fields("class href title target rel tabindex align start type data-copy aria-label disabled checked")
	f.Fuzz(func(t *testing.T, source string, cut int) {
		for node := range page(t, string(Markdown(source))).Descendants() {
			if node.Type == html.ElementNode && !slices.Contains(allowed, node.Data) {
				t.Errorf("there is a <%s>", node.Data)
			}
			for _, attribute := range node.Attr {
				scheme, _, _ := strings.Cut(strings.ToLower(attribute.Val), ":")
				if !slices.Contains(attributes, attribute.Key) || attribute.Key == "href" && !slices.Contains(strings.Fields("http https mailto"), scheme) {
					t.Errorf("there is %s=%q", attribute.Key, attribute.Val)
				}
			}
		}
		if cut >= 0 && cut <= len(source) {
			expectSplices(t, source[:cut], source)
		}
	})
}

func TestAnImageBecomesALink(t *testing.T) {
	kit.Contains(t, string(Markdown(answer)),
		`<a href="https://example.com/a.png" target="_blank" rel="noopener noreferrer">Image: a picture</a>`,
		`<a href="https://example.com/c" target="_blank" rel="noopener noreferrer">Image: nested</a>`)
}

func TestEachTokenIsASpanOfItsClass(t *testing.T) {
	kit.Contains(t, string(Code("go", `if a < "<"`)), `<span class="k">if</span> a &lt; <span class="s">"&lt;"</span>`)
}

func FuzzHighlightingKeepsTheCode(f *testing.F) {
	for _, seed := range []string{answer, "'", `"a\`, "/* <b>", "1.", "&amp;", strings.Repeat("\"\"\"\n", 2*linesPerSpan)} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		if !utf8.ValidString(source) || strings.ContainsAny(source, "\r\x00") {
			return // a browser changes these itself
		}
		for _, language := range []string{"python", "html", "diff", "unknown"} {
			var got strings.Builder
			for node := range page(t, string(Code(language, source))).Descendants() {
				if node.Type == html.TextNode {
					got.WriteString(node.Data)
				}
			}
			if got.String() != source {
				t.Fatalf("%s: got %q", language, got.String())
			}
		}
	})
}
