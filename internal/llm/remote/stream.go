package remote

import (
	"context"
	"errors"
	"net/http"

	"github.com/tidwall/gjson"

	"perch/internal/llm"
	"perch/internal/llm/codec"
)

// FilteredNotice comes with a reply whose [llm.Reply.Finish] is [llm.Filtered].
const FilteredNotice = "The provider's content filter ended the reply."

// Exchange is one request in some wire format, and the reader of its answer.
type Exchange struct {
	Route  string
	Header http.Header
	Body   any
	// Adapt, if set, takes out of Body what a server has refused by name, and reports whether there was any.
	Adapt func(*llm.Error) bool
	// Receive gets each event of the answer, and reports whether it took anything from it.
	Receive func(gjson.Result) (took bool)
}

// Stream sends an exchange, and reports whether the answer came to its end mark.
// Until Receive has taken something, a request that fails is adapted or retried.
func (e Endpoint) Stream(ctx context.Context, x Exchange, emit func(llm.Event)) (ended bool, err error) {
	address, err := e.address(x.Route)
	if err != nil {
		return false, err
	}
	var took bool
	read := func(response *http.Response) (err error) {
		ended, err = codec.ReadEvents(response.Body, func(event gjson.Result) error {
			if codec.IsError(event) {
				return e.refusal(0, response.Header, event.Raw)
			}
			took = x.Receive(event) || took
			return nil
		})
		return err
	}
	err = llm.Retry(ctx, e.String(), emit, func() (bool, error) {
		for {
			err := e.send(ctx, address, x.Header, x.Body, read)
			refusal, refused := errors.AsType[*llm.Error](err)
			if !refused || refusal.Status == 0 || !refusal.BlamesRequest() || x.Adapt == nil || !x.Adapt(refusal) {
				return took, err
			}
		}
	})
	return ended, err
}
