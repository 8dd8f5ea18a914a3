//go:build linux

package main

import (
	"cmp"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"

	"perch/internal/agent/eval"
	"perch/internal/llm"
	"perch/internal/llm/codec"
	kit "perch/internal/testkit"
)

const publisherRepo = "HuggingFaceTB/SmolLM2-1.7B-Instruct"

// answerCalls sends each case through the front twice: with tools, and as the publisher's prompt without any.
func (b *bench) answerCalls(model front) {
	template := publisherPrompt()
	c := comparison{part: "calls", target: "75%, +10, 1.3×", baseline: "the publisher's prompt"}
	for _, task := range loadHalf("calls.jsonl").Limit(*caseLimit).Cases {
		tools := codec.Functions(task.Call.Tools)
		ours := model.ask(map[string]any{"messages": messagesOf(task.Call.System, task.Call), "tools": tools, "max_tokens": longestReply})
		system := strings.Replace(template, "{{ tools }}", asPython(gjson.Parse(kit.JSON(tools))), 1)
		theirs := model.askPlainly(messagesOf(strings.TrimSpace(system+"\n\n"+task.Call.System), task.Call))
		c.add(task.ID.String(), task.Kind,
			outcome{cmp.Or(ours.refusal, task.Call.Judge(ours.calls)), ours.seconds},
			outcome{cmp.Or(theirs.refusal, task.Call.Judge(writtenCalls(theirs.text))), theirs.seconds})
	}
	c.report()
}

func messagesOf(system string, task *eval.CallCase) (messages []chatMessage) {
	if system != "" {
		messages = append(messages, chatMessage{"system", system})
	}
	for _, message := range task.Messages {
		messages = append(messages, chatMessage{string(message.Role), message.Text})
	}
	return messages
}

// publisherPrompt reads the system text from the model's card, which is the publisher's own work.
func publisherPrompt() string {
	assignment := regexp.MustCompile(`(?s)system_prompt = Template\("""(.*?\{\{ tools \}\}.*?)"""\)`)
	for _, name := range []string{"README.md", "instructions_function_calling.md"} {
		response, err := http.Get(cmp.Or(os.Getenv("HF_ENDPOINT"), "https://huggingface.co") + "/" + publisherRepo + "/resolve/main/" + name)
		check(err)
		card, err := io.ReadAll(response.Body)
		check(cmp.Or(err, response.Body.Close()))
		if found := assignment.FindSubmatch(card); found != nil {
			return string(found[1])
		}
	}
	panic("the card of " + publisherRepo + " has no system_prompt with {{ tools }}")
}

// asPython spaces JSON as json.dumps does, which is what the card has the model read. It keeps the order of
// a schema, and puts a tool's type before its function.
func asPython(value gjson.Result) string {
	if value.Type == gjson.String {
		return strings.NewReplacer(`\u003c`, "<", `\u003e`, ">", `\u0026`, "&").Replace(value.Raw)
	}
	if value.Type != gjson.JSON {
		return value.Raw
	}
	if value.Get("function.name").Exists() {
		value = value.Get("{type,function}")
	}
	var parts []string
	for key, item := range value.ForEach {
		if value.IsObject() {
			parts = append(parts, key.Raw+": "+asPython(item))
		} else {
			parts = append(parts, asPython(item))
		}
	}
	if value.IsObject() {
		return "{" + strings.Join(parts, ", ") + "}"
	}
	return "[" + strings.Join(parts, ", ") + "]"
}

// writtenCalls reads <tool_call>[…]</tool_call>. Any other reply makes no call.
func writtenCalls(text string) (calls []llm.Call) {
	_, rest, _ := strings.Cut(text, "<tool_call>")
	list, _, closed := strings.Cut(rest, "</tool_call>")
	if !closed || !gjson.Valid(list) {
		return nil
	}
	for _, call := range gjson.Parse(list).Array() {
		calls = append(calls, llm.Call{Name: call.Get("name").Str, Arguments: call.Get("arguments").Raw})
	}
	return calls
}
