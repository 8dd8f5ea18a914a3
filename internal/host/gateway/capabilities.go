package gateway

import (
	"encoding/json"

	"perch/internal/mcp/wire"
)

var everyCapability = wire.ObjectOf([]byte(`{"tools":{"listChanged":true},"prompts":{"listChanged":true},` +
	`"resources":{"listChanged":true,"subscribe":true},"logging":{},"completions":{}}`))

// appsExtension needs only resources and _meta. Others bring methods of their own.
const appsExtension = "io.modelcontextprotocol/ui"

// passable leaves out of a client's or a server's capabilities what does not work through the gateway.
func passable(capabilities json.RawMessage) wire.Object {
	declared := wire.ObjectOf(capabilities)
	kept := declared.Without("tasks", "experimental", "extensions")
	if apps := declared.Inner("extensions").Get(appsExtension); apps != nil {
		kept = kept.With("extensions", wire.Object{}.With(appsExtension, apps))
	}
	return kept
}

// capabilitiesFor are those of one server's endpoint. Its lists change when the
// settings do or it restarts, whatever it says itself.
func capabilitiesFor(own json.RawMessage) wire.Object {
	capabilities := passable(own).Default("tools", wire.Empty)
	for _, list := range []wire.List{wire.Tools, wire.Prompts, wire.Resources} {
		if declared := capabilities.Inner(list.Capability); declared != nil {
			capabilities = capabilities.With(list.Capability, declared.With("listChanged", true))
		}
	}
	return capabilities
}

// answersQuestions reports whether the client has declared that it answers any that a call may lead to.
func (c *client) answersQuestions() bool {
	declared := wire.ObjectOf(c.capabilities)
	return declared.Inner("elicitation") != nil || declared.Inner("sampling") != nil
}

// answers reports whether the client has declared that it answers this question.
func (c *client) answers(method string, params json.RawMessage) bool {
	declared := wire.ObjectOf(c.capabilities).Inner(wire.CapabilityFor(method))
	question := wire.ObjectOf(params)
	switch {
	case declared == nil:
		return false
	case method == wire.Elicit && question.Text("mode") == "url":
		return declared.Get("url") != nil
	case method == wire.Elicit: // to name no mode is to take forms
		return declared.Get("form") != nil || declared.Get("url") == nil
	default:
		return true
	}
}
