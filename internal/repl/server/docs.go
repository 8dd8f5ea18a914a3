package server

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	mcp "perch/internal/mcp/server"
	"perch/internal/mcp/wire"
	"perch/internal/plain"
	"perch/internal/repl/output"
	"perch/internal/repl/session"
	"perch/internal/suggest"
)

const (
	ownScheme = "perch"
	markdown  = "text/markdown"
)

// docs is the documentation of a session and its packages.
type docs struct {
	// session is nil while none is running, and absence then says why.
	session  *session.Session
	absence  error
	packages []string
	guideDir string
}

// page is a kind of resource. Its path has a {variable} for each name that it takes.
type page struct{ path, description string }

var pages = []page{
	{"guides", "The guides' topics, each with its first paragraph"},
	{"guide/{topic}", "One guide"},
	{"packages", "The packages and sub-packages, each with its first paragraph"},
	{"package/{package_name}", "A package's classes, methods and functions, in brief"},
	{"class/{class_name}", "A class, with the signature and first paragraph of each method"},
	{"method/{class_name}/{method_name}", "All the documentation of a method"},
	{"function/{function_name}", "All the documentation of a function"},
}

func (p page) kind() string {
	kind, _, _ := strings.Cut(p.path, "/")
	return kind
}

// schemeOf turns opp_repl into opp-repl, since a scheme has no underscore.
func schemeOf(pkg string) string {
	root, _, _ := strings.Cut(pkg, ".")
	return strings.Trim(strings.ReplaceAll(strings.ToLower(root), "_", "-"), "-")
}

func (d docs) schemes() (schemes []string) {
	for _, name := range append(slices.Clip(d.packages), ownScheme) {
		if !slices.Contains(schemes, schemeOf(name)) {
			schemes = append(schemes, schemeOf(name))
		}
	}
	return schemes
}

// list is the result for [wire.Resources] or [wire.Templates].
func (d docs) list(list wire.List) json.RawMessage {
	var entries []wire.Object
	for _, scheme := range d.schemes() {
		for _, p := range pages {
			if isTemplate := strings.Contains(p.path, "{"); isTemplate == (list == wire.Templates) {
				entries = append(entries, wire.Object{}.With(list.Key, scheme+"://"+p.path).With("name", scheme+" "+p.kind()).
					With("description", p.description).With("mimeType", markdown))
			}
		}
	}
	return wire.Object{}.With(list.Field, entries).JSON()
}

func (d docs) readResource(ctx context.Context, r *mcp.Request) (json.RawMessage, error) {
	r.Accept()
	uri := r.Params.Text("uri")
	text, err := d.read(ctx, uri)
	if err != nil {
		return nil, &wire.Error{Code: wire.CodeResourceNotFound, Message: err.Error(), Data: wire.Object{}.With("uri", uri).JSON()}
	}
	return wire.Object{}.With("contents", []wire.Object{wire.Object{}.With("uri", uri).With("mimeType", markdown).With("text", text)}).JSON(), nil
}

// readDocs is the tool for clients that cannot read resources.
func (d docs) readDocs(ctx context.Context, r *mcp.Request, arguments wire.Object) (wire.Object, error) {
	r.Accept()
	text, err := d.read(ctx, arguments.Text("uri"))
	return mcp.TextResult(output.Clipped(text), false), err
}

func (d docs) read(ctx context.Context, uri string) (string, error) {
	scheme, path, found := strings.Cut(uri, "://")
	if !found {
		scheme, path = ownScheme, uri
	}
	scheme = schemeOf(scheme)
	if d.session == nil && scheme != ownScheme {
		return "", d.absence
	}
	if !slices.Contains(d.schemes(), scheme) {
		return "", fmt.Errorf("there is no documentation under %s://; begin with %s://guides", plain.Excerpt(scheme, 40), d.schemes()[0])
	}
	p, names, exists := parsePage(path)
	switch {
	case !exists:
		return "", fmt.Errorf("there is no such resource; the nearest is %s://%s", scheme, p.path)
	case p.kind() == "guides":
		return d.listGuides(ctx, scheme), nil
	case p.kind() == "guide":
		return d.readGuide(ctx, scheme, names[0])
	case d.session == nil:
		return "", d.absence
	default:
		return d.session.Docs(ctx, scheme, p.kind(), names)
	}
}

// parsePage returns the nearest page even for a path that fits none.
func parsePage(path string) (p page, names []string, exists bool) {
	parts := strings.Split(strings.TrimSuffix(path, "/"), "/")
	var kinds []string
	for _, p := range pages {
		kinds = append(kinds, p.kind())
	}
	p = pages[slices.Index(kinds, suggest.Nearest(plain.Excerpt(parts[0], 40), kinds))]
	if p.kind() != parts[0] || len(parts)-1 != strings.Count(p.path, "{") {
		return p, nil, false
	}
	for _, part := range parts[1:] {
		name, err := url.PathUnescape(part)
		if err != nil || name == "" || len(name) > 500 {
			return p, nil, false
		}
		names = append(names, name)
	}
	return p, names, true
}

//go:embed session.md
var sessionGuide string

const (
	sessionTopic = "session"
	largestGuide = 4 << 20
)

// guides maps each topic to its file. perch's own guide has the file "".
func (d docs) guides(ctx context.Context, scheme string) map[string]string {
	dirs := []string{d.guideDir}
	if d.guideDir == "" && d.session != nil {
		python, _ := d.session.Python(ctx)
		dirs = python.Guides
	}
	files := map[string]string{}
	for _, dir := range dirs {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			path := filepath.Join(dir, entry.Name())
			extension := filepath.Ext(entry.Name())
			info, err := os.Stat(path)
			if err == nil && info.Mode().IsRegular() && info.Size() <= largestGuide && slices.Contains([]string{".md", ".rst", ".txt"}, extension) {
				files[strings.TrimSuffix(entry.Name(), extension)] = path
			}
		}
	}
	if scheme == ownScheme || len(files) == 0 {
		files[sessionTopic] = ""
	}
	return files
}

func guideText(file string) (string, error) {
	if file == "" {
		return sessionGuide, nil
	}
	data, err := os.ReadFile(file)
	return strings.ToValidUTF8(strings.TrimPrefix(string(data), "\uFEFF"), "?"), err
}

func (d docs) listGuides(ctx context.Context, scheme string) string {
	var list strings.Builder
	fmt.Fprintf(&list, "# Guides\n\nRead one as %s://guide/TOPIC.\n\n", scheme)
	files := d.guides(ctx, scheme)
	for _, topic := range slices.Sorted(maps.Keys(files)) {
		text, _ := guideText(files[topic])
		fmt.Fprintf(&list, "- `%s`: %s\n", topic, firstParagraph(text))
	}
	return list.String()
}

func (d docs) readGuide(ctx context.Context, scheme, topic string) (string, error) {
	files := d.guides(ctx, scheme)
	file, found := files[strings.TrimSuffix(topic, ".md")]
	if !found {
		nearest := suggest.Nearest(topic, slices.Sorted(maps.Keys(files)))
		return "", fmt.Errorf("there is no guide %q; the nearest is %s, and %s://guides lists them all", plain.Excerpt(topic, 80), nearest, scheme)
	}
	return guideText(file)
}

// firstParagraph is the first paragraph of prose, after any front matter, headings and badges.
func firstParagraph(text string) string {
	text = strings.ReplaceAll(text, "\r\n", "\n")
	if matter, has := strings.CutPrefix(text, "---\n"); has {
		_, text, _ = strings.Cut(matter, "\n---\n")
	}
	var lines []string
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		switch {
		case line == "" && len(lines) > 0:
			return plain.Excerpt(strings.Join(lines, " "), 600)
		case len(line) >= 3 && strings.Trim(line, "=-~") == "": // It underlines a heading.
			lines = nil
		case line != "" && (len(lines) > 0 || !strings.ContainsAny(line[:1], "#<!") && !strings.HasPrefix(line, "[!")):
			lines = append(lines, line)
		}
	}
	return plain.Excerpt(strings.Join(lines, " "), 600)
}
