//go:build linux

package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"perch/internal/host"
	kit "perch/internal/testkit"
)

// turn times `perch chat` from its start until its request is at the brain.
func (b *bench) turn() {
	arrived, script := make(chan time.Time, 1), kit.NewBrain(b)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost { // a turn may first ask for the list of models
			arrived <- time.Now()
		}
		script.ServeHTTP(w, r)
	}))
	defer server.Close()
	measure := func(servers ...string) float64 {
		b.configure(fmt.Sprintf("llm: {routing: {chat: 'b:m'}, backends: {b: {http: %q}}}\nmcp: {servers: [%s]}", server.URL, strings.Join(servers, ", ")))
		run(b.command("up", "--no-browser"))
		time.Sleep(host.TurnGrace)
		var delays []float64
		for range 51 {
			began := time.Now()
			run(b.command("chat", "Echo this note."))
			delays = append(delays, (<-arrived).Sub(began).Seconds()*1000)
		}
		return median(delays)
	}
	b.emptyHome() // an earlier part's install would have the daemon fetch the embedding model
	alone := measure()
	servers := []string{"{name: hung, " + kit.MCPServer(b, "silent") + "}"}
	for i := range 19 {
		servers = append(servers, fmt.Sprintf("{name: s%d, %s}", i, kit.MCPServer(b)))
	}
	crowded := measure(servers...)
	report("perch chat to the brain, 20 servers, one hung", fmt.Sprintf("%.1f ms", crowded), "under 50 ms", "%.2f× with no servers (%.1f ms)", crowded/alone, alone)
	report("the daemon after those turns", fmt.Sprintf("%.0f MiB", kit.MemoryMiB(b.daemon(), "VmRSS")), "under 60 MiB", "%.0f MiB at most", kit.MemoryMiB(b.daemon(), "VmHWM"))
	b.configure("")
	run(b.command("down"))
}

func (b *bench) configure(text string) {
	kit.Write(b, b.home().Config(), text)
}
