package prompted

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"perch/internal/llm"
	"perch/internal/toolschema"
)

func hintHeading(call string) string { return "Tools that may help, through " + call + ":\n" }

// untagHints puts a plain heading in the place of [llm.HintFrame], whose tags a weak model would copy into its answer.
func untagHints(messages []llm.Message, call string) []llm.Message {
	before, after := llm.HintFrame(call)
	untag := strings.NewReplacer(before, hintHeading(call), after, "")
	messages = slices.Clone(messages)
	for i, message := range messages {
		if message.Role == llm.User {
			messages[i].Text = untag.Replace(message.Text)
		}
	}
	return messages
}

// narrow leaves a weak model only the two tools that find and run the others. The second
// admits just the tools that the model was lately shown, each with its own arguments. The
// model reads no schema, so its prompt stays the same: the schema only bounds what it can write.
func narrow(tools []llm.Tool, demand *llm.OnDemand) (narrowed []llm.Tool) {
	for _, tool := range tools {
		if tool.Name == demand.Call && len(demand.Shown) > 0 {
			tool.Schema = fmt.Appendf(nil, `%s,"anyOf":[%s]}`, bytes.TrimSuffix(tool.Schema, []byte("}")), callShapes(demand.Shown))
		}
		if tool.Name == demand.Call || tool.Name == demand.Search {
			narrowed = append(narrowed, tool)
		}
	}
	return narrowed
}

// callShapes has a schema for a call of each of tools through [llm.OnDemand.Call].
func callShapes(tools []llm.Tool) string {
	shapes := make([]string, len(tools))
	for i, tool := range tools {
		arguments, err := toolschema.Portable(tool.Schema)
		if err != nil {
			arguments = json.RawMessage(`{"type":"object","properties":{},"additionalProperties":true}`)
		}
		shapes[i] = fmt.Sprintf(`{"type":"object","properties":{"name":{"const":%q},"arguments":%s},"required":["name","arguments"]}`, tool.Name, arguments)
	}
	return strings.Join(shapes, ",")
}

// mostShown bounds the tools on demand that a model reads whole.
const mostShown = 4

// shownTools offers a model the tools that it was lately shown as if they were all. A model
// that writes only calls gets no search for more, since it would search for every question.
func shownTools(tools []llm.Tool, demand *llm.OnDemand, withSearch bool) []llm.Tool {
	search := slices.DeleteFunc(slices.Clone(tools), func(tool llm.Tool) bool { return !withSearch || tool.Name != demand.Search })
	return slices.Concat(search, demand.Shown[:min(len(demand.Shown), mostShown)])
}

// asDirect is the conversation that goes with [shownTools]: it has no lists of tools, and no call within a call.
func asDirect(messages []llm.Message, call string) []llm.Message {
	before, after := llm.HintFrame(call)
	messages = slices.Clone(messages)
	for i, message := range messages {
		if at := strings.LastIndex(message.Text, before); message.Role == llm.User && at >= 0 && strings.HasSuffix(message.Text, after) {
			messages[i].Text = strings.TrimSpace(message.Text[:at])
		}
		messages[i].Calls = slices.Clone(message.Calls)
		for j, made := range message.Calls {
			if made.Name == call {
				messages[i].Calls[j] = llm.Call{ID: made.ID, Name: gjson.Get(made.Arguments, "name").Str, Arguments: gjson.Get(made.Arguments, "arguments").Raw}
			}
		}
	}
	return messages
}
