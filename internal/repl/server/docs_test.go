package server

import (
	"strings"
	"testing"
)

func FuzzPage(f *testing.F) {
	for _, path := range []string{"guides", "guide/a%20b", "method/A/b", "class/", "klass/A", "", "function/%zz"} {
		f.Add(path)
	}
	f.Fuzz(func(t *testing.T, path string) {
		if p, names, exists := parsePage(path); exists && (len(names) != strings.Count(p.path, "{") || !strings.HasPrefix(path, p.kind())) {
			t.Errorf("%q became %s with %q", path, p.path, names)
		}
	})
}

func TestAGuideIsSummedUpByItsFirstProse(t *testing.T) {
	for _, guide := range []string{
		"One\ntwo.", "# Title\nOne two.\n\nMore.", "---\r\ntitle: x\r\n---\r\n\r\nOne\r\ntwo.\r\n\r\nMore.",
		"=====\nTitle\n=====\n\nOne two.", "# Title\n\n[![badge](a)](b)\n<!-- note -->\n\nOne two.\n",
	} {
		if got := firstParagraph(guide); got != "One two." {
			t.Errorf("%q gave %q", guide, got)
		}
	}
}
