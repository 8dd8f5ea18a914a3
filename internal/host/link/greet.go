package link

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"perch/internal/mcp/wire"
	"perch/internal/plain"
)

// capabilities are what perch can do for a server.
var capabilities = json.RawMessage(`{"elicitation":{"form":{},"url":{}},"sampling":{},"roots":{}}`)

// probeTime bounds a request that an older server may ignore.
const probeTime = 3 * time.Second

// initialize greets a server of the first era.
func (s *Session) initialize(ctx context.Context) error {
	s.Revision = ""
	wanted := wire.LastLegacy
	if wire.IsLegacy(s.options.Revision) {
		wanted = s.options.Revision
	}
	params := wire.Object{}.With("protocolVersion", wanted).With("capabilities", capabilities).With("clientInfo", wire.Identity())
	result, err := s.exchange(ctx, Request{Method: wire.Initialize, Params: params})
	if err != nil {
		return err
	}
	fields := wire.ObjectOf(result)
	revision := fields.Text("protocolVersion")
	if !slices.Contains(wire.Revisions, revision) {
		return unknownRevision(revision)
	}
	s.greeted(min(revision, wire.LastLegacy), fields, fields.Get("serverInfo"))
	return s.carrier.send(ctx, wire.Message{Method: wire.Initialized}, nil)
}

// discover greets a modern server.
func (s *Session) discover(ctx context.Context) error {
	s.Revision = wire.Modern
	result, err := s.exchange(ctx, Request{Method: wire.Discover})
	if slices.Contains(revisionsIn(nil, err), wire.Modern) { // it refused the revision, and yet names it
		result, err = s.exchange(ctx, Request{Method: wire.Discover})
	}
	if err != nil {
		return err
	}
	s.revisions = revisionsIn(result, nil)
	if !slices.Contains(s.revisions, wire.Modern) {
		return unknownRevision(strings.Join(s.revisions, ", "))
	}
	fields := wire.ObjectOf(result)
	s.greeted(wire.Modern, fields, fields.Inner("_meta").Get(wire.MetaServerInfo))
	return nil
}

func (s *Session) greeted(revision string, fields wire.Object, info json.RawMessage) {
	s.Greeting = Greeting{
		Revision: revision, Capabilities: bytes.Clone(fields.Get("capabilities")),
		Info: bytes.Clone(info), Instructions: fields.Text("instructions"),
	}
}

func unknownRevision(named string) error {
	return fmt.Errorf("it speaks the revision %q of MCP, and perch only %s", plain.Excerpt(named, 80), strings.Join(wire.Revisions, ", "))
}

// revisionsIn finds those that a server names, in its answer to "server/discover" or in its refusal.
func revisionsIn(result json.RawMessage, err error) (revisions []string) {
	named := wire.View(result).Get("supportedVersions")
	if refusal, ok := err.(*wire.Error); ok && refusal.Code == wire.CodeUnsupportedRevision { //nolint:errorlint // the server's own
		named = wire.View(refusal.Data).Get("supported")
	}
	for _, revision := range named.Array() {
		revisions = append(revisions, strings.Clone(revision.Str))
	}
	return revisions
}

// OtherEra returns a revision of the other era that the server says it speaks, or "".
func (s *Session) OtherEra(ctx context.Context) string {
	if s.IsModern() {
		for _, revision := range wire.Revisions {
			if wire.IsLegacy(revision) && slices.Contains(s.revisions, revision) {
				return revision
			}
		}
		return ""
	}
	if s.Revision != wire.LastLegacy || s.Transport != "stdio" { // one over HTTP was asked first
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, probeTime)
	defer cancel()
	// In a revision that does not exist, the request draws a list of those that do, and changes nothing.
	meta := wire.Object{}.With(wire.MetaRevision, "9999-12-31").With(wire.MetaCapabilities, wire.Empty)
	probe := Request{Method: wire.Discover, Params: wire.Object{}.With("_meta", meta)}
	if slices.Contains(revisionsIn(s.exchange(ctx, probe)), wire.Modern) {
		return wire.Modern
	}
	return ""
}
