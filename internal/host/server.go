package host

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"perch/internal/config"
	"perch/internal/logfile"
	"perch/internal/plain"
	"perch/internal/watch"
)

const (
	maxTools = 10_000
	// A server that ends is started again after a pause that doubles up to the longest.
	firstPause   = 250 * time.Millisecond
	longestPause = 2 * time.Minute
)

// server is one configured server. Its goroutine alone opens and closes its connection.
type server struct {
	name    string
	launch  launch
	logPath string
	// lifetime ends when the server is removed or changed, and done is closed after that.
	lifetime context.Context
	cancel   context.CancelFunc
	done     chan struct{}

	mu      watch.Monitor
	rules   config.Server // the policy, the time-out and the choice of tools
	state   State
	problem string
	tried   bool // it has started, or failed, at least once
	conn    *connection
	tools   []Tool
}

func newServer(entry config.Server, l launch, logPath string) *server {
	s := &server{name: entry.Name, launch: l, logPath: logPath, done: make(chan struct{}), rules: entry, state: Starting}
	s.lifetime, s.cancel = context.WithCancel(context.Background())
	switch {
	case l.disabled:
		s.state, s.tried = Disabled, true
	case l.problem != "":
		s.state, s.problem, s.tried = Failed, l.problem, true
	}
	return s
}

func (s *server) run(predecessor *server) {
	defer close(s.done)
	if predecessor != nil {
		<-predecessor.done
	}
	if s.launch.disabled || s.launch.problem != "" {
		return
	}
	defer s.fail("it was stopped")
	log, err := logfile.Open(s.logPath)
	if err != nil {
		s.fail(err.Error())
		<-s.lifetime.Done()
		return
	}
	defer log.Close()
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		var recent logfile.Recent
		began := time.Now()
		wasReady, err := s.serve(io.MultiWriter(log, &recent))
		if s.lifetime.Err() != nil {
			return
		}
		problem := s.launch.redact(plain.Line(err.Error()))
		if lines := recent.Lines(); len(lines) > 0 {
			problem += ": " + plain.Excerpt(strings.Join(lines[max(0, len(lines)-3):], " | "), 400)
		}
		if wasReady && time.Since(began) > 10*pause {
			pause = firstPause
		}
		if !wasReady || pause > 2*time.Second {
			s.fail(problem)
		}
		select {
		case <-time.After(pause):
		case <-s.lifetime.Done():
			return
		}
	}
}

// serve keeps one connection, and its list of tools, until it ends.
func (s *server) serve(log io.Writer) (wasReady bool, err error) {
	timedOut := fmt.Errorf("it did not answer within %v; raise its startup_timeout if it is only slow", s.launch.startupTimeout)
	starting, cancel := context.WithTimeoutCause(s.lifetime, s.launch.startupTimeout, timedOut)
	defer cancel()
	toolsChanged := make(chan struct{}, 1)
	conn, err := connect(starting, s.launch, log, func() {
		select {
		case toolsChanged <- struct{}{}:
		default:
		}
	})
	if err != nil {
		return false, err
	}
	defer conn.close()
	tools, err := s.listTools(starting, conn.session)
	if err != nil {
		return false, cmp.Or(context.Cause(starting), conn.exit(), err)
	}
	s.mu.Change(func() { s.state, s.problem, s.tried, s.conn, s.tools = Ready, "", true, conn, tools })

	ended := make(chan error, 1)
	go func() { ended <- conn.session.Wait() }()
	for {
		select {
		case <-s.lifetime.Done():
			return true, nil
		case err := <-ended:
			s.lose(conn)
			return true, cmp.Or(conn.exit(), err, errors.New("it closed the connection"))
		case <-toolsChanged:
			listing, cancel := context.WithTimeout(s.lifetime, s.launch.startupTimeout)
			if tools, err := s.listTools(listing, conn.session); err == nil {
				s.mu.Change(func() { s.tools = tools })
			}
			cancel()
		}
	}
}

// lose notes that a connection is dead. The tools stay on offer: a call waits for the restart.
func (s *server) lose(conn *connection) {
	s.mu.Change(func() {
		if s.conn == conn {
			s.state, s.conn = Starting, nil
		}
	})
}

func (s *server) fail(problem string) {
	s.mu.Change(func() { s.state, s.problem, s.tried, s.conn, s.tools = Failed, problem, true, nil, nil })
}

// listTools stops at a cursor that it has seen, and skips a name that it has.
func (s *server) listTools(ctx context.Context, session *mcp.ClientSession) (tools []Tool, err error) {
	if offers := session.InitializeResult().Capabilities; offers != nil && offers.Tools == nil {
		return nil, nil
	}
	cursors, names := map[string]bool{}, map[string]bool{}
	for cursor := ""; !cursors[cursor]; {
		cursors[cursor] = true
		page, err := session.ListTools(ctx, &mcp.ListToolsParams{Cursor: cursor})
		if err != nil {
			return nil, fmt.Errorf("it did not list its tools: %w", err)
		}
		for _, tool := range page.Tools {
			if tool == nil || names[tool.Name] {
				continue
			}
			names[tool.Name] = true
			schema, _ := json.Marshal(tool.InputSchema) // it was decoded from JSON
			tools = append(tools, Tool{
				Server: s.name, Tool: tool.Name, Description: tool.Description, InputSchema: schema,
				ReadOnly: tool.Annotations != nil && tool.Annotations.ReadOnlyHint, owner: s,
			})
		}
		if len(tools) > maxTools {
			return nil, fmt.Errorf("it has more than the limit of %d tools", maxTools)
		}
		cursor = page.NextCursor
	}
	return tools, nil
}

func (s *server) setRules(entry config.Server) { s.mu.Change(func() { s.rules = entry }) }

func (s *server) currentRules() config.Server {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.rules
}

// offered returns the tools that include and exclude leave.
func (s *server) offered() (tools []Tool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, tool := range s.tools {
		matches := func(pattern string) bool {
			matched, _ := path.Match(strings.ReplaceAll(pattern, "/", "\x00"), strings.ReplaceAll(tool.Tool, "/", "\x00"))
			return matched || pattern == tool.Tool
		}
		if (len(s.rules.Include) == 0 || slices.ContainsFunc(s.rules.Include, matches)) && !slices.ContainsFunc(s.rules.Exclude, matches) {
			tool.Denied = s.rules.Approve == config.ApproveDeny
			tools = append(tools, tool)
		}
	}
	return tools
}

func (s *server) status() ServerStatus {
	count := len(s.offered())
	s.mu.Lock()
	defer s.mu.Unlock()
	return ServerStatus{Name: s.name, State: s.state, Tools: count, Error: s.problem}
}

func (s *server) settle(ctx context.Context) error {
	return s.mu.Await(ctx, func() bool { return s.tried })
}

// connection waits for a server that is restarting.
func (s *server) connection(ctx context.Context) (conn *connection, err error) {
	var problem string
	err = s.mu.Await(ctx, func() bool {
		conn, problem = s.conn, s.problem
		return s.state != Starting
	})
	if err == nil && conn == nil {
		err = errors.New(problem)
	}
	return conn, err
}
