package link

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"perch/internal/plain"
	"perch/internal/rpc"
)

// capabilities are what perch can do for a server.
var capabilities = json.RawMessage(`{"elicitation":{"form":{},"url":{}},"sampling":{},"roots":{}}`)

// probeTime bounds a request that an older server may ignore.
const probeTime = 3 * time.Second

// initialize greets a server of the first era.
func (s *Session) initialize(ctx context.Context) error {
	s.Revision = ""
	wanted := rpc.LastLegacy
	if rpc.IsLegacy(s.options.Revision) {
		wanted = s.options.Revision
	}
	params := rpc.Object{}.With("protocolVersion", wanted).With("capabilities", capabilities).With("clientInfo", rpc.Identity())
	result, err := s.exchange(ctx, Request{Method: rpc.Initialize, Params: params})
	if err != nil {
		return err
	}
	fields := rpc.ObjectOf(result)
	revision := fields.Text("protocolVersion")
	if !slices.Contains(rpc.Revisions, revision) {
		return unknownRevision(revision)
	}
	s.greeted(min(revision, rpc.LastLegacy), fields, fields.Get("serverInfo"))
	return s.carrier.send(ctx, rpc.Message{Method: rpc.Initialized}, nil)
}

// discover greets a modern server.
func (s *Session) discover(ctx context.Context) error {
	s.Revision = rpc.Modern
	result, err := s.exchange(ctx, Request{Method: rpc.Discover})
	if slices.Contains(revisionsIn(nil, err), rpc.Modern) { // it refused the revision, and yet names it
		result, err = s.exchange(ctx, Request{Method: rpc.Discover})
	}
	if err != nil {
		return err
	}
	s.revisions = revisionsIn(result, nil)
	if !slices.Contains(s.revisions, rpc.Modern) {
		return unknownRevision(strings.Join(s.revisions, ", "))
	}
	fields := rpc.ObjectOf(result)
	s.greeted(rpc.Modern, fields, fields.Inner("_meta").Get(rpc.MetaServerInfo))
	return nil
}

func (s *Session) greeted(revision string, fields rpc.Object, info json.RawMessage) {
	s.Greeting = Greeting{
		Revision: revision, Capabilities: bytes.Clone(fields.Get("capabilities")),
		Info: bytes.Clone(info), Instructions: fields.Text("instructions"),
	}
}

func unknownRevision(named string) error {
	return fmt.Errorf("it speaks the revision %q of MCP, and perch only %s", plain.Excerpt(named, 80), strings.Join(rpc.Revisions, ", "))
}

// revisionsIn finds those that a server names, in its answer to "server/discover" or in its refusal.
func revisionsIn(result json.RawMessage, err error) (revisions []string) {
	named := rpc.View(result).Get("supportedVersions")
	if refusal, ok := err.(*rpc.Error); ok && refusal.Code == rpc.CodeUnsupportedRevision { //nolint:errorlint // the server's own
		named = rpc.View(refusal.Data).Get("supported")
	}
	for _, revision := range named.Array() {
		revisions = append(revisions, strings.Clone(revision.Str))
	}
	return revisions
}

// OtherEra returns a revision of the other era that the server says it speaks, or "".
func (s *Session) OtherEra(ctx context.Context) string {
	if s.IsModern() {
		for _, revision := range rpc.Revisions {
			if rpc.IsLegacy(revision) && slices.Contains(s.revisions, revision) {
				return revision
			}
		}
		return ""
	}
	if s.Revision != rpc.LastLegacy || s.Transport != "stdio" { // one over HTTP was asked first
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, probeTime)
	defer cancel()
	// In a revision that does not exist, the request draws a list of those that do, and changes nothing.
	meta := rpc.Object{}.With(rpc.MetaRevision, "9999-12-31").With(rpc.MetaCapabilities, rpc.Empty)
	probe := Request{Method: rpc.Discover, Params: rpc.Object{}.With("_meta", meta)}
	if slices.Contains(revisionsIn(s.exchange(ctx, probe)), rpc.Modern) {
		return rpc.Modern
	}
	return ""
}
