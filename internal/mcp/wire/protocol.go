package wire

import (
	"encoding/json"
	"slices"

	"perch/internal/version"
)

// The revisions of MCP fall into two eras. In the first, a session begins with
// "initialize", and a server may send requests of its own. In the modern one,
// each request describes its client, and a server asks by answering "input_required".
const (
	LastLegacy = "2025-11-25"
	Modern     = "2026-07-28"
)

// Revisions lists those that perch speaks, the latest first.
var Revisions = []string{Modern, LastLegacy, "2025-06-18", "2025-03-26", "2024-11-05"}

// IsLegacy reports whether a revision is a known one of the first era.
func IsLegacy(revision string) bool { return slices.Contains(Revisions[1:], revision) }

// The keys in _meta that belong to one hop, and that a relay replaces.
const (
	MetaRevision     = "io.modelcontextprotocol/protocolVersion"
	MetaCapabilities = "io.modelcontextprotocol/clientCapabilities"
	MetaClientInfo   = "io.modelcontextprotocol/clientInfo"
	MetaServerInfo   = "io.modelcontextprotocol/serverInfo"
	MetaLogLevel     = "io.modelcontextprotocol/logLevel"
	MetaSubscription = "io.modelcontextprotocol/subscriptionId"
	MetaTask         = "io.modelcontextprotocol/related-task"
	MetaProgress     = "progressToken"
)

// The methods that perch does more with than pass on.
const (
	Initialize  = "initialize"
	Initialized = "notifications/initialized"
	Discover    = "server/discover"
	Ping        = "ping"
	Cancelled   = "notifications/cancelled"
	Progress    = "notifications/progress"
	Log         = "notifications/message"
	SetLogLevel = "logging/setLevel"

	CallTool     = "tools/call"
	GetPrompt    = "prompts/get"
	ReadResource = "resources/read"
	Complete     = "completion/complete"

	Subscribe        = "resources/subscribe"
	Unsubscribe      = "resources/unsubscribe"
	Listen           = "subscriptions/listen"
	Acknowledged     = "notifications/subscriptions/acknowledged"
	ResourceUpdated  = "notifications/resources/updated"
	ToolsChanged     = "notifications/tools/list_changed"
	PromptsChanged   = "notifications/prompts/list_changed"
	ResourcesChanged = "notifications/resources/list_changed"

	Elicit    = "elicitation/create"
	Sample    = "sampling/createMessage"
	ListRoots = "roots/list"

	TaskResult = "tasks/result"
	CancelTask = "tasks/cancel"
)

// The resultTypes of the modern era. By InputRequired a server asks its questions.
const (
	Completed     = "complete"
	InputRequired = "input_required"
)

// Empty is a result that says nothing.
var Empty = json.RawMessage("{}")

// Identity is how perch introduces itself, as a client and as a server.
func Identity() Object { return Object{}.With("name", "perch").With("version", version.String()) }

// Subject is the member of a request's params that names what it acts on. Only
// such a request may lead a server to ask a question.
func Subject(method string) string {
	switch method {
	case CallTool, GetPrompt:
		return "name"
	case ReadResource:
		return "uri"
	default:
		return ""
	}
}

// CapabilityFor names what a client declares if it can answer a server's question.
func CapabilityFor(method string) string {
	return map[string]string{Elicit: "elicitation", Sample: "sampling", ListRoots: "roots"}[method]
}

var logLevels = []string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}

// Severity ranks a log level from 1 up. What is none has 0.
func Severity(level string) int { return slices.Index(logLevels, level) + 1 }

// CheckLogLevel refuses what is none.
func CheckLogLevel(level string) error {
	if Severity(level) == 0 {
		return Errorf(CodeInvalidParams, "the log level is not one of MCP, such as debug, info or error")
	}
	return nil
}
