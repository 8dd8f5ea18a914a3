// Package setupmcp is `perch mcp`: the tools with which an assistant installs
// and runs the local model.
package setupmcp

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"runtime/debug"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"perch/internal/control"
	"perch/internal/httpx"
	"perch/internal/plain"
	"perch/internal/version"
)

// Prefix begins every diagnostic.
const Prefix = "[perch-mcp] "

const instructions = `perch installs a language model on this machine and serves it through the OpenAI and Anthropic APIs.

The usual flow:
1. Call detect_hardware, then recommend_models.
2. Tell the user which model is recommended, how large its download is and which folder it goes to. Ask before you download.
3. Call install. It runs in the background: call status until install.phase is "started" ("ready" if start was false). After "error" or "interrupted", read install.message; calling install again resumes.
4. If status has advice that begins "to use the GPU through", show the user that command. perch never runs it. Once they have, call install again with the same model.
5. When server.state is "ready", give the user server.urls.browser and, for other programs, openai_base_url, anthropic_base_url and server.model_id.
6. Call stop when the user is done.`

// Serve answers on stdin and stdout until stdin ends, and the calls in flight
// have answered or had a minute to.
func Serve(ctx context.Context, c control.Control, stdin io.Reader, stdout, stderr io.Writer) error {
	s := &server{
		control:  c,
		lifetime: ctx,
		log:      log.New(stderr, Prefix, 0),
		mcp: mcp.NewServer(&mcp.Implementation{Name: "perch", Version: version.String()}, &mcp.ServerOptions{
			Instructions: instructions,
			Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
		}),
	}
	s.addTools()
	err := s.mcp.Run(ctx, &httpx.ToClient{Stdin: stdin, Stdout: stdout, Drain: time.Minute})
	if errors.Is(err, io.EOF) || ctx.Err() != nil {
		return nil
	}
	return err
}

type server struct {
	// lifetime ends every call; the SDK would wait for them.
	lifetime context.Context
	control  control.Control
	log      *log.Logger
	mcp      *mcp.Server
}

// handler does a tool's work. Its error is what cannot be done, and reaches the assistant as isError.
type handler[In, Out any] func(context.Context, *mcp.CallToolRequest, In) (Out, error)

// fallible is a result that may itself be the report of a failure.
type fallible interface{ failed() bool }

// add publishes a tool. Unlike the SDK's own, it answers a bad argument with
// -32602, survives a panic, and gives plain schemas.
func add[In, Out any](s *server, tool mcp.Tool, arguments map[string]*jsonschema.Schema, run handler[In, Out]) {
	input := &jsonschema.Schema{Type: "object", Properties: arguments, AdditionalProperties: &jsonschema.Schema{Not: &jsonschema.Schema{}}}
	tool.InputSchema, tool.OutputSchema = input, outputSchema[Out]()
	s.mcp.AddTool(&tool, func(ctx context.Context, request *mcp.CallToolRequest) (result *mcp.CallToolResult, err error) {
		defer func() {
			if fault := recover(); fault != nil {
				s.log.Printf("%s panicked: %v: %q", tool.Name, fault, debug.Stack())
				result, err = nil, &jsonrpc.Error{Code: jsonrpc.CodeInternalError, Message: fmt.Sprintf("a fault in perch: %v", fault)}
			}
		}()
		in, err := decode[In](input, request.Params.Arguments)
		if err != nil {
			return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: fmt.Sprintf("bad arguments for %s: %v", tool.Name, err)}
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.lifetime, cancel)()
		out, err := run(ctx, request, in)
		if err != nil {
			s.log.Printf("%s: %s", tool.Name, plain.Line(err.Error()))
			return &mcp.CallToolResult{IsError: true, Content: []mcp.Content{&mcp.TextContent{Text: err.Error()}}}, nil
		}
		data, err := json.Marshal(out)
		report, mayFail := any(out).(fallible)
		return &mcp.CallToolResult{
			Content:           []mcp.Content{&mcp.TextContent{Text: string(data)}},
			StructuredContent: json.RawMessage(data),
			IsError:           mayFail && report.failed(),
		}, err
	})
}
