package testkit

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// Hub is a model hub. Like the real one it pages its listings, and redirects
// large files to a store on another host.
type Hub struct {
	URL string
	// Served counts the bytes of files that were sent.
	Served atomic.Int64

	mu    sync.Mutex
	files map[string]hubFile // by "owner/repo/path"
	fault func(http.ResponseWriter, *http.Request) bool
	store string
}

type hubFile struct {
	content []byte
	hash    string
	large   bool
}

// NewHub starts a hub without models.
func NewHub(t testing.TB) *Hub {
	t.Helper()
	h := &Hub{files: map[string]hubFile{}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /api/models/{owner}/{repo}/tree/main", h.tree)
	mux.HandleFunc("GET /api/models/{owner}/{repo}", h.model)
	mux.HandleFunc("GET /store/{name...}", func(w http.ResponseWriter, r *http.Request) { h.send(w, r, r.PathValue("name")) })
	mux.HandleFunc("GET /", h.resolve)
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h.mu.Lock()
		fault := h.fault
		h.mu.Unlock()
		if fault == nil || !fault(w, r) {
			mux.ServeHTTP(w, r)
		}
	})
	front, store := httptest.NewServer(handler), httptest.NewServer(handler)
	t.Cleanup(front.Close)
	t.Cleanup(store.Close)
	h.URL, h.store = front.URL, store.URL
	return h
}

// Add publishes a file, named "owner/repo/path".
func (h *Hub) Add(name string, content []byte) {
	file := hubFile{content: content, large: strings.HasSuffix(name, ".gguf") || strings.HasSuffix(name, ".safetensors")}
	if file.hash = fmt.Sprintf("%x", sha256.Sum256(content)); !file.large {
		file.hash = fmt.Sprintf("%x", sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(content), content)))
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.files[name] = file
}

// Fault has fault see every request first, the store's too. It returns true for one that it has answered.
func (h *Hub) Fault(fault func(http.ResponseWriter, *http.Request) bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.fault = fault
}

func (h *Hub) file(name string) (hubFile, bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	file, found := h.files[name]
	return file, found
}

// paths lists a repository, or answers as the hub does for one that is missing.
func (h *Hub) paths(w http.ResponseWriter, r *http.Request) (repo string, paths []string) {
	repo = r.PathValue("owner") + "/" + r.PathValue("repo") + "/"
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(h.files)) {
		if path, found := strings.CutPrefix(name, repo); found {
			paths = append(paths, path)
		}
	}
	if paths == nil {
		w.WriteHeader(http.StatusUnauthorized)
	}
	return repo, paths
}

func (h *Hub) tree(w http.ResponseWriter, r *http.Request) {
	const pageSize = 2
	repo, paths := h.paths(w, r)
	from, _ := strconv.Atoi(r.URL.Query().Get("cursor"))
	if from+pageSize < len(paths) {
		w.Header().Set("Link", fmt.Sprintf(`<%s%s?recursive=true&cursor=%d>; rel="next"`, h.URL, r.URL.Path, from+pageSize))
	}
	var entries []map[string]any
	for _, path := range paths[from:min(from+pageSize, len(paths))] {
		file, _ := h.file(repo + path)
		entry := map[string]any{"type": "file", "path": path, "size": len(file.content), "oid": file.hash}
		if file.large {
			entry["oid"], entry["lfs"] = strings.Repeat("0", 40), map[string]any{"oid": file.hash}
		}
		entries = append(entries, entry)
	}
	_ = json.NewEncoder(w).Encode(entries)
}

func (h *Hub) model(w http.ResponseWriter, r *http.Request) {
	var siblings []map[string]string
	_, paths := h.paths(w, r)
	for _, path := range paths {
		siblings = append(siblings, map[string]string{"rfilename": path})
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"siblings": siblings})
}

func (h *Hub) resolve(w http.ResponseWriter, r *http.Request) {
	name := strings.Replace(r.URL.Path[1:], "/resolve/main/", "/", 1)
	switch file, found := h.file(name); {
	case !found:
		w.WriteHeader(http.StatusNotFound)
	case file.large:
		w.Header().Set("X-Linked-Etag", strconv.Quote(file.hash))
		w.Header().Set("X-Linked-Size", strconv.Itoa(len(file.content)))
		http.Redirect(w, r, h.store+"/store/"+name+"?signature=s3cret", http.StatusFound)
	default:
		w.Header().Set("ETag", strconv.Quote(file.hash))
		h.send(w, r, name)
	}
}

func (h *Hub) send(w http.ResponseWriter, r *http.Request, name string) {
	file, _ := h.file(name)
	http.ServeContent(countingWriter{w, &h.Served}, r, "", time.Time{}, bytes.NewReader(file.content))
}

type countingWriter struct {
	http.ResponseWriter
	count *atomic.Int64
}

func (w countingWriter) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p)
	w.count.Add(int64(n))
	return n, err
}
