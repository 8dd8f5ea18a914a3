// Package neighbour finds an Ollama or an LM Studio that already runs on this machine.
package neighbour

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"perch/internal/transport"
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
		if server.Models = chatModels(ctx, server.BaseURL); len(server.Models) > 0 {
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
	return "http://" + net.JoinHostPort(transport.Loopback, cmp.Or(port, "11434")) + "/v1"
}

func chatModels(ctx context.Context, baseURL string) (models []string) {
	ctx, cancel := context.WithTimeout(ctx, 500*time.Millisecond)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, baseURL+"/models", nil)
	if err != nil {
		return nil
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	var listing struct{ Data []struct{ ID string } }
	_ = json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&listing)
	for _, model := range listing.Data {
		if model.ID != "" && !strings.Contains(strings.ToLower(model.ID), "embed") {
			models = append(models, model.ID)
		}
	}
	return models
}
