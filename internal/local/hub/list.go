package hub

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"

	"perch/internal/local/download"
)

// File is a file of a repository. A listing may lack its size and hash: see [Client.Describe].
type File struct {
	Path string        `json:"path"`
	Size int64         `json:"size"`
	Hash download.Hash `json:"hash"`
}

// List returns a repository's files. A mirror may serve only some routes, so it
// tries the tree, then the model's page, and at last each of the guessed
// paths. Offline, it lists the hub's cache on this machine.
func (c *Client) List(ctx context.Context, repo string, guesses []string) ([]File, error) {
	if c.offline {
		return listCache(repo)
	}
	files, err := c.listTree(ctx, repo)
	if mayLackRoute(err) {
		files = c.listSiblings(ctx, repo)
		if len(files) == 0 {
			files = c.listGuesses(ctx, repo, guesses)
		}
		if len(files) > 0 {
			err = nil
		}
	}
	if err != nil {
		return nil, c.explain(repo, err)
	}
	for _, file := range files {
		if !filepath.IsLocal(filepath.FromSlash(file.Path)) || strings.Contains(file.Path, `\`) {
			return nil, fmt.Errorf("the listing of %s names %q, which is outside the model's folder; use another repository or mirror", repo, file.Path)
		}
	}
	return files, nil
}

// mayLackRoute reports whether a failure is one that a mirror gives for a route that it does not serve.
func mayLackRoute(err error) bool {
	status, answered := errors.AsType[*download.StatusError](err)
	return answered && status.Code != http.StatusTooManyRequests || errors.Is(err, errNotJSON)
}

// maxPages stops a listing whose cursor never ends. A model has a page or two.
const maxPages = 200

func (c *Client) listTree(ctx context.Context, repo string) (files []File, err error) {
	seen := map[string]bool{}
	page := c.endpoint.JoinPath("api/models", repo, "tree/main").String() + "?recursive=true"
	for page != "" && !seen[page] {
		seen[page] = true
		if len(seen) > maxPages {
			return nil, fmt.Errorf("the listing of %s has more than %d pages; use another repository or mirror", repo, maxPages)
		}
		var entries []struct {
			Type, Path, OID string
			Size            int64
			LFS             struct{ OID string }
		}
		if page, err = c.getJSON(ctx, page, &entries); err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if entry.Type != "directory" {
				// A gated repository shows asterisks for its hashes, which parse as none.
				files = append(files, File{entry.Path, entry.Size, download.ParseHash(cmp.Or(entry.LFS.OID, entry.OID))})
			}
		}
	}
	return files, nil
}

func (c *Client) listSiblings(ctx context.Context, repo string) (files []File) {
	var model struct{ Siblings []struct{ RFilename string } }
	_, _ = c.getJSON(ctx, c.endpoint.JoinPath("api/models", repo).String(), &model)
	for _, sibling := range model.Siblings {
		files = append(files, File{Path: sibling.RFilename})
	}
	return files
}

// listGuesses asks for each guessed file. It gives up if the first is not there.
func (c *Client) listGuesses(ctx context.Context, repo string, guesses []string) (files []File) {
	for i, path := range guesses {
		file, err := c.Describe(ctx, repo, File{Path: path})
		if err == nil {
			files = append(files, file)
		} else if i == 0 {
			break
		}
	}
	return files
}

var errNotJSON = errors.New("the hub's answer is not a listing; check HF_ENDPOINT, and whether your network wants a sign-in")

// getJSON decodes one page into v, and returns the address of the next, if any.
func (c *Client) getJSON(ctx context.Context, address string, v any) (next string, err error) {
	reply, err := c.request(ctx, c.http, http.MethodGet, address, nil, 64<<20)
	if err != nil {
		return "", err
	}
	if json.Unmarshal(reply.Data, v) != nil {
		return "", errNotJSON
	}
	for link := range strings.SplitSeq(reply.Header.Get("Link"), ",") {
		target, params, _ := strings.Cut(link, ";")
		parsed, err := url.Parse(strings.Trim(target, "<> "))
		if err == nil && strings.Contains(params, `rel="next"`) {
			// Only the query is used, since a mirror may pass on links that lead to the hub itself.
			page := *reply.Request.URL
			page.RawQuery = parsed.RawQuery
			return page.String(), nil
		}
	}
	return "", nil
}

// Describe returns file with its size and hash, asking the hub if it lacks them.
func (c *Client) Describe(ctx context.Context, repo string, file File) (File, error) {
	if file.Hash != "" {
		return file, nil
	}
	// For a large file, the hash and size are in the hub's redirect, and the store behind it has no hash.
	// For a small file, the redirect lacks the size, so it is followed.
	client := c.http
	client.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		if said := next.Response.Header; said.Get("X-Linked-Etag") != "" && said.Get("X-Linked-Size") != "" || len(via) > 5 {
			return http.ErrUseLastResponse
		}
		file.Hash = cmp.Or(file.Hash, download.ParseHash(next.Response.Header.Get("X-Linked-Etag")))
		return nil
	}
	reply, err := c.request(ctx, client, http.MethodHead, c.fileURL(repo, file.Path), nil, 0)
	if err != nil {
		return File{}, c.explain(repo, err)
	}
	file.Hash = cmp.Or(file.Hash, download.ParseHash(cmp.Or(reply.Header.Get("X-Linked-Etag"), reply.Header.Get("ETag"))))
	file.Size, err = strconv.ParseInt(cmp.Or(reply.Header.Get("X-Linked-Size"), reply.Header.Get("Content-Length")), 10, 64)
	if err != nil || file.Hash == "" {
		return File{}, fmt.Errorf("the hub gives no size and hash for %s of %s, so it cannot be checked; set HF_ENDPOINT to another mirror", file.Path, repo)
	}
	return file, nil
}
