package brain

import (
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
	"perch/internal/proc"
)

// Claude is the Claude CLI. It is handed a request's Servers, and calls their tools itself.
type Claude struct {
	Program
	// Effort, if set, is how hard the model is to think.
	Effort string
	// Conceal, if set, cuts secrets from the results that the CLI tells of.
	Conceal func(string) string
}

// claudeSettings lie beneath the backend's own env.
var claudeSettings = proc.Env{
	// Else "@path" in a prompt, or in a tool's earlier result, has the CLI read that file.
	"CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
	// A call may wait long for its approval, and the gate has its own time-out.
	"MCP_TOOL_TIMEOUT": "86400000", "CLAUDE_CODE_MCP_TOOL_IDLE_TIMEOUT": "0", "CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS": "0",
}

// Respond implements [Brain].
func (b Claude) Respond(ctx context.Context, request Request, emit func(Delta)) (Reply, error) {
	b.Secrets = slices.Concat(b.Secrets, secretsOf(request.Servers))
	answer := newClaudeAnswer(b, emit)
	err := b.inFolder(func(folder string) error {
		cmd, err := b.invocation(folder, request)
		if err != nil {
			return err
		}
		return b.run(ctx, cmd, answer.read)
	})
	return answer.end(err)
}

// invocation writes a run's files in folder, and returns its command.
func (b Claude) invocation(folder string, request Request) (*exec.Cmd, error) {
	servers, system := filepath.Join(folder, "mcp.json"), filepath.Join(folder, "system.txt")
	// Always the same empty folder, since the CLI keeps logs for each one that it has run in.
	dir := filepath.Join(b.Scratch, "empty")
	for _, err := range []error{home.MakePrivate(dir), os.WriteFile(servers, mcpConfig(request.Servers), 0o600), os.WriteFile(system, []byte(request.System), 0o600)} {
		if err != nil {
			return nil, fmt.Errorf("cannot write the files for the brain %s: %w", b.Name, err)
		}
	}
	b.Env, b.Template = claudeSettings.With(b.Env), b.template()
	prompt, flags := claudeInput(request.Messages)
	cmd, err := b.command(dir, prompt)
	if err != nil {
		return nil, err
	}
	has := func(flag string) bool {
		return slices.ContainsFunc(b.Template, func(argument string) bool { return strings.HasPrefix(argument, flag) })
	}
	if !has("-p") && !has("--print") {
		flags = append(flags, "-p")
	}
	if b.Effort != "" && !has("--effort") {
		flags = append(flags, "--effort", b.Effort)
	}
	// The CLI's own prompt is about programming, with the tools that are taken from it here.
	flags = append(flags, map[bool]string{false: "--system-prompt-file", true: "--append-system-prompt-file"}[has("--system-prompt")], system,
		"--output-format", "stream-json", "--verbose", "--include-partial-messages", "--no-session-persistence",
		"--mcp-config", servers, "--strict-mcp-config")
	for i, server := range slices.Sorted(maps.Keys(request.Servers)) {
		if i == 0 {
			flags = append(flags, "--allowedTools")
		}
		flags = append(flags, "mcp__"+claudeSpelling(server))
	}
	// Its shell and its editor would bypass the gate.
	cmd.Args = slices.Concat(cmd.Args, flags, []string{"--tools", ""})
	return cmd, nil
}

// template leaves out the prompt, which goes to stdin, and the choice of a model where there is none.
func (b Claude) template() (kept []string) {
	for _, argument := range b.Template {
		switch unchosen := b.Model == "" && strings.Contains(argument, "{model}"); {
		case unchosen && len(kept) > 0 && kept[len(kept)-1] == "--model":
			kept = kept[:len(kept)-1]
		case len(kept) == 0 || !unchosen && !holdsPrompt(argument):
			kept = append(kept, argument)
		}
	}
	return kept
}

// claudeInput is what the CLI reads on stdin, and the flags that say so.
func claudeInput(messages []Message) (input string, flags []string) {
	var images []Image
	for _, message := range messages {
		images = append(images, message.Images...)
	}
	if input = promptFor(messages); len(images) == 0 {
		return input, nil
	}
	line, _ := json.Marshal(object{"type": "user", "message": anthropicMessage{Role: User, Content: anthropicContent(input, images)}}) // only strings
	return string(line) + "\n", []string{"--input-format", "stream-json"}
}

// mcpConfig gives every entry its type: the CLI drops one with a url that has none, and says nothing.
func mcpConfig(servers map[string]json.RawMessage) []byte {
	typed := object{}
	for name, raw := range servers {
		entry := object{"type": map[bool]string{false: "stdio", true: "http"}[gjson.GetBytes(raw, "url").Exists()]}
		_ = json.Unmarshal(raw, &entry) // the host wrote it
		typed[name] = entry
	}
	config, _ := json.Marshal(object{"mcpServers": typed})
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

// ClaudeName is the name that the Claude CLI gives a server's tool.
func ClaudeName(server, tool string) string {
	return "mcp__" + claudeSpelling(server) + "__" + claudeSpelling(tool)
}

func claudeSpelling(name string) string {
	return strings.Map(func(r rune) rune {
		if isIllegal(r) {
			return '_'
		}
		return r
	}, name)
}
