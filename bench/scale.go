//go:build linux

package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/tidwall/gjson"

	"perch/internal/agent/history"
	"perch/internal/home"
	"perch/internal/llm"
	"perch/internal/store"
	kit "perch/internal/testkit"
)

// scale compares the cost of a usual size with that of ten times as much.
func (b *bench) scale() {
	peer, script := kit.Program(b, "perch/bench/peer"), kit.NewBrain(b)
	servers := func(count, tools int) {
		entries := make([]string, count)
		for i := range entries {
			entries[i] = fmt.Sprintf("{name: s%d, command: %q, args: [stdio], env: {TOOLS: %d}}", i, peer, tools)
		}
		kit.Write(b, b.home().Config(), script.Config()+"mcp: {servers: ["+strings.Join(entries, ",")+"]}")
	}
	for _, row := range []struct {
		what    string
		usual   int
		prepare func(size int)
	}{
		{"tools", 500, func(size int) { servers(10, size/10) }},
		{"servers", 20, func(size int) { servers(size, 3) }},
		{"messages", 2000, func(size int) { servers(1, 3); b.fillChat(size) }},
	} {
		var took, memory [2]float64
		for i, size := range []int{row.usual, 10 * row.usual} {
			var times []float64
			for range 3 {
				b.emptyHome()
				row.prepare(size)
				times = append(times, milliseconds(func() {
					run(b.command("tools", "list"))
					kit.Contains(b, run(b.command("chat", fmt.Sprint("--continue=", row.what == "messages"), "Which record?")), "Which record?")
					run(b.command("tools", "search", "record"))
				}))
				memory[i] = kit.PeakMiB(b, string(b.home()), "serve")
			}
			took[i] = median(times)
		}
		report(fmt.Sprintf("%d %s against %d: start, turn, search", 10*row.usual, row.what, row.usual), fmt.Sprintf("%.1f×", took[1]/took[0]), "about 10×",
			"%.0f ms against %.0f; the daemon's peak is %.0f MiB against %.0f", took[1], took[0], memory[1], memory[0])
	}
	b.emptyHome()
}

func (b *bench) home() home.Home { return home.Home(b.dir + "/home") }

func (b *bench) emptyHome() {
	run(b.command("down"))
	check(os.RemoveAll(string(b.home())))
	check(b.home().Create())
}

func (b *bench) fillChat(messages int) {
	chatID := gjson.Get(run(b.command("chat", "--json", "hello")), "chat_id").Str
	run(b.command("down"))
	db, err := store.Open(b.Context(), b.home().Database())
	check(err)
	defer db.Close()
	chats := history.New(db)
	for i := range messages - 2 {
		message := llm.Message{Role: []llm.Role{llm.User, llm.Assistant}[i%2], Text: fmt.Sprintf("Message %d, of about the length that a short question or answer has.", i)}
		check(chats.Append(b.Context(), chatID, &history.Message{Message: message}))
	}
}
