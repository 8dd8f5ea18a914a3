//go:build real

package e2e

import (
	"fmt"
	"testing"

	"github.com/tidwall/gjson"

	kit "perch/internal/testkit"
)

// read returns a resource's text, or the error's message.
func (c *coder) read(uri string) string {
	reply := c.exchange(c.t.Context(), fmt.Sprintf(`{"jsonrpc":"2.0","id":"r","method":"resources/read","params":{"uri":%q}}`, uri))
	return gjson.Get(reply, "result.contents.0.text").Str + gjson.Get(reply, "error.message").Str
}

func TestAPackageIsLoadedAndDocumented(t *testing.T) {
	t.Parallel()
	u := newPythonUser(t, "8")
	for name, text := range map[string]string{
		"sim_kit/__init__.py":     `"""Simulations."""`,
		"sim_kit/broken.py":       "import absent",
		"sim_kit/script.py":       "raise SystemExit(2)",
		"sim_kit/__main__.py":     "raise SystemExit('must not run')",
		"sim_kit/net/__init__.py": "\"\"\"Networks,\nin brief.\n\nNetworks at length.\"\"\"\nfrom os.path import join\ndef plan(): pass\ndef print(): pass",
		"sim_kit/run.py": `loaded = []
def load_opp_file(path): loaded.append(path)
def plan(steps: int = 3):
    """Plans a run. It is quick.

    The plan at length."""
class Workspace:
    """Holds projects.

    The workspace at length."""
    def open(self, name):
        """Opens a project. It may be new.

        Opening at length."""`,
		"doc/concepts.md": "# Concepts\n\nWhat a run\nis.\n\nConcepts at length.",
		"a.opp":           "not Python",
		"first.py":        "space = Workspace()",
		"faulty.py":       "1/0",
	} {
		kit.Write(t, u.path(name), text)
	}
	c, repl := u.headless("--package", "sim_kit", "--load", "*.opp", "--load", "f*.py")
	c.expect("loaded, type(space).__name__, 'join' in dir(), print.__module__", "(['a.opp'], 'Workspace', False, 'builtins')")
	kit.Contains(t, repl.text(), "sim_kit.broken is skipped", "sim_kit.script is skipped", "ZeroDivisionError", "faulty.py did not load")
	kit.Contains(t, c.exchange(t.Context(), `{"jsonrpc":"2.0","id":1,"method":"resources/list"}`), "sim-kit://packages", "perch://guides")

	c.call("execute_python", `{"code":"while True: pass","wait_seconds":0}`)
	for _, page := range []struct{ uri, has, lacks string }{
		{"sim-kit://guides", "- `concepts`: What a run is.", "at length"},
		{"sim-kit://guide/concepts", "Concepts at length", "session"},
		{"perch://guides", "- `session`: You share", "at length"},
		{"sim-kit://packages", "- `sim_kit.net`: Networks, in brief.", "at length"},
		{"sim-kit://package/net", "Networks at length", "join"},
		{"sim-kit://package/sim_kit.run", "## class Workspace\n\nHolds projects.\n\n- `open`: Opens a project.\n", "at length"},
		{"perch://package/run", "- `plan(steps: int = 3)`: Plans a run.\n", "quick"},
		{"sim-kit://class/Workspace", "The workspace at length.\n\n## Methods\n\n- `open(self, name)`: Opens a project. It may be new.", "Opening"},
		{"sim-kit://method/sim_kit.run.Workspace/open", "Opening at length", "Holds"},
		{"sim-kit://function/run.plan", "The plan at length", "Holds"},
		{"sim-kit://function/plan", "sim_kit.net.plan, sim_kit.run.plan", "Plans"},
		{"sim-kit://class/Worksapce", "the nearest: Workspace", "Holds"},
		{"sim-kit://method/Workspace/opn", "the nearest: open", "Opens"},
		{"sim-kit://guide/..%2Ffirst", "the nearest is concepts", "space ="},
		{"sim-kit://klass/Workspace", "sim-kit://class/{class_name}", "Holds"},
		{"other://guides", "begin with sim-kit://guides", "concepts"},
	} {
		text := c.read(page.uri)
		kit.Contains(t, text, page.has)
		kit.Lacks(t, text, page.lacks)
	}
	kit.Contains(t, c.call("check_python", "{}").text, "busy", "space (Workspace)")
}

func TestTheDocumentationOfPandasAndNetworkX(t *testing.T) {
	t.Parallel()
	u := newPythonUser(t, "9")
	kit.Write(t, u.path("mine", "tips.md"), "Use Parquet.")
	c, _ := u.headless("--package", "pandas", "--package", "networkx", "--guides", "mine")
	c.expect("DataFrame is pandas.DataFrame, shortest_path(path_graph(3), 0, 2)", "(True, [0, 1, 2])")
	for uri, part := range map[string]string{
		"pandas://guides":                          "- `tips`: Use Parquet.",
		"pandas://packages":                        "- `pandas.io.json`",
		"pandas://package/pandas":                  "## class DataFrame\n\nTwo-dimensional",
		"pandas://class/DataFrame":                 "- `groupby(",
		"pandas://method/Series/value_counts":      "Examples",
		"pandas://function/read_csv":               "comma-separated",
		"pandas://function/read_cvs":               "the nearest: read_csv",
		"networkx://package/shortest_paths":        "networkx.algorithms.shortest_paths.astar",
		"networkx://function/shortest_path":        "Compute shortest paths",
		"perch://method/networkx.DiGraph/add_edge": "Add an edge",
	} {
		kit.Contains(t, c.read(uri), part)
	}
	kit.Lacks(t, c.read("networkx://packages"), "`pandas", ".tests")
	if long := c.call("read_docs", `{"uri":"networkx://package/networkx"}`).text; len(long) < 50<<10 || len(long) > 64<<10 {
		t.Errorf("read_docs gave %d bytes", len(long))
	}
}
