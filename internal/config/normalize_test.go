package config

import (
	"log/slog"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.yaml.in/yaml/v3"
)

// novel has the kinds of field that no setting has yet.
type novel struct {
	Temperature float64            `yaml:"temperature"`
	Seed        *uint32            `yaml:"seed"`
	Pin         *bool              `yaml:"pin"`
	Weights     map[string]float32 `yaml:"weights"`
	Ports       map[int]string     `yaml:"ports"`
	Level       slog.Level         `yaml:"level"`
	Address     netip.Addr         `yaml:"address"`
	Extra       any                `yaml:"extra"`
	Sandbox     *novelSandbox      `yaml:"sandbox"`
}

type novelSandbox struct {
	IdleTimeout time.Duration `yaml:"idle_timeout"`
}

func decodeNovel(t *testing.T, text string) (got novel, warnings []string, err error) {
	t.Helper()
	document, err := parseYAML(text)
	if err != nil {
		t.Fatal(err)
	}
	warnings, err = decodeNode("f", document.Content[0], &got)
	return got, warnings, err
}

func TestAFieldOfANewTypeIsReadAndWritten(t *testing.T) {
	want := novel{
		Temperature: 0.7, Seed: new(uint32(7)), Pin: new(false), Weights: map[string]float32{"a": 1.5}, Ports: map[int]string{80: "web"},
		Level: slog.LevelWarn, Address: netip.IPv6Loopback(), Extra: map[string]any{"k": []any{1}}, Sandbox: &novelSandbox{90 * time.Second},
	}
	got, warnings, err := decodeNovel(t, `{Temperature: 0.7, seed: 7, pin: No, weights: {a: 1.5}, ports: {80: web},
level: warn, address: "::1", extra: {k: [1]}, sandbox: {idleTimeout: 90, idle: 1}}`)
	if diff := cmp.Diff(want, got, cmpopts.EquateComparable(netip.Addr{})); err != nil || diff != "" {
		t.Error(err, diff)
	}
	if len(warnings) != 1 || !strings.Contains(warnings[0], `line 2: the key "idle" is unknown`) {
		t.Errorf("got the warnings %q", warnings)
	}

	var written yaml.Node
	setFields(&written, want, novel{}, novel{})
	text := joinLines(render(&written, ""))
	if again, _, err := decodeNovel(t, text); err != nil || !reflect.DeepEqual(want, again) {
		t.Errorf("got %+v, %v from:\n%s", again, err, text)
	}
}

func TestABadValueOfANewTypeNamesItsLineAndIsNotRepeated(t *testing.T) {
	for _, key := range []string{"temperature", "seed", "pin", "ports", "sandbox"} {
		_, _, err := decodeNovel(t, "\n"+key+": hush")
		if err == nil || !strings.HasPrefix(err.Error(), "f, line 2: "+key+" must") || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: got %v", key, err)
		}
	}
}
