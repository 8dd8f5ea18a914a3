package gateway

import (
	"crypto/rand"
	"encoding/json"

	"perch/internal/host"
	"perch/internal/mcp/server"
	"perch/internal/mcp/wire"
)

// definitionOf is a tool as the gateway lists it. A client's SDK refuses the
// whole list, and so every server, over one tool that breaks its revision's rules.
func definitionOf(tool host.Tool, modern bool) wire.Object {
	// The host makes the task for a tool that needs one, so the client must not.
	definition := wire.ObjectOf(tool.Definition).Without("execution")
	if schema := definition.Inner("inputSchema"); schema.Get("type") == nil {
		definition = definition.With("inputSchema", schema.With("type", "object"))
	}
	if !modern && tool.NonObjectOutput {
		definition = definition.Without("outputSchema")
	}
	return definition
}

// legacyResult turns structured content that is not an object into text. Only the modern era allows such content.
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
		content = append(content, server.TextBlock(string(structured)))
	}
	return fields.Without("structuredContent").With("content", wire.Array(content)).JSON()
}

// legacyQuestion gives an elicitation by URL the id that 2025-11-25 demands, and that a modern server does not send.
func legacyQuestion(method string, params json.RawMessage) json.RawMessage {
	if fields := wire.ObjectOf(params); method == wire.Elicit && fields.Text("mode") == "url" {
		return fields.Default("elicitationId", rand.Text()).JSON()
	}
	return params
}

var everyCapability = wire.ObjectOf([]byte(`{"tools":{"listChanged":true},"prompts":{"listChanged":true},` +
	`"resources":{"listChanged":true,"subscribe":true},"logging":{},"completions":{}}`))

// appsExtension works through the gateway, since it needs only resources and _meta. Other extensions have methods of their own.
const appsExtension = "io.modelcontextprotocol/ui"

// relayable leaves out of a client's or a server's capabilities what does not work through the gateway.
func relayable(capabilities json.RawMessage) wire.Object {
	declared := wire.ObjectOf(capabilities)
	kept := declared.Without("tasks", "experimental", "extensions")
	if apps := declared.Inner("extensions").Get(appsExtension); apps != nil {
		kept = kept.With("extensions", wire.Object{}.With(appsExtension, apps))
	}
	return kept
}

// capabilitiesFor returns the capabilities of one server's endpoint. Whatever the server
// says, its lists can change there, since the settings can change and it can restart.
func capabilitiesFor(own json.RawMessage) wire.Object {
	capabilities := relayable(own).Default("tools", wire.Empty)
	for _, list := range []wire.List{wire.Tools, wire.Prompts, wire.Resources} {
		if declared := capabilities.Inner(list.Capability); declared != nil {
			capabilities = capabilities.With(list.Capability, declared.With("listChanged", true))
		}
	}
	return capabilities
}

// takesQuestions reports whether a client has declared that it answers elicitations or samplings.
func takesQuestions(capabilities json.RawMessage) bool {
	declared := wire.ObjectOf(capabilities)
	return declared.Inner("elicitation") != nil || declared.Inner("sampling") != nil
}

// takesQuestion reports whether a client has declared that it answers this request of a server.
func takesQuestion(capabilities json.RawMessage, method string, params json.RawMessage) bool {
	needed := map[string]string{wire.Elicit: "elicitation", wire.Sample: "sampling", wire.ListRoots: "roots"}[method]
	declared := wire.ObjectOf(capabilities).Inner(needed)
	question := wire.ObjectOf(params)
	switch {
	case declared == nil:
		return false
	case method == wire.Elicit && question.Text("mode") == "url":
		return declared.Get("url") != nil
	case method == wire.Elicit: // A client that names no mode takes forms.
		return declared.Get("form") != nil || declared.Get("url") == nil
	default:
		return true
	}
}
