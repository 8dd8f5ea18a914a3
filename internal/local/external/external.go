// Package external finds an Ollama or an LM Studio that already runs on this machine.
package external

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"perch/internal/httpx"
	"perch/internal/local/download"
)

// Context is the smaller of the two programs' default context sizes, in tokens.
const Context = 4096

// Server is another program's OpenAI-compatible API, with its chat models.
type Server struct {
	// Name is for people, and Backend for config.yaml.
	Name, Backend string
	BaseURL       string
	Models        []string
}

// Find asks the two programs' usual ports, on loopback only.
func Find(ctx context.Context) (found []Server) {
	for _, server := range []Server{
		{Name: "Ollama", Backend: "ollama", BaseURL: ollamaURL(os.Getenv("OLLAMA_HOST"))},
		{Name: "LM Studio", Backend: "lmstudio", BaseURL: "http://127.0.0.1:1234/v1"},
	} {
		server.Models = chatModels(ctx, server.BaseURL+"/models")
		if len(server.Models) == 0 { // Ollama's own listing
			server.Models = chatModels(ctx, strings.TrimSuffix(server.BaseURL, "/v1")+"/api/tags")
		}
		if len(server.Models) > 0 {
			found = append(found, server)
		}
	}
	return found
}

// ollamaURL uses only the port of OLLAMA_HOST, since its host may be another machine.
func ollamaURL(setting string) string {
	_, address, hasScheme := strings.Cut(setting, "://")
	if !hasScheme {
		address = setting
	}
	port := (&url.URL{Host: strings.TrimRight(address, "/")}).Port()
	return "http://" + net.JoinHostPort(httpx.Loopback, cmp.Or(port, "11434")) + "/v1"
}

func chatModels(ctx context.Context, address string) (models []string) {
	ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	listing, _ := download.Retry{Attempts: 1}.Read(ctx, http.DefaultClient, http.MethodGet, address, nil, 1<<20)
	for _, name := range gjson.GetBytes(listing.Data, "[data.#.id,models.#.name]|@flatten").Array() {
		if name.Str != "" && !strings.Contains(strings.ToLower(name.Str), "embed") {
			models = append(models, name.Str)
		}
	}
	return models
}
