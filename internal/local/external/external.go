// Package external finds an Ollama or an LM Studio that already runs on this machine.
package external

import (
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"perch/internal/httpx"
)

// Context is the least that either program gives a model unless told otherwise.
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

// ollamaURL takes the port of OLLAMA_HOST. Its host may be another machine's, and is not asked.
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
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	listing, _ := io.ReadAll(io.LimitReader(response.Body, 1<<20))
	for _, name := range gjson.GetBytes(listing, "[data.#.id,models.#.name]|@flatten").Array() {
		if name.Str != "" && !strings.Contains(strings.ToLower(name.Str), "embed") {
			models = append(models, name.Str)
		}
	}
	return models
}
