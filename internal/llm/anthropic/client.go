// Package anthropic is the wire format of Anthropic's Messages API, in both directions.
//
// [Client] is a model behind that API. It is made of a request's body and a
// [Stream], which also reads what the Claude CLI passes on. [Exchange] is the
// server's side of one request, for the front.
package anthropic

import (
	"context"
	"fmt"
	"net/http"

	"perch/internal/llm"
	"perch/internal/llm/codec"
	"perch/internal/llm/remote"
)

type object = codec.Object

// Client is a model behind a Messages API.
type Client struct {
	remote.Endpoint
	Is llm.Profile
}

// Profile implements [llm.Model].
func (c Client) Profile() llm.Profile { return c.Is }

// Chat implements [llm.Model].
func (c Client) Chat(ctx context.Context, request llm.Request, emit func(llm.Event)) (llm.Reply, error) {
	body, stream := newBody(request, c.Endpoint), NewStream(emit)
	_, err := c.Stream(ctx, remote.Exchange{
		Route: remote.MessagesRoute, Header: c.header(), Body: body, Receive: stream.Receive,
		Adapt: func(refusal *llm.Error) bool { return body.adapt(refusal, request) },
	}, emit)
	reply := stream.Reply(c.Origin())
	switch {
	case err != nil:
	case stream.stop == "" && len(stream.blocks) == 0:
		err = fmt.Errorf("%s sent no answer; check that its URL is that of an Anthropic-compatible API", c.Endpoint)
	case stream.stop == "":
		err = fmt.Errorf("%s %w", c.Endpoint, llm.ErrBrokeOff)
	case reply.Finish == llm.Filtered:
		emit(llm.Event{Notice: remote.FilteredNotice})
	}
	if err != nil || reply.Finish == llm.Filtered { // the last call may be cut short
		reply.Calls, reply.Replay = nil, nil
	}
	return reply, err
}

// Models lists the models that the API offers.
func (c Client) Models(ctx context.Context) ([]string, error) {
	return c.ListModels(ctx, remote.MessagesRoute, c.header())
}

func (c Client) header() http.Header {
	header := http.Header{"Anthropic-Version": {"2023-06-01"}}
	if c.Key != "" {
		header.Set("X-Api-Key", c.Key)
	}
	return header
}
