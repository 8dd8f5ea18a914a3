package gateway

import (
	"crypto/rand"
	"encoding/json"
	"errors"

	"perch/internal/host"
	"perch/internal/rpc"
)

// definitionOf is a tool as the gateway lists it. A client's SDK refuses the
// whole list, and so every server, over one tool that breaks its revision's rules.
func definitionOf(tool host.Tool, modern bool) rpc.Object {
	// The host runs a task for a tool that needs one, so to a client none does.
	definition := rpc.ObjectOf(tool.Definition).Without("execution")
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
	fields := rpc.ObjectOf(result)
	structured := fields.Get("structuredContent")
	if structured == nil || rpc.View(structured).IsObject() {
		return result
	}
	var content []json.RawMessage
	said := false
	for _, block := range rpc.View(fields.Get("content")).Array() {
		content = append(content, rpc.Raw(block))
		said = said || host.Repeats(block.Get("text").Str, structured)
	}
	if !said {
		content = append(content, textBlock(string(structured)))
	}
	return fields.Without("structuredContent").With("content", rpc.Array(content)).JSON()
}

// legacyQuestion gives an elicitation by URL the id that only 2025-11-25 has, and demands.
func legacyQuestion(method string, params json.RawMessage) json.RawMessage {
	if fields := rpc.ObjectOf(params); method == rpc.Elicit && fields.Text("mode") == "url" {
		return fields.Default("elicitationId", rand.Text()).JSON()
	}
	return params
}

// modernError replaces the codes that the modern era has retired.
func modernError(err error) error {
	failure, ok := errors.AsType[*rpc.Error](err)
	switch {
	case ok && failure.Code == rpc.CodeResourceNotFound:
		return &rpc.Error{Code: rpc.CodeInvalidParams, Message: failure.Message, Data: failure.Data}
	case ok && failure.Code == rpc.CodeVisitRequired:
		return &rpc.Error{Code: rpc.CodeInternalError, Message: failure.Message, Data: failure.Data}
	default:
		return err
	}
}
