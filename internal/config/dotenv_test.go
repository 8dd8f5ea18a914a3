package config

import (
	"maps"
	"regexp"
	"strings"
	"testing"
)

func FuzzDotenv(f *testing.F) {
	for _, seed := range []string{
		"export DEMO=\"a b\" # note\n", "A=pa$SWORD1#2\nB='x\ny'\nA=2", "OPEN=\"never\\\"\nsk-alone\n=\n", "set  X = “y”\t#\n\n#", "A=\"\\\\\\n\" b\n",
	} {
		f.Add(seed)
	}
	// A warning is made of fixed words, names and numbers, and so repeats no value.
	warning := regexp.MustCompile(`^\.env, line \d+: (\w+ is also set on line \d+ \(which is ignored\)|(this is not NAME=value|the value)[a-z ',;]+ \(this line is ignored\))$`)
	f.Fuzz(func(t *testing.T, text string) {
		values, warnings := parseDotenv(".env", text)
		for _, text := range warnings {
			if !warning.MatchString(text) {
				t.Errorf("the warning %q may repeat a value", text)
			}
		}
		if !isPlainText(text) || strings.Contains(text, "\r") {
			return
		}
		written, err := setVariables(".env", "", values)
		if again, warnings := parseDotenv(".env", written); err != nil || len(warnings) > 0 || !maps.Equal(again, values) {
			t.Errorf("%q was written as %q, and read as %q (%v)", values, written, again, err)
		}
	})
}
