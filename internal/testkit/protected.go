package testkit

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
)

// Protected is an MCP server that wants a login. Its tool "whoami" needs the scope
// "read", and answers with the token's scopes; "write" needs the scope "write".
type Protected struct {
	// URL is its endpoint.
	URL string
	// Metadata is what it publishes by RFC 9728, at MetadataPath. Change them before the first request.
	Metadata     map[string]any
	MetadataPath string
	// Terse leaves the address of the metadata, and the scope, out of a 401.
	Terse bool
}

// newProtected serves a server whose tokens check turns into their scopes.
func newProtected(t testing.TB, issuer string, check func(token string) (scope string, valid bool)) *Protected {
	p := &Protected{MetadataPath: "/.well-known/oauth-protected-resource/mcp"}
	tools := mcp.NewServer(&mcp.Implementation{Name: "protected"}, nil)
	for _, name := range []string{"whoami", "write"} {
		tool := &mcp.Tool{Name: name, InputSchema: map[string]any{"type": "object"}, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: name == "whoami"}}
		tools.AddTool(tool, func(_ context.Context, call *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: "signed in with " + call.Extra.Header.Get("X-Scope")}}}, nil
		})
	}
	endpoint := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, &mcp.StreamableHTTPOptions{Stateless: true})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == p.MetadataPath {
			_, _ = io.WriteString(w, JSON(p.Metadata))
			return
		}
		if r.URL.Path != "/mcp" {
			http.NotFound(w, r)
			return
		}
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		scope, valid := check(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
		switch {
		case !valid && p.Terse:
			w.WriteHeader(http.StatusUnauthorized)
		case !valid:
			w.Header().Set("WWW-Authenticate", fmt.Sprintf(`Bearer scope="read", resource_metadata="http://%s%s"`, r.Host, p.MetadataPath))
			w.WriteHeader(http.StatusUnauthorized)
		case gjson.GetBytes(body, "params.name").Str == "write" && !slices.Contains(strings.Fields(scope), "write"):
			w.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope="write"`)
			w.WriteHeader(http.StatusForbidden)
		default:
			r.Header.Set("X-Scope", scope)
			endpoint.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	defer server.Start() // last, so that its handler sees all that is set here
	p.URL = "http://" + server.Listener.Addr().String() + "/mcp"
	p.Metadata = map[string]any{"resource": p.URL, "authorization_servers": []string{issuer}, "scopes_supported": []string{"read"}}
	return p
}

// Consent is a person who opens a provider's page and agrees. It returns the
// page that their browser ends on.
func Consent(t testing.TB, address string) (status int, page string) {
	t.Helper()
	cookies, _ := cookiejar.New(nil)
	browser := &http.Client{Jar: cookies, Transport: &http.Transport{DisableKeepAlives: true}}
	for method := http.MethodGet; ; method = http.MethodPost {
		request, err := http.NewRequestWithContext(t.Context(), method, address, nil)
		Must(t, err)
		response, err := browser.Do(request)
		Must(t, err)
		body, err := io.ReadAll(response.Body)
		_ = response.Body.Close()
		Must(t, err)
		if address = response.Request.URL.String(); method == http.MethodPost || !bytes.Contains(body, []byte(`id="allow"`)) {
			return response.StatusCode, string(body)
		}
	}
}
