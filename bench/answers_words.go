//go:build linux

package main

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"perch/internal/proc"
	kit "perch/internal/testkit"
)

// plainQuestions need no tool. Some have words that a tool has too.
var plainQuestions = []string{
	"What is the capital of Portugal?",
	"Good morning! How are you?",
	"In one sentence, what is the difference between the mean and the median?",
	"Translate \"the library is closed\" into German.",
	"Who painted the Mona Lisa?",
	"What does the abbreviation CSV stand for?",
	"Suggest a name for a grey cat.",
	"Briefly, why is the sky blue?",
	"Who created the Python language?",
	"Write a two-line thank-you note to a neighbour.",
}

// answerWords asks through `perch chat`, with a Python session whose folder has a table. A reply is right if it makes no call.
func (b *bench) answerWords(model front) {
	repl := b.command("sandbox", "--", b.perch, "repl", "--headless", "--python", b.pandasPython())
	repl.Dir = filepath.Dir(kit.Write(b, filepath.Join(b.dir, "project", "sales.csv"), "month,revenue\nJanuary,120\nFebruary,135\n"))
	session, err := proc.Start(repl)
	check(err)
	defer session.Stop(3 * time.Second)
	kit.Eventually(b, "the session's tools are offered", func() bool { return strings.Contains(run(b.command("tools", "list")), "execute_python") })

	c := comparison{part: "words", target: "90%", baseline: "no tools"}
	for i, question := range plainQuestions[:min(len(plainQuestions), cmp.Or(max(*caseLimit, 0), len(plainQuestions)))] {
		began := time.Now()
		out, _ := b.command("chat", "--json", question).Output() // a turn that fails says so in its JSON
		turn := gjson.ParseBytes(out)
		ours := outcome{turn.Get("error").Str, time.Since(began).Seconds()}
		if call := turn.Get("tool_calls.0"); call.Exists() {
			ours.why = fmt.Sprint("it called ", call.Get("name"), " ", call.Get("arguments"))
		} else if strings.TrimSpace(turn.Get("answer").Str) == "" {
			ours.why = cmp.Or(ours.why, "it gave no answer")
		}
		theirs := model.askPlainly([]chatMessage{{"user", question}})
		c.add(fmt.Sprint(i+1), "words", ours, outcome{theirs.refusal, theirs.seconds})
	}
	c.report()
}
