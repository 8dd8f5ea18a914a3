package host

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"perch/internal/proc"
	"perch/internal/transport"
	"perch/internal/version"
)

// lastHandshakeRevision is the newest revision that begins with "initialize".
const lastHandshakeRevision = "2025-11-25"

// exitGrace is how long a server has to exit after its stdin closes, and again after SIGTERM.
const exitGrace = time.Second

// connection is a session with a server, and the process behind it, if any.
type connection struct {
	session *mcp.ClientSession
	child   *proc.Child
	pipes   []io.Closer // stdin first
}

// connect opens a session. It offers "initialize" first, because older servers
// hang or exit on the newer "server/discover", and newer ones answer it with an error.
func connect(ctx context.Context, l launch, log io.Writer, toolsChanged func()) (*connection, error) {
	client := mcp.NewClient(&mcp.Implementation{Name: "perch", Version: version.String()}, &mcp.ClientOptions{
		Capabilities:           &mcp.ClientCapabilities{},
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { toolsChanged() },
	})
	conn, err := dial(ctx, client, l, log, lastHandshakeRevision)
	if _, refused := errors.AsType[*jsonrpc.Error](err); refused {
		if newer, newerErr := dial(ctx, client, l, log, ""); newerErr == nil {
			return newer, nil
		}
	}
	return conn, err
}

func dial(ctx context.Context, client *mcp.Client, l launch, log io.Writer, revision string) (*connection, error) {
	conn := &connection{}
	var way mcp.Transport = &mcp.StreamableClientTransport{
		Endpoint: l.url, MaxEventSize: transport.MaxMessageSize,
		HTTPClient: &http.Client{Transport: headerAdder(l.headers)},
	}
	var err error
	if l.url == "" {
		if way, err = conn.spawn(l, log); err != nil {
			return nil, err
		}
	}
	if conn.session, err = client.Connect(ctx, way, &mcp.ClientSessionOptions{ProtocolVersion: revision}); err != nil {
		err = cmp.Or(context.Cause(ctx), conn.exit(), err)
		conn.close()
		return nil, err
	}
	return conn, nil
}

func (c *connection) spawn(l launch, log io.Writer) (mcp.Transport, error) {
	// Not the command's own pipes: waiting for it would close them on an unread last reply.
	childIn, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer childIn.Close()
	stdout, childOut, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, stdin.Close())
	}
	defer childOut.Close()
	c.pipes = []io.Closer{stdin, stdout}

	stderr := &redactor{next: log, redact: l.redact}
	cmd := exec.Command(l.program, l.args...)
	cmd.Env, cmd.Dir = l.baseEnv.With(l.env).List(), l.dir
	cmd.Stdin, cmd.Stdout, cmd.Stderr = childIn, childOut, stderr
	if c.child, err = proc.Start(cmd); err != nil {
		c.close()
		return nil, err
	}
	c.pipes = append(c.pipes, stderr)
	return &transport.ToServer{Stdin: stdin, Stdout: stdout, Stray: &redactor{next: log, redact: l.redact}}, nil
}

// exit says how the process ended, or is nil if it lives on.
func (c *connection) exit() error {
	if c.child == nil {
		return nil
	}
	select {
	case <-c.child.Done():
		return fmt.Errorf("it exited (%w)", cmp.Or(c.child.Err(), errors.New("exit status 0")))
	case <-time.After(exitGrace / 2): // its output ends a moment before it does
		return nil
	}
}

// close ends the process as the protocol asks: stdin closes, then SIGTERM, then SIGKILL.
func (c *connection) close() {
	if c.child != nil {
		_ = c.pipes[0].Close()
		select {
		case <-c.child.Done():
		case <-time.After(exitGrace):
			c.child.Stop(exitGrace)
		}
	}
	for _, pipe := range c.pipes {
		_ = pipe.Close()
	}
	if c.session != nil {
		// Closing waits for the calls in flight, which a remote server may never answer.
		closed := make(chan struct{})
		go func() { _ = c.session.Close(); close(closed) }()
		select {
		case <-closed:
		case <-time.After(exitGrace):
		}
	}
}

// headerAdder sends headers, which may be secrets, to the host first asked and to no other.
type headerAdder map[string]string

func (headers headerAdder) RoundTrip(request *http.Request) (*http.Response, error) {
	first := request
	for first.Response != nil {
		first = first.Response.Request
	}
	if first.URL.Host == request.URL.Host && first.URL.Scheme == request.URL.Scheme {
		request = request.Clone(request.Context())
		for name, value := range headers {
			request.Header.Set(name, value)
		}
	}
	return http.DefaultTransport.RoundTrip(request)
}

// redactor passes on whole lines without their secrets.
type redactor struct {
	next   io.Writer
	redact func(string) string

	mu      sync.Mutex
	pending []byte
}

// longestLine is how much is held back while waiting for a line's end.
const longestLine = 64 << 10

func (r *redactor) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pending = append(r.pending, p...)
	if len(r.pending) > longestLine {
		r.flush(len(r.pending))
	}
	r.flush(bytes.LastIndexByte(r.pending, '\n') + 1)
	return len(p), nil
}

func (r *redactor) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.pending) > 0 {
		r.pending = append(r.pending, '\n')
		r.flush(len(r.pending))
	}
	return nil
}

func (r *redactor) flush(n int) {
	if n > 0 {
		_, _ = io.WriteString(r.next, r.redact(string(r.pending[:n])))
		r.pending = bytes.Clone(r.pending[n:])
	}
}
