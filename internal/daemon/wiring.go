package daemon

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"perch/internal/host"
	"perch/internal/secret"
	"perch/internal/tool"
)

// noticeAfter is how long a turn waits in silence before it says what for.
const noticeAfter = time.Second

// hostedTools implements [tool.Set].
type hostedTools struct{ *daemon }

func (t hostedTools) List(ctx context.Context, notify func(string)) (offer tool.Listing, err error) {
	soon, cancel := context.WithTimeout(ctx, noticeAfter)
	defer cancel()
	if t.host.Await(soon, host.TurnGrace) != nil {
		var starting []string
		for _, server := range t.host.Servers() {
			if server.State == host.Starting && server.Tools == 0 {
				starting = append(starting, server.Name)
			}
		}
		notify("Waiting for MCP servers to start: " + strings.Join(starting, ", ") + "…")
		if err := t.host.Await(ctx, host.TurnGrace); err != nil {
			return offer, err
		}
	}
	offer.Instructions, offer.Absences = t.host.Instructions(), t.host.Absences()
	for _, tool := range t.host.Tools() {
		if !tool.Denied {
			offer.Tools = append(offer.Tools, tool.Info)
		}
	}
	return offer, nil
}

func (t hostedTools) Search(ctx context.Context, query string, limit int) (matches []tool.Match, err error) {
	found, _ := t.host.Matches(ctx, query, limit)
	for _, match := range found {
		matches = append(matches, tool.Match{Name: match.Name, Clear: match.Clear})
	}
	return matches, nil
}

func (t hostedTools) Call(ctx context.Context, name string, arguments json.RawMessage, caller tool.Caller) tool.Result {
	result, err := t.host.Call(ctx, name, arguments, caller)
	if err != nil {
		return tool.Result{Text: err.Error(), IsError: true}
	}
	return t.redacted(result)
}

func (t hostedTools) Read(ctx context.Context, server, uri string) (tool.Result, error) {
	result, err := t.host.Read(ctx, server, uri)
	return t.redacted(result), err
}

func (t hostedTools) Credentials() secret.Redactor { return t.host.Credentials() }

// redacted cuts the servers' keys from a result that is to reach a model and the history.
func (t hostedTools) redacted(result tool.Result) tool.Result {
	credentials := t.Credentials()
	result.Text, result.Structured, result.Raw = credentials.Text(result.Text), credentials.JSON(result.Structured), nil
	return result
}
