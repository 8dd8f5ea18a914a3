package program

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"perch/internal/home"
	"perch/internal/llm"
	"perch/internal/llm/anthropic"
	"perch/internal/llm/codec"
	"perch/internal/proc"
)

// Claude is the Claude CLI. It is handed a request's Servers, and calls their tools itself.
type Claude struct {
	Program
	// Effort applies to a request that has none of its own.
	Effort llm.Effort
}

// claudeSettings are the CLI's variables, unless the backend's own env sets them.
var claudeSettings = proc.Env{
	// Else "@path" in a prompt, or in a tool's earlier result, has the CLI read that file.
	"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
	// A call may wait long for its approval, and the gate has its own time-out.
	"MCP_TOOL_TIMEOUT": "86400000", "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT": "0", "CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS": "0",
}

// Chat implements [llm.Model].
func (c Claude) Chat(ctx context.Context, request llm.Request, emit func(llm.Event)) (llm.Reply, error) {
	folder, err := c.prepare(request)
	if err != nil {
		return llm.Reply{}, err
	}
	defer os.RemoveAll(folder)
	if request.ToolChoice == llm.MustAnswer {
		request.Servers = nil
	}
	if request.Effort != llm.NoThinking { // which the CLI's flag does not take
		c.Effort = cmp.Or(request.Effort, c.Effort)
	}
	c.Secrets = c.Secrets.With(secretsOf(request.Servers)...)
	cmd, err := c.invocation(folder, request)
	if err != nil {
		return llm.Reply{}, err
	}
	return llm.Bounded(ctx, emit, func(ctx context.Context, emit func(llm.Event)) (llm.Reply, error) {
		answer := newClaudeAnswer(c.Program, emit)
		return answer.end(c.run(ctx, cmd, answer.read))
	})
}

// invocation writes a run's files in folder, and returns its command.
func (c Claude) invocation(folder string, request llm.Request) (*exec.Cmd, error) {
	servers, system := filepath.Join(folder, "mcp.json"), filepath.Join(folder, "system.txt")
	// Always the same empty folder, since the CLI keeps logs for each one that it has run in.
	dir := filepath.Join(c.Scratch, "empty")
	err := cmp.Or(
		home.MakePrivate(dir),
		os.WriteFile(servers, mcpConfig(request.Servers), 0o600),
		os.WriteFile(system, []byte(request.System), 0o600),
	)
	if err != nil {
		return nil, fmt.Errorf("cannot write the files for the brain %s: %w", c.Name, err)
	}
	c.Env = claudeSettings.With(c.Env)
	c.Template = c.template()
	prompt, inputFlags := claudeInput(request.Messages)
	cmd, err := c.command(dir, prompt)
	if err != nil {
		return nil, err
	}
	cmd.Args = slices.Concat(cmd.Args, inputFlags, c.flags(system), claudeToolFlags(servers, request.Servers))
	return cmd, nil
}

// flags are those that make the CLI answer one prompt in events, less what the user's template has.
func (c Claude) flags(systemFile string) (flags []string) {
	has := func(flag string) bool {
		return slices.ContainsFunc(c.Template, func(argument string) bool { return strings.HasPrefix(argument, flag) })
	}
	if !has("-p") && !has("--print") {
		flags = append(flags, "-p")
	}
	if c.Effort != "" && !has("--effort") {
		flags = append(flags, "--effort", string(c.Effort))
	}
	if has("--system-prompt") {
		flags = append(flags, "--append-system-prompt-file", systemFile)
	} else { // the CLI's own prompt is about programming, with the tools that are taken from it here
		flags = append(flags, "--system-prompt-file", systemFile)
	}
	return append(flags, "--output-format", "stream-json", "--verbose", "--include-partial-messages", "--no-session-persistence")
}

// claudeToolFlags give the CLI the servers in configFile, and no other tool: its shell and its editor would bypass the gate.
func claudeToolFlags(configFile string, servers map[string]json.RawMessage) []string {
	flags := []string{"--mcp-config", configFile, "--strict-mcp-config"}
	if len(servers) > 0 {
		flags = append(flags, "--allowedTools")
	}
	for _, server := range slices.Sorted(maps.Keys(servers)) {
		flags = append(flags, "mcp__"+llm.LegalName(server))
	}
	return append(flags, "--tools", "")
}

// template leaves out the prompt, which goes to stdin, and the choice of a model where there is none.
func (c Claude) template() (kept []string) {
	for _, argument := range c.Template {
		unchosen := c.Model == "" && strings.Contains(argument, "{model}")
		switch {
		case unchosen && len(kept) > 0 && kept[len(kept)-1] == "--model":
			kept = kept[:len(kept)-1]
		case len(kept) == 0 || !unchosen && !holdsPrompt(argument):
			kept = append(kept, argument)
		}
	}
	return kept
}

// claudeInput is what the CLI reads on stdin, and the flags that say so.
func claudeInput(messages []llm.Message) (input string, flags []string) {
	var images []llm.Image
	for _, message := range messages {
		images = append(images, message.Images...)
	}
	input = promptFor(messages)
	if len(images) == 0 {
		return input, nil
	}
	line, _ := json.Marshal(codec.Object{"type": "user", "message": codec.Object{"role": llm.User, "content": anthropic.Content(input, images)}}) // only strings
	return string(line) + "\n", []string{"--input-format", "stream-json"}
}

// mcpConfig gives every entry its type: the CLI drops one with a url that has none, and says nothing.
func mcpConfig(servers map[string]json.RawMessage) []byte {
	typed := codec.Object{}
	for name, raw := range servers {
		entry := codec.Object{"type": "stdio"}
		if gjson.GetBytes(raw, "url").Exists() {
			entry["type"] = "http"
		}
		_ = json.Unmarshal(raw, &entry) // the host wrote it
		typed[name] = entry
	}
	config, _ := json.Marshal(codec.Object{"mcpServers": typed})
	return config
}

// secretsOf returns what entries hold in their headers, and a token without its scheme.
func secretsOf(servers map[string]json.RawMessage) (secrets []string) {
	for _, entry := range servers {
		for _, value := range gjson.GetBytes(entry, "headers").ForEach {
			secrets = append(secrets, value.Str[strings.LastIndexByte(value.Str, ' ')+1:])
		}
	}
	return secrets
}
