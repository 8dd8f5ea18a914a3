package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"perch/internal/local/install"
	kit "perch/internal/testkit"
)

// standIns is the config.yaml of so many servers, each with the tools echo and note among a few others.
func standIns(t *testing.T, count int) string {
	lines := []string{"mcp:\n  servers:\n"}
	for i := range count {
		lines = append(lines, fmt.Sprintf("  - {name: s%d, %s}\n", i, kit.MCPServer(t)))
	}
	return strings.Join(lines, "")
}

func (u *user) publishEmbeddingModel(rows int) {
	for name, content := range kit.Checkpoint(rows) {
		u.hub.Add(install.EmbeddingRepo+"/"+name, content)
	}
}

// expectByMeaning searches with a word that no tool has.
func (u *user) expectByMeaning() {
	u.t.Helper()
	r := u.run("tools", "search", "--json", "--limit", "1", "parrot")
	if kit.Lacks(u.t, r.err, "lexical"); gjson.Get(r.out, "#.tool").Raw != `["echo"]` {
		u.t.Fatalf("found %s\n%s", r.out, r.err)
	}
}

func (u *user) expectLexical(why ...string) {
	u.t.Helper()
	r := u.run("tools", "search", "--json", "--limit", "1", "take a", "note")
	kit.Contains(u.t, r.err, append(why, "Search is lexical only")...)
	kit.Contains(u.t, gjson.Get(r.out, "#.[name,server,tool,description]").Raw, `[["mcp__s0__note","s0","note","The <b>note</b> tool."]]`)
}

func TestSearchUsesAnEndpointAndSaysWhenItCannot(t *testing.T) {
	t.Parallel()
	u, service := newUser(t), httptest.NewServer(http.HandlerFunc(kit.ServeEmbeddings))
	defer service.Close()
	if r := u.run("tools", "search", "--json", "anything"); r.out != "[]\n" || !strings.Contains(r.err, "no tools") {
		t.Errorf("got %+v", r)
	}
	u.expectFailure(u.try("tools", "search", " "), 2, "query is empty")
	u.expectFailure(u.try("tools", "search", "--limit", "0", "note"), 2, "--limit")

	use := func(embeddings string) {
		u.configure(standIns(t, 1) + fmt.Sprintf("search: {embeddings: %q}\nllm: {backends: {work: {http: %q}}}", embeddings, service.URL))
	}
	for embeddings, why := range map[string]string{
		"local": "`perch tools index` gets it", "off": "is off", "home:m": `no backend "home"`, "anthropic:m": "no embeddings API", "openai:m": "OPENAI_API_KEY",
	} {
		use(embeddings)
		u.expectLexical(why)
	}
	use("work:m")
	u.expectByMeaning()
	kit.Contains(t, u.run("tools", "index").out, "by meaning")
	service.Close()
	u.expectLexical("the backend work cannot be reached")
}

func TestTheEmbeddingModelComesOnlyWithConsentAndManyTools(t *testing.T) {
	t.Parallel()
	u := newUserWithHub(t)
	u.publishEmbeddingModel(6)
	u.configure(standIns(t, 4))
	u.expectLexical("not installed")
	u.expectFailure(u.try("tools", "index"), 2, "91 MB", "--yes")

	u.configure(standIns(t, 1))
	u.run("setup", "--yes", "--no-start", "--model", "o/r")
	u.expectLexical("not installed")
	u.configure(standIns(t, 4))
	u.run("tools", "list")
	if _, err := os.Stat(u.home.Runtime("embedding")); err == nil {
		t.Error("the model was fetched before a search needed it")
	}
	u.expectByMeaning()

	u.kill(u.pid("--embedding"))
	kit.Eventually(t, "a new engine answers", func() bool { return u.run("tools", "search", "repeat").err == "" })
	u.run("down")
	u.env["HF_HUB_OFFLINE"] = "1"
	u.run("tools", "list")
	kit.Lacks(t, fmt.Sprint(kit.Processes(u.dir)), "--embedding")
	u.expectByMeaning()
}

func TestToolsIndexGetsTheModelAndAnEngineOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	u := newUserWithHub(t)
	u.configure(standIns(t, 1))
	u.expectFailure(u.try("tools", "index", "--yes"), 1, install.EmbeddingRepo, "HF_ENDPOINT", "search.embeddings")
	u.publishEmbeddingModel(6)
	term := u.inTerminal("tools", "index")
	term.expect("[Y/n]", "\n")
	term.expect("by words and by meaning")
	term.expectExit(0)
	u.expectByMeaning()
}
