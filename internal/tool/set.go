package tool

import (
	"context"
	"encoding/json"

	"perch/internal/secret"
)

// Set is the tools of a home, as a turn uses them. What it returns holds no credentials.
type Set interface {
	// List returns the tools that may be called. It tells notify if it has to wait for a server.
	List(ctx context.Context, notify func(string)) (Listing, error)
	// Search returns at most limit tools, the best match first.
	Search(ctx context.Context, query string, limit int) ([]Match, error)
	// Call runs a tool through the gate. Any failure is a result, since the model is to see it.
	Call(ctx context.Context, name string, arguments json.RawMessage, caller Caller) Result
	// Read returns the contents of a server's resource.
	Read(ctx context.Context, server, uri string) (Result, error)
	// Survey describes the Python session, with a closer look at the tables and variables that text
	// names. It runs no code of a model's. It returns nil if there is no session that a model may use.
	Survey(ctx context.Context, text string) (*Workspace, error)

	// HandOff returns the servers as entries of an mcpServers table, for a model that
	// calls them itself. They work until revoke is called. A call that reaches the
	// gate has the caller that callerOf returns for the name of its tool.
	HandOff(ctx context.Context, mode Handoff, callerOf func(name string) Caller) (entries map[string]json.RawMessage, revoke func(), err error)
	// Credentials are the servers' keys, to be cut from the results that such a model reports.
	Credentials() secret.Redactor
}

// Listing is the tools that a model may call, in a steady order.
type Listing struct {
	Tools []Info
	// Instructions are what the servers say of themselves, by their names.
	Instructions map[string]string
	// Absences has a sentence for each server that is left out, with the reason.
	Absences []string
}

// Match is a tool that a search found.
type Match struct {
	Name string
	// Clear says that it fits the query well, and is not merely the best of a bad lot.
	Clear bool
}

// Handoff says which entries [Set.HandOff] returns.
type Handoff string

// The kinds of handoff.
const (
	// EachGated is an entry for each server, which leads through the gate.
	EachGated Handoff = "gated"
	// EachDirect is the servers' own commands and URLs.
	EachDirect Handoff = "direct"
	// SearchOnly is the one entry [SearchEntry], which has search_tools and call_tool, and leads through the gate.
	SearchOnly Handoff = "search"
)

// SearchEntry is the name of the entry that stands for all servers.
const SearchEntry = "perch"
