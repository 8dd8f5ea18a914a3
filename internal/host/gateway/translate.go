package gateway

import (
	"crypto/rand"
	"encoding/json"
	"errors"

	"perch/internal/host"
	"perch/internal/mcp/wire"
)

// definitionOf is a tool as the gateway lists it. A client's SDK refuses the
// whole list, and so every server, over one tool that breaks its revision's rules.
func definitionOf(tool host.Tool, modern bool) wire.Object {
	// The host runs a task for a tool that needs one, so to a client none does.
	definition := wire.ObjectOf(tool.Definition).Without("execution")
	if schema := definition.Inner("inputSchema"); schema.Get("type") == nil {
		definition = definition.With("inputSchema", schema.With("type", "object"))
	}
	if !modern && tool.LooseOutput {
		definition = definition.Without("outputSchema")
	}
	return definition
}

// legacyResult makes text of structured content that is no object, which only the modern era allows.
func legacyResult(result json.RawMessage) json.RawMessage {
	fields := wire.ObjectOf(result)
	structured := fields.Get("structuredContent")
	if structured == nil || wire.View(structured).IsObject() {
		return result
	}
	var content []json.RawMessage
	said := false
	for _, block := range wire.View(fields.Get("content")).Array() {
		content = append(content, wire.Raw(block))
		said = said || host.Repeats(block.Get("text").Str, structured)
	}
	if !said {
		content = append(content, textBlock(string(structured)))
	}
	return fields.Without("structuredContent").With("content", wire.Array(content)).JSON()
}

// legacyQuestion gives an elicitation by URL the id that only 2025-11-25 has, and demands.
func legacyQuestion(method string, params json.RawMessage) json.RawMessage {
	if fields := wire.ObjectOf(params); method == wire.Elicit && fields.Text("mode") == "url" {
		return fields.Default("elicitationId", rand.Text()).JSON()
	}
	return params
}

// modernError replaces the codes that the modern era has retired.
func modernError(err error) error {
	failure, ok := errors.AsType[*wire.Error](err)
	switch {
	case ok && failure.Code == wire.CodeResourceNotFound:
		return &wire.Error{Code: wire.CodeInvalidParams, Message: failure.Message, Data: failure.Data}
	case ok && failure.Code == wire.CodeVisitRequired:
		return &wire.Error{Code: wire.CodeInternalError, Message: failure.Message, Data: failure.Data}
	default:
		return err
	}
}
