package markup

import "strings"

// Splice changes the end of an element's content. Only the end of a growing answer changes.
type Splice struct {
	// Path leads to the element that changes: each step is the index of a child element.
	Path []int `json:"path"`
	// Keep is how many of its child elements stay. HTML replaces all that follows them.
	Keep int    `json:"keep"`
	HTML string `json:"html"`
}

// level is an element whose end tag has not been read yet.
type level struct {
	children int // the elements that have ended within it
	settled  int // where the last of them ended, or else where its content begins
}

// Diff returns the splices that turn old into fresh, the innermost first. Both
// must come from this package, in whose HTML every "<" begins a tag.
func Diff(old, fresh string) []Splice {
	same := 0
	for same < min(len(old), len(fresh)) && old[same] == fresh[same] {
		same++
	}
	open, at := []level{{}}, 0
	for end, depth := nextTag(fresh, 0); end > 0 && end <= same; end, depth = nextTag(fresh, at) {
		at = end
		if depth > 0 {
			open = append(open, level{settled: end})
			continue
		}
		open = open[:len(open)+depth]
		open[len(open)-1] = level{children: open[len(open)-1].children + 1, settled: end}
	}
	path := make([]int, len(open))
	for i, element := range open {
		path[i] = element.children
	}

	var splices []Splice
	from := open[len(open)-1].settled
	keep := path[len(open)-1]
	for i := len(open) - 1; ; i-- {
		contentEnd, end := closing(fresh, from)
		splices = append(splices, Splice{Path: path[:i], Keep: keep, HTML: fresh[from:contentEnd]})
		if i == 0 {
			return splices
		}
		from, keep = end, path[i-1]+1
	}
}

// nextTag returns the end of the first tag at or after from, or zero, and how that tag changes the nesting depth.
func nextTag(html string, from int) (end, depth int) {
	start := strings.IndexByte(html[from:], '<')
	if start < 0 {
		return 0, 0
	}
	start += from
	end = start + strings.IndexByte(html[start:], '>') + 1
	switch tag := html[start:end]; {
	case tag[1] == '/':
		return end, -1
	case tag == "<hr>" || tag == "<br>" || strings.HasPrefix(tag, "<input"):
		return end, 0
	}
	return end, 1
}

// closing finds the end tag of the element that is open at from, or the end of html.
func closing(html string, from int) (start, end int) {
	for open := 1; open > 0; {
		next, depth := nextTag(html, from)
		if next == 0 {
			return len(html), len(html)
		}
		from, open = next, open+depth
	}
	return strings.LastIndexByte(html[:from], '<'), from
}
