//go:build linux

package main

import (
	"encoding/json"
	"flag"
	"os"
	"path/filepath"
	"strings"

	"github.com/tidwall/gjson"

	"perch/internal/search"
)

var corpusDir = flag.String("corpus", "", "a folder with servers.json and requests.jsonl, as docs/tool-search.md describes")

func readCorpus(name string) string {
	data, err := os.ReadFile(filepath.Join(*corpusDir, name))
	check(err)
	return string(data)
}

func corpusTools() (docs []search.Doc) {
	for name, server := range gjson.Parse(readCorpus("servers.json")).ForEach {
		for _, tool := range server.Get("tools").Array() {
			docs = append(docs, search.Doc{
				Server: name.Str, About: server.Get("description").Str,
				Name: tool.Get("name").Str, Description: tool.Get("description").Str, Schema: json.RawMessage(tool.Get("inputSchema").Raw),
			})
		}
	}
	return docs
}

// labelled is a request, with the names of the tools that solving it needs.
type labelled struct {
	Request string
	Tools   []string
}

func corpusRequests() (requests []labelled) {
	for line := range strings.Lines(strings.TrimSpace(readCorpus("requests.jsonl"))) {
		var request labelled
		check(json.Unmarshal([]byte(line), &request))
		requests = append(requests, request)
	}
	return requests
}
