package doctor_test

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"perch/internal/agent/routing"
	"perch/internal/api"
	"perch/internal/control"
	"perch/internal/doctor"
	"perch/internal/host"
	kit "perch/internal/testkit"
	"perch/internal/testkit/daemontest"
)

func TestMain(m *testing.M) { daemontest.Main(m) }

// newControl returns a new home's control. No program is on PATH.
func newControl(t *testing.T) control.Control {
	h := kit.Home(t)
	for _, name := range []string{"PATH", "VIRTUAL_ENV", "CONDA_PREFIX"} {
		t.Setenv(name, "")
	}
	return control.Control{Home: h, Client: api.NewClient(h)}
}

// examine returns the report with a line for each check, and fails the test if it breaks the rules of every report.
func examine(t *testing.T, c control.Control) string {
	t.Helper()
	report := doctor.Run(t.Context(), c)
	var text strings.Builder
	for _, check := range report.Checks {
		if (check.Status == doctor.OK) != (check.Mend == "") {
			t.Errorf("a fault, and only a fault, has a mend: %+v", check)
		}
		fmt.Fprintf(&text, "%s %s[%s]: %s → %s\n", check.Status, check.Name, check.Subject, check.Detail, check.Mend)
	}
	if report.OK == strings.Contains("\n"+text.String(), "\nbroken ") {
		t.Errorf("OK is %t for:\n%s", report.OK, &text)
	}
	return text.String()
}

func TestAHomeThatWasNeverUsedIsNotCreated(t *testing.T) {
	c := newControl(t)
	kit.Must(t, os.RemoveAll(string(c.Home)))
	kit.Contains(t, examine(t, c), "so the defaults hold", "broken model[]: no model is installed", "warning python[]", "ok daemon[]: it has never run")
	if _, err := os.Stat(string(c.Home)); err == nil {
		t.Error("the home was created")
	}
}

func TestADaemonThatWasStartedForTheChecksIsEnded(t *testing.T) {
	c := newControl(t)
	kit.Write(t, c.Home.Config(), "llm: {routing: {chat: 'script:tiny:1b'}, backends: {script: {http: '"+kit.NewBrain(t).URL+"'}}}\n")
	report := examine(t, c)
	kit.Contains(t, report, "ok model[]: none is installed", "it was not running, and starts", "ok brains[script:tiny:1b]")
	kit.Lacks(t, report, "broken")
	if wasRunning, _ := c.Down(t.Context()); wasRunning {
		t.Error("the daemon was left running")
	}
}

func TestUnreadableSettingsAreOneFaultAndLeaveTheFilesChecked(t *testing.T) {
	c := newControl(t)
	kit.Write(t, c.Home.Config(), "llm: [")
	kit.Must(t, os.Chmod(kit.Write(t, c.Home.Secrets(), ""), 0o644))
	report := examine(t, c)
	kit.Contains(t, report, "broken config[]", "warning daemon[]", "may get your secrets → run `chmod 600 '"+c.Home.Secrets()+"'`")
	if n := strings.Count(report, "broken "); n != 2 {
		t.Errorf("%d parts are broken:\n%s", n, report)
	}
}

func TestServersAndBrainsAreJudgedAsTheDaemonSeesThem(t *testing.T) {
	c := newControl(t)
	mux := daemontest.Start(t, c.Home, api.Daemon{Servers: []host.ServerStatus{
		{Name: "up", State: host.Ready, Tools: 2}, {Name: "slow", State: host.Starting}, {Name: "locked", State: host.NeedsLogin},
		{Name: "down", State: host.Failed, Error: "it ended; it is\nodd; install it"},
	}})
	daemontest.Answer(mux, api.ListTools, nil)
	daemontest.Answer(mux, api.Brains, routing.Overview{
		Routes:    []routing.Route{{Choice: routing.Choice{Target: "locked:m"}}, {Choice: routing.Choice{Target: "open:typo"}}},
		Fallbacks: []routing.Choice{{Target: "locked:m"}, {Target: "keyless:m", Problem: "it has no key"}, {Target: "open:m"}},
	})
	api.ListModels.Serve(mux, func(_ context.Context, backend string) (api.Listing, error) {
		if backend == "locked" {
			return api.Listing{Status: http.StatusUnauthorized, Refusal: "the key is wrong"}, nil
		}
		return api.Listing{Targets: []string{"open:m"}}, nil
	})
	report := examine(t, c)
	kit.Contains(t, report,
		"ok servers[up]: 2 tools", "warning servers[slow]", "broken servers[locked]: it needs a login → run `perch servers login locked`",
		"broken servers[down]: it ended; it is odd → install it\n",
		"broken brains[locked:m]: the key is wrong", "warning brains[open:typo]", "warning brains[keyless:m]: it has no key", "ok brains[open:m]",
	)
	kit.Lacks(t, report, "warning brains[locked:m]")
}

func TestPythonIsJudgedByItsVersionAndItsModules(t *testing.T) {
	c := newControl(t)
	kit.Write(t, c.Home.Config(), "llm: [") // No daemon is started then.
	for script, want := range map[string]string{
		"echo 3.12 IPython pip": "with IPython", "echo 3.12 pip": "perch supplies IPython", "echo 3.12": "has no IPython, nor pip",
		"echo 3.7 IPython": "older than Python 3.8", "echo it is damaged; exit 1": "does not run: it is damaged",
	} {
		t.Setenv("PATH", filepath.Dir(kit.Script(t, t.TempDir(), "python3", script)))
		kit.Contains(t, examine(t, c), want)
	}
}
