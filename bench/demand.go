//go:build linux

package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"perch/internal/agent"
	"perch/internal/agent/history"
	"perch/internal/api"
	kit "perch/internal/testkit"
)

var questions = []string{
	"What is the capital of France?", "Why do leaves turn yellow in autumn?", "Who wrote Moby Dick?", "How many legs does a spider have?", "What is a prime number?",
}

// errands need a tool of the corpus, so matches follow them.
var errands = []string{
	"What time is it in Lisbon?", "List the directory /srv/reports.", "Show the git status of /srv/app.", "What is the stock price of IBM?", "Search Wikipedia for otters.",
}

// demand gives the starter model the corpus's tools, in each engine.
func (b *bench) demand() {
	if *corpusDir == "" {
		fmt.Println("demand needs -corpus DIR")
		return
	}
	var servers []string
	for name, server := range gjson.Parse(readCorpus("servers.json")).ForEach {
		file := kit.Write(b, filepath.Join(b.dir, "corpus", strconv.Itoa(len(servers))), server.Raw)
		servers = append(servers, fmt.Sprintf("{name: %s, %s}", name.Raw, kit.MCPServer(b, "described", file)))
	}
	for _, engine := range [][]string{{"ollama", "bin", "ollama"}, {"llama.cpp", "bin", "llama-server"}} {
		run(b.command("down"))
		b.env = []string{"PERCH_ENGINE=" + kit.Cached(b, engine...)}
		b.configure("")
		run(b.command("setup", "--model", kit.StarterWeights(b)))
		b.demandIn(engine[0], "mcp: {servers: ["+strings.Join(servers, ", ")+"]}")
	}
	b.configure("")
	run(b.command("down"))
}

func (b *bench) demandIn(engine, withTools string) {
	client := api.NewClient(b.home())
	firstTokens := func() (seconds []float64) {
		for _, question := range questions {
			seconds = append(seconds, ask(client, agent.Request{Prompt: question}).seconds)
		}
		return seconds
	}
	ask(client, agent.Request{Prompt: "Hi"})
	bare := median(firstTokens())

	b.configure(withTools)
	tools := gjson.Get(run(b.command("tools", "list", "--json")), "#").Int()
	warming := awaitWarming(client)
	run(b.command("tools", "index", "--yes"))
	warmed := firstTokens()
	first := ask(client, agent.Request{Prompt: "Hi"})
	second := ask(client, agent.Request{Prompt: questions[0], ChatID: first.chatID})
	var calls, lengths []float64
	for _, errand := range errands {
		said := ask(client, agent.Request{Prompt: errand})
		calls, lengths = append(calls, said.seconds), append(lengths, float64(said.usage.AnswerTokens))
	}

	report(fmt.Sprintf("the prompt with %d tools, %s", tools, engine), fmt.Sprint(first.usage.PromptTokens, " tokens"), "under 2,500",
		"with a first word; warming took %.0f s", warming)
	report("first token, warmed, "+engine, fmt.Sprintf("%.2f s", median(warmed)), "3× or 2 s",
		"%.1f× with no tools (%.2f s); the very first took %.2f s", median(warmed)/bare, bare, warmed[0])
	report("a whole call, for a message with matches", fmt.Sprintf("%.2f s", median(calls)), "", "of which %.0f tokens are its writing", median(lengths))
	added := second.usage.PromptTokens - first.usage.PromptTokens - first.usage.AnswerTokens
	if second.usage.CachedTokens > 0 {
		report("a second turn reads, "+engine, fmt.Sprint(second.usage.PromptTokens-second.usage.CachedTokens, " tokens"), "its new ones", "%d of its %d are new", added, second.usage.PromptTokens)
	} else { // the engine does not say what it has kept
		report("a second turn's first token, "+engine, fmt.Sprintf("%.2f s", second.seconds), "its new tokens",
			"%d of its %d are new; all would take about %.0f s", added, second.usage.PromptTokens, warming)
	}
	// A CPU may take a quarter of an hour over that.
	patience := time.Duration(40 * median(warmed) * float64(time.Second))
	stuffed, finished := b.firstTokenAfterSchemas(first.usage.Context, patience)
	report("first token against full context, "+engine, fmt.Sprintf("%.0f× sooner", stuffed/median(warmed)), "at least 20×", "%.0f s; it had finished by then: %t", stuffed, finished)
}

// awaitWarming returns how many seconds the model was busy, once it has come to rest.
func awaitWarming(client api.Client) (seconds float64) {
	const step, rest = 100 * time.Millisecond, 3 * time.Second
	for idle := time.Duration(0); idle < rest; idle += step {
		daemon, err := api.Describe.Call(context.Background(), client, api.None{})
		if check(err); daemon.Busy {
			idle, seconds = 0, seconds+step.Seconds()
		}
		time.Sleep(step)
	}
	return seconds
}

// reply is the first of a turn.
type reply struct {
	chatID string
	// seconds passed until its first word, or until its call was whole.
	seconds float64
	usage   history.Usage
}

func ask(client api.Client, request agent.Request) (r reply) {
	began := time.Now()
	check(api.RunTurn.Call(context.Background(), client, request, func(event agent.Event) bool {
		switch event.Type {
		case agent.Failed:
			panic(event.Text)
		case agent.Prompted:
			r.chatID = event.ChatID
		case agent.Measured:
			r.usage = *event.Usage
			fallthrough
		case agent.Said:
			if r.seconds == 0 {
				r.seconds = time.Since(began).Seconds()
			}
		}
		return event.Type == agent.Measured
	}))
	_, err := api.StopTurn.Call(context.Background(), client, r.chatID)
	check(err)
	return r
}

// firstTokenAfterSchemas puts as many schemas in the prompt as the context holds, as a host commonly does.
func (b *bench) firstTokenAfterSchemas(context int, patience time.Duration) (seconds float64, finished bool) {
	url := b.status("server.urls.openai_base_url") + "/chat/completions"
	for size := 4 * context; size > context; size = size * 19 / 20 {
		var schemas strings.Builder
		for _, tool := range corpusTools() {
			if schemas.Len() < size {
				fmt.Fprintln(&schemas, kit.JSON(map[string]any{"name": tool.Name, "description": tool.Description, "parameters": tool.Schema}))
			}
		}
		began := time.Now()
		response, err := (&http.Client{Timeout: patience}).Post(url, "application/json", strings.NewReader(fmt.Sprintf(
			`{"max_tokens":1,"messages":[{"role":"system","content":%s},{"role":"user","content":%q}]}`, kit.JSON(schemas.String()), questions[0])))
		if os.IsTimeout(err) {
			return patience.Seconds(), false
		}
		check(err)
		if check(response.Body.Close()); response.StatusCode == http.StatusOK {
			return time.Since(began).Seconds(), true
		}
	}
	panic("the engine takes no prompt of schemas")
}
