//go:build real

package e2e

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	kit "perch/internal/testkit"
	"perch/internal/testkit/browse"
)

// markup is in every text that the talkative server controls. If a page took it for HTML, it would have an element x-bad.
const markup = `"'><x-bad>a</x-bad><img src=x onerror=alert(1)>`

func (u *user) openDashboard(path string) browse.Page {
	u.t.Helper()
	p := browse.Open(u.t, u.loginLink())
	if path != "/" {
		p.Go(path)
	}
	return p
}

func (u *user) loginLink() string { return strings.TrimSpace(u.run("open", "--no-browser").out) }

// expectText waits until selector shows the markup as text, and checks that nothing on the page was made of it.
func expectText(p browse.Page, selector string) {
	p.T.Helper()
	p.Sees(selector, markup)
	if p.Eval(`document.querySelector("x-bad, [onerror]") == null`) != true {
		p.T.Errorf("markup became HTML by the time of %s", selector)
	}
}

func smallPNG(t *testing.T) []byte {
	var data bytes.Buffer
	kit.Must(t, png.Encode(&data, image.NewGray(image.Rect(0, 0, 120, 60))))
	return data.Bytes()
}

// talkative is an MCP server that uses all that a server can send.
type talkative struct {
	URL string
	// cancelled gets a value when the call of "slow" is given up.
	cancelled chan struct{}
}

func newTalkative(t *testing.T) *talkative {
	s := &talkative{cancelled: make(chan struct{}, 1)}
	server := mcp.NewServer(&mcp.Implementation{Name: markup, Version: markup}, &mcp.ServerOptions{Instructions: markup})
	says := func(text string) *mcp.CallToolResult {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
	}
	fields := json.RawMessage(fmt.Sprintf(`{"type":"object","required":["name"],"properties":{
		"name":{"type":"string","title":%[1]s,"description":%[1]s},"action":{"type":"string","enum":["a",%[1]s]},
		"age":{"type":"integer","minimum":18},"agree":{"type":"boolean"}}}`, kit.JSON(markup)))
	add := func(name string, readOnly bool, run func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error)) {
		server.AddTool(&mcp.Tool{Name: name, Description: markup, InputSchema: fields, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: readOnly, Title: markup}}, run)
	}
	add(markup, false, func(_ context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return says(markup + string(call.Params.Arguments)), nil
	})
	add("draw", true, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		result := says(markup)
		result.Content = append(result.Content, &mcp.ImageContent{MIMEType: "image/png", Data: smallPNG(t)},
			&mcp.ImageContent{MIMEType: "image/svg+xml", Data: []byte(`<svg xmlns="http://www.w3.org/2000/svg" onload="alert(1)"/>`)})
		return result, nil
	})
	add("refuse", true, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return nil, fmt.Errorf("no %s", markup)
	})
	add("slow", true, func(ctx context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		_ = call.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: call.Params.GetProgressToken(), Progress: 2, Total: 5, Message: markup})
		<-ctx.Done()
		s.cancelled <- struct{}{}
		return nil, ctx.Err()
	})
	add("ask", true, func(ctx context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		answer, err := call.Session.Elicit(ctx, &mcp.ElicitParams{Message: markup, RequestedSchema: fields})
		return says(kit.JSON(answer)), err
	})
	add("sample", true, func(ctx context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		answer, err := call.Session.CreateMessage(ctx, &mcp.CreateMessageParams{ //nolint:staticcheck // servers still sample
			MaxTokens: 20, SystemPrompt: markup, Messages: []*mcp.SamplingMessage{{Role: "user", Content: &mcp.TextContent{Text: "a sample"}}}, //nolint:staticcheck // as above
		})
		return says(kit.JSON(answer)), err
	})
	server.AddPrompt(&mcp.Prompt{Name: "review" + markup, Description: markup, Arguments: []*mcp.PromptArgument{{Name: "topic", Description: markup, Required: true}}},
		func(_ context.Context, request *mcp.GetPromptRequest) (*mcp.GetPromptResult, error) {
			return &mcp.GetPromptResult{Messages: []*mcp.PromptMessage{{Role: "user", Content: &mcp.TextContent{Text: "Review " + request.Params.Arguments["topic"]}}}}, nil
		})
	server.AddResource(&mcp.Resource{Name: markup, URI: "notes://today", Description: markup}, func(context.Context, *mcp.ReadResourceRequest) (*mcp.ReadResourceResult, error) {
		return &mcp.ReadResourceResult{Contents: []*mcp.ResourceContents{{URI: "notes://today", Text: "the notes of today"}}}, nil
	})
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(func() { web.CloseClientConnections(); web.Close() })
	s.URL = web.URL
	return s
}
