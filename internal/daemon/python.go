package daemon

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"perch/internal/config"
	"perch/internal/host"
	"perch/internal/mcp/wire"
	"perch/internal/repl/session"
	"perch/internal/tool"
)

// longestCell takes the place of the usual time-out, since a cell may train a model.
const longestCell = 7 * 24 * time.Hour

func (d *daemon) pythonChanged() {
	if _, err := d.reload(); err != nil {
		slog.Warn("the Python session has changed, but the servers stay as they were", "error", err)
	}
}

// withPython adds the live Python session to the servers of the settings, unless another server has its name.
func (d *daemon) withPython(cfg *config.Config) *config.Config {
	d.python.Refresh()
	live, with := d.python.Current(), *cfg
	entry := config.NewServer(config.SessionName)
	usualTimeout := entry.Timeout
	if i, err := cfg.MCP.Find(entry.Name); err == nil {
		entry = cfg.MCP.Servers[i]
		if !entry.IsSession() {
			return cfg
		}
		with.MCP.Servers = slices.Delete(slices.Clone(cfg.MCP.Servers), i, i+1)
	}
	if live == nil {
		return &with
	}
	entry.Socket, entry.Protocol = live.Socket, wire.Modern
	if entry.Timeout == usualTimeout {
		entry.Timeout = longestCell
	}
	if !live.Sandboxed {
		entry.Caution = "This Python is not sandboxed: its code can do all that you can, with your files, accounts and network."
	}
	with.MCP.Servers = append(slices.Clip(with.MCP.Servers), entry)
	return &with
}

// pythonTools implements [session.Tools].
func (d *daemon) pythonTools(ctx context.Context, request session.ToolRequest) (json.RawMessage, error) {
	d.refresh()
	if request.Op == session.CallTool {
		return d.callFromPython(ctx, request)
	}
	if err := d.host.Await(ctx, host.ListGrace); err != nil {
		return nil, err
	}
	tools := d.host.Tools()
	limit := len(tools)
	if request.Op == session.SearchTools {
		tools, _ = d.host.Search(ctx, request.Query, len(tools)) // all, since some may be out of reach
		limit = request.Limit
	}
	found := []session.Tool{}
	for _, tool := range tools {
		ownSession := request.Op == session.SearchTools && d.isOwnSession(request, tool.Server)
		if request.Reaches(tool.Server) && !ownSession && len(found) < limit {
			found = append(found, session.Tool{Server: tool.Server, Tool: tool.Tool, Description: tool.Description, Schema: tool.InputSchema})
		}
	}
	return json.Marshal(found)
}

func (d *daemon) isOwnSession(request session.ToolRequest, server string) bool {
	live := d.python.Current()
	hosted, err := d.host.Server(server)
	return err == nil && live != nil && live.ID == request.Session && hosted.Entry().Socket == live.Socket
}

func (d *daemon) callFromPython(ctx context.Context, request session.ToolRequest) (json.RawMessage, error) {
	if !request.Reaches(request.Server) {
		return nil, fmt.Errorf("the server %q is out of reach from this sandbox; `perch sandbox --allow-tools %[1]s` grants it", request.Server)
	}
	if d.isOwnSession(request, request.Server) {
		return nil, errors.New("a cell cannot call back into its own session, which is busy with that cell; run the code directly")
	}
	server, err := d.host.Server(request.Server)
	if err != nil {
		return nil, err
	}
	tool, err := server.Find(ctx, request.Tool)
	if err != nil {
		return nil, err
	}
	result, err := d.host.CallTool(ctx, tool, request.Arguments, d.callerOf(request.Author))
	return result.Raw, err
}

// callerOf says who answers for the calls that a cell makes. While the call that sent the cell is
// running, that call's caller does. Later, its questions go to the dashboard's inbox.
func (d *daemon) callerOf(author session.Author) tool.Caller {
	caller, inTurn := d.host.CallerOf(author.Ticket)
	if author.Person {
		caller = tool.Caller{Ask: d.questions.AskOwnCall}
	} else if !inTurn {
		caller = tool.Caller{Ask: d.questions.Ask}
	}
	caller.Name = "Python: " + author.String()
	return caller
}
