package link

import (
	"context"
	"encoding/json"
	"fmt"

	"perch/internal/rpc"
)

// maxEntries bounds one list of one server.
const maxEntries = 10_000

// List returns all pages of a list. It stops at a cursor that it has seen, and skips an entry that it has.
func (s *Session) List(ctx context.Context, list rpc.List) (entries []json.RawMessage, err error) {
	if s.Capabilities != nil && !s.Offers(list.Capability) {
		return nil, nil
	}
	var params rpc.Object
	cursors, keys := map[string]bool{"": true}, map[string]bool{"": true}
	for {
		page, err := s.Call(ctx, Request{Method: list.Method, Params: params})
		if rpc.HasCode(err, rpc.CodeMethodNotFound) {
			return entries, nil
		}
		if err != nil {
			return nil, fmt.Errorf("it did not list its %s: %w", list.Field, err)
		}
		fields := rpc.ObjectOf(page)
		for _, entry := range rpc.View(fields.Get(list.Field)).ForEach {
			if key := entry.Get(list.Key).Str; !keys[key] {
				keys[key] = true
				entries = append(entries, rpc.Raw(entry))
			}
		}
		if len(entries) > maxEntries || len(cursors) > maxEntries {
			return nil, fmt.Errorf("it has more than the limit of %d %s", maxEntries, list.Field)
		}
		cursor := fields.Text("nextCursor")
		if cursors[cursor] {
			return entries, nil
		}
		cursors[cursor] = true
		params = params.With("cursor", cursor)
	}
}
