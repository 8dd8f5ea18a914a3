//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"perch/internal/agent/eval"
	"perch/internal/llm"
	"perch/internal/plain"
	"perch/internal/proc"
	kit "perch/internal/testkit"
)

func (b *bench) pandasPython() string { return kit.Cached(b, "python-ipython9", "bin", "python") }

// answerTables gives each question to `perch eval`, and to a plain loop.
func (b *bench) answerTables(model front) {
	set := loadHalf("tables.jsonl")
	if *followUp {
		set.Cases = paired(set.Cases)
	}
	c := comparison{part: "tables", target: "80%, 2×", baseline: "the plain loop"}
	for _, task := range set.Limit(*caseLimit).Cases {
		dir, err := os.MkdirTemp(b.dir, "table")
		check(err)
		kit.Write(b, filepath.Join(dir, task.Table.Name), kit.Read(task.Table.Path))
		c.add(task.ID.String(), task.Kind, b.evaluate(dir, task), b.plainLoop(model, dir, task.Table))
	}
	c.report()
}

// paired makes each question the follow-up of the one before it on the same table.
func paired(cases []eval.Case) (pairs []eval.Case) {
	last := map[string]eval.Case{}
	for _, c := range cases {
		if first, found := last[c.Table.Path]; found {
			table := *first.Table
			table.Questions = []eval.Question{first.Table.Questions[0], withoutTable(c.Table)}
			pairs = append(pairs, eval.Case{ID: eval.ID(kit.JSON(first.ID.String() + "+" + c.ID.String())), Kind: c.Kind, Table: &table})
		}
		last[c.Table.Path] = c
	}
	return pairs
}

// withoutTable is the first question as its file has it.
func withoutTable(table *eval.TableCase) eval.Question {
	question := table.Questions[0]
	question.Text = strings.TrimPrefix(question.Text, table.Introduction())
	return question
}

// evaluate runs `perch eval` on one case. Its seconds are the turn's, without Python's start. A wrong reply is printed whole.
func (b *bench) evaluate(dir string, task eval.Case) outcome {
	var line map[string]any
	for _, question := range slices.Backward(append([]eval.Question{withoutTable(task.Table)}, task.Table.Questions[1:]...)) {
		line = map[string]any{"question": question.Text, "answers": question.Answers, "then": line}
	}
	line["id"], line["table"] = task.ID, task.Table.Name
	file := kit.Write(b, filepath.Join(dir, "case.jsonl"), kit.JSON(line))
	result := gjson.Get(run(b.command("eval", "--json", "--python", b.pandasPython(), file)), "0.cases.0")
	check(os.Remove(file)) // it has the answers
	if !result.Get("right").Bool() {
		reply := gjson.Get(run(b.command("eval", "--json", "--show", task.ID.String())), "0.trials.0.reply").Str
		fmt.Println("    | " + strings.ReplaceAll(plain.Text(llm.Abridge(reply, 600)), "\n", "\n    | "))
	}
	return outcome{result.Get("why").Str, result.Get("seconds").Num}
}

const plainSystem = "You answer questions about a CSV file by writing Python with pandas. " +
	"Reply with one ```python block that reads the file and prints the answer."

var fence = regexp.MustCompile("(?s)```(?:python|py)?[ \t]*\n(.*?)(?:```|$)")

// plainLoop shows the model the table's head, runs the one block that it writes, and lets it mend that
// once. It is right if what was printed, or what the model said beside its code, holds the values.
func (b *bench) plainLoop(model front, dir string, table *eval.TableCase) (o outcome) {
	head, ok := b.runScript(dir, fmt.Sprintf("import pandas\nprint(pandas.read_csv(%s, encoding_errors='replace').head(3).to_string())", kit.JSON(table.Name)))
	if !ok {
		panic("cannot read the head of " + table.Name + ": " + head)
	}
	messages, earlier := []chatMessage{{"system", plainSystem}}, ""
	for i, question := range table.Questions {
		if i == 0 {
			question.Text = fmt.Sprintf("The first rows of %s:\n%s\n%s", table.Name, head, question.Text)
		}
		messages = append(messages, chatMessage{"user", question.Text})
		for mayMend := true; ; mayMend = false {
			reply := model.askPlainly(messages)
			messages, o.seconds = append(messages, chatMessage{"assistant", reply.text}), o.seconds+reply.seconds
			o.why = cmp.Or(reply.refusal, table.Judge(i, fence.ReplaceAllString(reply.text, "")))
			block := fence.FindStringSubmatch(reply.text)
			if block == nil {
				break
			}
			began := time.Now()
			printed, ok := b.runScript(dir, earlier+block[1])
			o.seconds += time.Since(began).Seconds()
			if ok && strings.TrimSpace(printed) != "" {
				if o.why != "" {
					o.why = table.Judge(i, printed)
				}
				// A follow-up may use this block's variables, so that runs again first, in silence.
				earlier += fmt.Sprintf("import contextlib\nwith contextlib.redirect_stdout(None): exec(%s)\n", kit.JSON(block[1]))
				break
			}
			if !mayMend {
				break
			}
			messages = append(messages, chatMessage{"user", cmp.Or(strings.TrimSpace(printed), "It printed nothing.") + "\nMend the code."})
		}
		if o.why != "" {
			break
		}
	}
	return o
}

// runScript runs a model's code in the sandbox, and returns what it printed, or else the last line of its error.
func (b *bench) runScript(dir, code string) (printed string, ok bool) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	cmd := b.command("sandbox", "--", b.pandasPython(), "-c", code)
	var out, errOut strings.Builder
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, &out, &errOut
	if err := proc.Run(ctx, cmd); err != nil {
		lines := strings.Split(strings.TrimSpace(errOut.String()), "\n")
		return cmp.Or(lines[len(lines)-1], err.Error()), false
	}
	return out.String(), true
}
