package proc

import "testing"

func TestArgumentsOfAWindowsScriptStayText(t *testing.T) {
	for arg, want := range map[string]string{
		`@scope/pkg`: `@scope/pkg`,
		`two words`:  `"two words"`,
		``:           `""`,
		`a&calc`:     `"a&calc"`,
		`a"&calc&"`:  `"a""&calc&"""`,
		`a\"b`:       `"a\\""b"`,
		`C:\my dir\`: `"C:\my dir\\"`,
		`%PATH%`:     `"%%cd:~,%PATH%%cd:~,%"`,
		`k=v`:        `"k=v"`,
	} {
		got, err := BatchLine(`C:\Program Files\hello.CMD`, []string{arg})
		if want := `cmd.exe /d /e:on /v:off /s /c ""C:\Program Files\hello.CMD" ` + want + `"`; got != want || err != nil {
			t.Errorf("%s gave %s (%v), want %s", arg, got, err, want)
		}
	}
	if _, err := BatchLine("hello.bat", []string{"a\ncalc"}); err == nil {
		t.Error("a line break was let through")
	}
	if got, err := BatchLine("node.exe", []string{"a\nb"}); got != "" || err != nil {
		t.Errorf("a program that is no script gave %q, %v", got, err)
	}
}
