package host

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
)

// Result is what a tool returned, as text for a model or a person.
type Result struct {
	Text    string `json:"text"`
	IsError bool   `json:"is_error"`
}

func render(result *mcp.CallToolResult, redact func(string) string) Result {
	var parts []string
	for _, content := range result.Content {
		parts = append(parts, renderBlock(content))
	}
	if result.StructuredContent != nil {
		encoded, _ := json.Marshal(result.StructuredContent) // it was decoded from JSON
		data := gjson.ParseBytes(encoded).Value()
		if !slices.ContainsFunc(parts, func(text string) bool { return repeats(text, data) }) {
			parts = append(parts, string(encoded))
		}
	}
	text := strings.Join(parts, "\n")
	if result.IsError { // errors often quote the request that failed
		text = redact(text)
	}
	return Result{Text: text, IsError: result.IsError}
}

func renderBlock(content mcp.Content) string {
	switch block := content.(type) {
	case *mcp.TextContent:
		return block.Text
	case *mcp.ImageContent:
		return fmt.Sprintf("[an image, %s, %d bytes, which is not shown]", block.MIMEType, len(block.Data))
	case *mcp.AudioContent:
		return fmt.Sprintf("[audio, %s, %d bytes, which is not played]", block.MIMEType, len(block.Data))
	case *mcp.ResourceLink:
		return fmt.Sprintf("[a link to %s: %s]", block.Name, block.URI)
	case *mcp.EmbeddedResource:
		if resource := block.Resource; resource != nil && resource.Blob == nil {
			return resource.Text
		}
		return "[a binary resource, which is not shown]"
	default:
		return "[content of a kind that is not shown]"
	}
}

// repeats reports whether structured data says no more than text: it is the
// same JSON, or a wrapper of one field around it.
func repeats(text string, data any) bool {
	var parsed any
	isJSON := json.Unmarshal([]byte(text), &parsed) == nil
	same := func(value any) bool {
		str, isString := value.(string)
		return isString && str == text || isJSON && reflect.DeepEqual(parsed, value)
	}
	if wrapper, ok := data.(map[string]any); ok && len(wrapper) == 1 {
		for _, value := range wrapper {
			if same(value) {
				return true
			}
		}
	}
	return same(data)
}
