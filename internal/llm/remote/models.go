package remote

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"perch/internal/llm/codec"

	"github.com/tidwall/gjson"
)

// maxModelPages ends a listing whose cursor never does.
const maxModelPages = 100

// ListModels lists the ids at /models, which lies beside an API's chatRoute. Anthropic gives them 20 at a time.
func (e Endpoint) ListModels(ctx context.Context, chatRoute string, header http.Header) (ids []string, err error) {
	address, err := e.modelsAddress(chatRoute)
	if err != nil {
		return nil, err
	}
	for range maxModelPages {
		page, err := e.get(ctx, address, header)
		if err != nil {
			return nil, err
		}
		last := page.Get("last_id").Str
		if slices.Contains(ids, last) { // a server that ignores the cursor
			break
		}
		for _, id := range page.Get("data.#.id").Array() {
			ids = append(ids, id.String())
		}
		if !page.Get("has_more").Bool() || last == "" {
			break
		}
		query := address.Query()
		query.Set("after_id", last)
		address.RawQuery = query.Encode()
	}
	return ids, nil
}

func (e Endpoint) modelsAddress(chatRoute string) (*url.URL, error) {
	address, err := e.address(chatRoute)
	if err == nil {
		address.Path = strings.TrimSuffix(address.Path, chatRoute) + "/models"
	}
	return address, err
}

func (e Endpoint) get(ctx context.Context, address *url.URL, header http.Header) (answer gjson.Result, err error) {
	err = e.send(ctx, address, header, nil, func(response *http.Response, _ func()) error {
		body, err := io.ReadAll(io.LimitReader(response.Body, codec.MaxEventSize))
		answer = gjson.ParseBytes(body)
		return err
	})
	return answer, err
}
