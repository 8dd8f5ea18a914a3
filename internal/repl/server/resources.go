package server

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"perch/internal/mcp/wire"
	"perch/internal/plain"
	"perch/internal/repl/output"
	"perch/internal/suggest"
)

const (
	ownScheme = "perch"
	markdown  = "text/markdown"
)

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

func (s *Server) schemes() (schemes []string) {
	for _, name := range append(slices.Clip(s.Packages), ownScheme) {
		if !slices.Contains(schemes, schemeOf(name)) {
			schemes = append(schemes, schemeOf(name))
		}
	}
	return schemes
}

// resources lists either the templates or the others.
func (s *Server) resources(templates bool) (list []wire.Object) {
	key := wire.Resources.Key
	if templates {
		key = wire.Templates.Key
	}
	for _, scheme := range s.schemes() {
		for _, p := range pages {
			if strings.Contains(p.path, "{") == templates {
				list = append(list, wire.Object{}.With(key, scheme+"://"+p.path).With("name", scheme+" "+p.kind()).
					With("description", p.description).With("mimeType", markdown))
			}
		}
	}
	return list
}

func (s *Server) readResource(x *exchange) (wire.Object, error) {
	x.taken()
	uri := x.params.Text("uri")
	text, err := s.read(x.wanted, uri)
	if err != nil {
		refusal := &wire.Error{Code: wire.CodeResourceNotFound, Message: err.Error(), Data: wire.Object{}.With("uri", uri).JSON()}
		if x.modern {
			refusal.Code = wire.CodeInvalidParams
		}
		return nil, refusal
	}
	return wire.Object{}.With("contents", []wire.Object{wire.Object{}.With("uri", uri).With("mimeType", markdown).With("text", text)}), nil
}

func (s *Server) readDocs(x *exchange, uri string) answer {
	x.taken()
	text, err := s.read(x.wanted, uri)
	if err != nil {
		return failure(err)
	}
	return answer{text: output.Clipped(text)}
}

func (s *Server) read(ctx context.Context, uri string) (string, error) {
	scheme, path, found := strings.Cut(uri, "://")
	if !found {
		scheme, path = ownScheme, uri
	}
	scheme = schemeOf(scheme)
	if s.Session == nil && scheme != ownScheme {
		return "", s.absence
	}
	if !slices.Contains(s.schemes(), scheme) {
		return "", fmt.Errorf("there is no documentation under %s://; begin with %s://guides", plain.Excerpt(scheme, 40), s.schemes()[0])
	}
	p, names, err := parsePage(path)
	switch {
	case err != nil:
		return "", fmt.Errorf("there is no such resource; the nearest is %s://%s", scheme, p.path)
	case p.kind() == "guides":
		return s.listGuides(ctx, scheme), nil
	case p.kind() == "guide":
		return s.readGuide(ctx, scheme, names[0])
	case s.Session == nil:
		return "", s.absence
	default:
		return s.Session.Docs(ctx, scheme, p.kind(), names)
	}
}

var errNoPage = errors.New("no such page")

// parsePage returns the nearest page even for a path that fits none.
func parsePage(path string) (p page, names []string, err error) {
	parts := strings.Split(strings.TrimSuffix(path, "/"), "/")
	var kinds []string
	for _, p := range pages {
		kinds = append(kinds, p.kind())
	}
	p = pages[slices.Index(kinds, suggest.Nearest(plain.Excerpt(parts[0], 40), kinds))]
	if p.kind() != parts[0] || len(parts)-1 != strings.Count(p.path, "{") {
		return p, nil, errNoPage
	}
	for _, part := range parts[1:] {
		name, err := url.PathUnescape(part)
		if err != nil || name == "" || len(name) > 500 {
			return p, nil, errNoPage
		}
		names = append(names, name)
	}
	return p, names, nil
}
