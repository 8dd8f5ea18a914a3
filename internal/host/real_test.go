//go:build real

package host_test

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	kit "perch/internal/testkit"
	"perch/internal/tool"
)

func TestRealServers(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kit.Must(t, exec.Command("git", "init", "--quiet", dir).Run())
	f := start(t,
		fmt.Sprintf("name: demo, roots: [%q], ", dir)+kit.NodeServer(t, "mcp-server-everything"),
		"name: files, "+kit.NodeServer(t, "mcp-server-filesystem", dir),
		fmt.Sprintf("name: memory, env: {MEMORY_FILE_PATH: %q}, ", filepath.Join(t.TempDir(), "memory"))+kit.NodeServer(t, "mcp-server-memory"),
		fmt.Sprintf("name: git, command: %q", kit.Cached(t, "python-servers", "bin", "mcp-server-git")))
	progress := make(chan tool.Progress, 100)
	person := wren()
	person.Progress = func(p tool.Progress) { progress <- p }
	for _, step := range [][3]string{
		{"files__write_file", fmt.Sprintf(`{"path":"%s/a.txt","content":"buy milk"}`, dir), "a.txt"},
		{"files__read_text_file", fmt.Sprintf(`{"path":"%s/a.txt"}`, dir), "buy milk"},
		{"git__git_status", fmt.Sprintf(`{"repo_path":%q}`, dir), "a.txt"},
		{"memory__create_entities", `{"entities":[{"name":"wren","entityType":"bird","observations":["small"]}]}`, "wren"},
		{"memory__search_nodes", `{"query":"bird"}`, "small"},
		{"demo__get-tiny-image", "", "[image 1, "},
		{"demo__get-resource-links", `{"count":1}`, "[a link to "},
		{"demo__get-structured-content", `{"location":"Chicago"}`, "temperature"},
		{"demo__trigger-long-running-operation", `{"duration":0.1,"steps":2}`, "completed"},
		{"demo__trigger-elicitation-request", "", "wren"},
		{"demo__trigger-sampling-request", `{"prompt":"say"}`, "a wren"},
		{"demo__simulate-research-query", `{"topic":"wrens","ambiguous":true}`, "Research Report: wrens"}, // runs only as a task
		{"demo__get-roots-list", "", dir},
	} {
		kit.Eventually(t, step[0]+" is listed", func() bool { _, err := f.Find(t.Context(), step[0]); return err == nil })
		result, err := f.Call(t.Context(), step[0], json.RawMessage(step[1]), person)
		if kit.Contains(t, result.Text, step[2]); err != nil || result.IsError {
			t.Errorf("%s: %v", step[0], err)
		}
	}
	if len(progress) != 2 {
		t.Errorf("got %d steps of progress, want 2", len(progress))
	}
}
