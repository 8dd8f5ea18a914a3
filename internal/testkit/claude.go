package testkit

import (
	"runtime"
	"strings"
	"testing"

	"perch/internal/proc"
)

// ClaudeCLI is the copy of the real Claude CLI that scripts/test installs.
func ClaudeCLI(t testing.TB) string {
	t.Helper()
	platform := runtime.GOOS + "-" + strings.Replace(runtime.GOARCH, "amd64", "x64", 1)
	return Cached(t, "npm", "node_modules", "@anthropic-ai", "claude-code-"+platform, "claude")
}

// ClaudeEnv has the CLI talk to the brain alone, with an empty home and a dummy key.
func (b *Brain) ClaudeEnv(t testing.TB) proc.Env {
	t.Helper()
	return proc.Env{
		"HOME": t.TempDir(), "ANTHROPIC_API_KEY": "dummy-key", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
		"ANTHROPIC_BASE_URL": strings.TrimSuffix(b.URL, "/v1"),
	}
}

// Pixel is a PNG image of one pixel, in base64.
const Pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
