package server

import (
	"context"
	_ "embed"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"perch/internal/plain"
	"perch/internal/suggest"
)

//go:embed session.md
var sessionGuide string

const (
	sessionTopic = "session"
	largestGuide = 4 << 20
)

// guides maps each topic to its file. That of perch's own guide is "".
func (s *Server) guides(ctx context.Context, scheme string) map[string]string {
	dirs := []string{s.Guides}
	if s.Guides == "" && s.Session != nil {
		python, _ := s.Session.Python(ctx)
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

func (s *Server) listGuides(ctx context.Context, scheme string) string {
	var list strings.Builder
	fmt.Fprintf(&list, "# Guides\n\nRead one as %s://guide/TOPIC.\n\n", scheme)
	files := s.guides(ctx, scheme)
	for _, topic := range slices.Sorted(maps.Keys(files)) {
		text, _ := guideText(files[topic])
		fmt.Fprintf(&list, "- `%s`: %s\n", topic, firstParagraph(text))
	}
	return list.String()
}

func (s *Server) readGuide(ctx context.Context, scheme, topic string) (string, error) {
	files := s.guides(ctx, scheme)
	file, found := files[strings.TrimSuffix(topic, ".md")]
	if !found {
		nearest := suggest.Nearest(topic, slices.Sorted(maps.Keys(files)))
		return "", fmt.Errorf("there is no guide %q; the nearest is %s, and %s://guides lists them all", plain.Excerpt(topic, 80), nearest, scheme)
	}
	return guideText(file)
}

// firstParagraph is the first one of prose: after front matter, headings and badges.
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
		case len(line) >= 3 && strings.Trim(line, "=-~") == "": // it underlines a heading
			lines = nil
		case line != "" && (len(lines) > 0 || !strings.ContainsAny(line[:1], "#<!") && !strings.HasPrefix(line, "[!")):
			lines = append(lines, line)
		}
	}
	return plain.Excerpt(strings.Join(lines, " "), 600)
}
