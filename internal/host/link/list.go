package link

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"perch/internal/mcp/wire"
)

// maxEntries bounds one list of one server.
const maxEntries = 10_000

// List returns all pages of a list. It stops at a cursor that it has seen, and skips an entry that it has.
func (s *Session) List(ctx context.Context, list wire.List) (entries []json.RawMessage, err error) {
	if s.Capabilities != nil && !s.Offers(list.Capability) {
		return nil, nil
	}
	var params wire.Object
	cursors, keys := map[string]bool{}, map[string]bool{"": true}
	for {
		page, err := s.Call(ctx, Request{Method: list.Method, Params: params})
		if wire.HasCode(err, wire.CodeMethodNotFound) {
			return entries, nil
		}
		if err != nil {
			return nil, fmt.Errorf("it did not list its %s: %w", list.Field, err)
		}
		fields := wire.ObjectOf(page)
		for _, entry := range wire.View(fields.Get(list.Field)).ForEach {
			if key := entry.Get(list.Key).Str; !keys[key] {
				keys[key] = true
				entries = append(entries, wire.Raw(entry))
			}
		}
		if len(entries) > maxEntries || len(cursors) > maxEntries {
			return nil, fmt.Errorf("it has more than the limit of %d %s", maxEntries, list.Field)
		}
		if list == wire.Tools && params == nil {
			s.noteToolsTTL(fields)
		}
		// An empty cursor is one like any other in the modern era. Before, it often stood for none.
		cursor := fields.Text("nextCursor")
		more := cursor != "" || s.IsModern() && string(fields.Get("nextCursor")) == `""`
		if !more || cursors[cursor] {
			return entries, nil
		}
		cursors[cursor] = true
		params = params.With("cursor", cursor)
	}
}

const (
	// usualTTL holds for a server that names none, or zero, which is what the SDKs say by default.
	usualTTL   = time.Minute
	longestTTL = 24 * time.Hour
)

func (s *Session) noteToolsTTL(page wire.Object) {
	if !s.IsModern() || s.Offers("tools.listChanged") {
		return
	}
	ttl := usualTTL
	if milliseconds := wire.View(page.Get("ttlMs")).Int(); milliseconds > 0 {
		ttl = time.Duration(min(milliseconds, longestTTL.Milliseconds())) * time.Millisecond
	}
	s.toolsExpire.Store(new(time.Now().Add(ttl)))
}

// ToolsExpired reports whether the tools that were last listed have outlived their time, at a server that tells of no change.
func (s *Session) ToolsExpired() bool {
	expiry := s.toolsExpire.Load()
	return expiry != nil && time.Now().After(*expiry)
}
