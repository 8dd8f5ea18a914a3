package plain

import "testing"

func TestText(t *testing.T) {
	for given, want := range map[string]string{
		"a\tb\nç 日本":                  "a\tb\nç 日本",
		"\x1b[31mred\x1b[0m":          "red",
		"\x1b]52;c;Zm9v\x07":          "]52;c;Zm9v",
		"safe\rrm -rf\b\u009b2J":      "saferm -rf2J",
		"abc\u202edcba":               "abcdcba",
		"half a sequence \x1b":        "half a sequence ",
		"a lone byte \x9b of invalid": "a lone byte \ufffd of invalid",
	} {
		if got := Text(given); got != want {
			t.Errorf("Text(%q) = %q, want %q", given, got, want)
		}
	}
	if got := Excerpt("één  twee\ndrie", 9); got != "één twee…" {
		t.Errorf("got the excerpt %q", got)
	}
}
