package sandbox

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"perch/internal/mcp/wire"
	"perch/internal/repl/registry"
	"perch/internal/repl/session"
	"perch/internal/repl/sockets"
)

// Confined reports whether this process runs in a sandbox, which shows as a read-only
// mount at [sockets.Sentinel]. A plain file there does not count, since anyone could have left it.
func Confined() bool {
	mounts, _ := os.ReadFile("/proc/self/mountinfo")
	return mountsSentinel(string(mounts))
}

func mountsSentinel(mountinfo string) (readOnly bool) {
	for line := range strings.Lines(mountinfo) {
		if fields := strings.Fields(line); len(fields) > 5 && fields[4] == sockets.Sentinel {
			readOnly = slices.Contains(strings.Split(fields[5], ","), "ro") // the last mount hides the earlier ones
		}
	}
	return readOnly
}

// brokerSocket is where a sandbox reaches its broker. Tests replace it.
var brokerSocket = "/.perch/outside.sock"

// HasBroker reports whether this process runs under `perch sandbox`, and so has a broker.
func HasBroker() bool {
	_, err := os.Lstat(brokerSocket)
	return err == nil
}

func callBroker(ctx context.Context, path string, in any) (io.ReadCloser, error) {
	return sockets.Post(ctx, brokerSocket, path, wire.Encode(in), "`perch sandbox` does not answer")
}

// Tools is [session.Tools] inside the sandbox.
func Tools(ctx context.Context, request session.ToolRequest) (json.RawMessage, error) {
	body, err := callBroker(ctx, toolsPath, request)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(body)
}

// Expose makes a socket in [sockets.Dir] reachable from outside until ctx ends, and returns its path there.
func Expose(ctx context.Context, socket string) (path string, isDefault bool, err error) {
	body, err := callBroker(ctx, exposePath, filepath.Base(socket))
	if err != nil {
		return "", false, err
	}
	var reply exposed
	err = json.NewDecoder(body).Decode(&reply)
	return reply.Path, reply.Default, err
}

// Register lists a session in the home outside, until ctx ends.
func Register(ctx context.Context, entry registry.Entry) error {
	_, err := callBroker(ctx, registerPath, entry)
	return err
}
