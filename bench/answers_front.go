//go:build linux

package main

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"perch/internal/llm"
	kit "perch/internal/testkit"
)

// longestReply bounds the tokens of both sides, since a small model may repeat itself until its context is full.
const longestReply = 512

// front is the running model's Chat Completions.
type front struct {
	url, model string
	// cached has the replies in the file of -cache, by the hashes of the model and the request.
	cached map[string]gjson.Result
}

func newFront(url, model string) front {
	f := front{url: url, model: model, cached: map[string]gjson.Result{}}
	for line := range strings.Lines(kit.Read(*cacheFile)) {
		if gjson.Valid(line) {
			f.cached[gjson.Get(line, "key").Str] = gjson.Parse(line)
		}
	}
	return f
}

type chatMessage struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// completion is a reply, or else the front's refusal.
type completion struct {
	text, refusal string
	calls         []llm.Call
	seconds       float64
}

func (f front) ask(body map[string]any) completion {
	began := time.Now()
	response, err := http.Post(f.url+"/chat/completions", "application/json", strings.NewReader(kit.JSON(body)))
	check(err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	check(err)
	message := gjson.GetBytes(data, "choices.0.message")
	c := completion{text: message.Get("content").Str, refusal: gjson.GetBytes(data, "error.message").Str, seconds: time.Since(began).Seconds()}
	if response.StatusCode == http.StatusServiceUnavailable {
		panic("the model does not run: " + c.refusal)
	}
	for _, call := range message.Get("tool_calls.#.function").Array() {
		c.calls = append(c.calls, llm.Call{Name: call.Get("name").Str, Arguments: call.Get("arguments").Str})
	}
	return c
}

// askPlainly is a baseline's request: no tools, and always the likeliest token.
func (f front) askPlainly(messages []chatMessage) completion {
	body := map[string]any{"messages": messages, "temperature": 0, "max_tokens": longestReply}
	key := fmt.Sprintf("%x", sha256.Sum256([]byte(f.model+kit.JSON(body))))
	if kept, found := f.cached[key]; found {
		return completion{text: kept.Get("text").Str, seconds: kept.Get("seconds").Num}
	}
	c := f.ask(body)
	if *cacheFile != "" && c.refusal == "" {
		file, err := os.OpenFile(*cacheFile, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
		check(err)
		_, err = fmt.Fprintln(file, kit.JSON(map[string]any{"key": key, "text": c.text, "seconds": c.seconds}))
		check(err)
		check(file.Close())
	}
	return c
}
