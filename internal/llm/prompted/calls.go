package prompted

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"perch/internal/llm"
	"perch/internal/plain"
	"perch/internal/toolschema"
)

var callSigns = plain.Pattern(`(?s)<tool_call>|^\s*\[\s*\]\s*$|\{\s*"tool"|"name"\s*:.*"arguments"\s*:`)

// looksLikeCall tells an attempt at calls from an answer that is JSON.
func (o offer) looksLikeCall(text string) bool {
	if calls, _ := readCalls(text); len(calls) > 0 {
		if _, found := o.find(calls[0].Name); found {
			return true
		}
	}
	return callSigns().MatchString(text)
}

// betweenCalls is all that any of the formats writes around its calls.
var betweenCalls = plain.Pattern("^(?:[\\s,\\[\\]]|</?tool_call>|```(?:json)?)*")

// readCalls reads the calls at the start of text, in any of the formats. Words may stand between and after them, but no broken call.
func readCalls(text string) (calls []llm.Call, readable bool) {
	isList := strings.Contains(text, "]")
	for {
		text = text[len(betweenCalls().FindString(text)):]
		call, rest := readWrittenCall(text, nil)
		if at := strings.Index(text, callOpen); call.Name == "" && at > 0 && len(calls) > 0 && !strings.HasPrefix(text, "{") {
			text = text[at:]
			continue
		}
		if call.Name == "" {
			return calls, len(calls) > 0 && !strings.HasPrefix(text, "{") || len(calls) == 0 && text == "" && isList
		}
		calls, text = append(calls, call), rest
	}
}

// check returns those of a reply's calls that are to be made, with their arguments converted to their types.
// Its error says what the model must mend. It tells notify of a call that it drops.
func (o offer) check(calls []llm.Call, notify func(string)) (checked []llm.Call, err error) {
	known := sourceOf(o.request)
	for _, call := range calls {
		tool, found := o.find(call.Name)
		switch {
		case !found && o.request.OnDemand != nil && !o.format.brief && !o.format.callsOnly:
			checked = append(checked, call) // the caller knows more tools than were listed
			continue
		case !found && o.format.callsOnly && !o.isNearMiss(call.Name):
			continue // the model has named the tool that it would need
		case !found:
			return nil, fmt.Errorf("there is no tool %q", plain.Excerpt(call.Name, 100))
		}
		arguments, err := toolschema.Conform(tool.Schema, json.RawMessage(call.Arguments))
		if err != nil {
			return nil, err
		}
		call.Name, call.Arguments = tool.Name, string(arguments)
		if !o.format.callsOnly || o.request.ToolChoice == llm.MustCall {
			checked = append(checked, call)
		} else if name := known.invented(call, tool); name != "" {
			notify(fmt.Sprintf("The model made up a value for %q, so its call of %s is not run.", name, call.Name))
		} else if call = known.withoutInvented(call, tool); !o.hasAnswered(call) {
			checked = append(checked, call)
		}
	}
	if o.format.untrained { // such a model goes on with the same call, once it has written one
		checked = slices.CompactFunc(checked, sameCall)
	}
	return checked, nil
}

// find returns the tool of a name. The name may lack its server, if only one has such a tool.
func (o offer) find(name string) (meant llm.Tool, found bool) {
	tools := o.listed
	if o.fenced { // a model may call it in the way of the others, too
		tools = slices.Concat(tools, slices.DeleteFunc(slices.Clone(o.request.Tools), func(tool llm.Tool) bool { return !o.isPython(tool.Name) }))
	}
	if i := slices.IndexFunc(tools, func(tool llm.Tool) bool { return tool.Name == name }); i >= 0 {
		return tools[i], true
	}
	matches := slices.DeleteFunc(slices.Clone(tools), func(tool llm.Tool) bool {
		return !strings.HasSuffix("__"+llm.LegalName(tool.Name), "__"+llm.LegalName(name))
	})
	if len(matches) != 1 {
		return llm.Tool{}, false
	}
	return matches[0], true
}

// isNearMiss reports whether a name is a listed tool's but for a slip of the pen.
func (o offer) isNearMiss(name string) bool {
	const mostEdits = 2
	return slices.ContainsFunc(o.listed, func(tool llm.Tool) bool {
		return levenshtein.ComputeDistance(strings.ToLower(name), strings.ToLower(tool.Name)) <= mostEdits
	})
}

// hasAnswered reports whether the same call was made since the user's last message. A model that
// was trained on single requests knows no other reply to a result than to repeat its call.
func (o offer) hasAnswered(call llm.Call) bool {
	for _, message := range slices.Backward(o.request.Messages) {
		if message.Role == llm.User {
			break
		}
		if slices.ContainsFunc(message.Calls, func(earlier llm.Call) bool { return sameCall(earlier, call) }) {
			return true
		}
	}
	return false
}

func sameCall(a, b llm.Call) bool { return a.Key() == b.Key() }
