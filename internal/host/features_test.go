package host_test

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"perch/internal/host"
	"perch/internal/rpc"
	kit "perch/internal/testkit"
)

func inBothEras(t *testing.T, more string) *fixture {
	t.Helper()
	common := "approve: allow, roots: [/srv/my notes], " + more + kit.EverythingServer(t)
	return start(t, "name: old, "+common, "name: new, protocol: 2026-07-28, "+common)
}

func answering(result string, after time.Duration) host.Responder {
	return func(context.Context, json.RawMessage) (json.RawMessage, error) {
		time.Sleep(after)
		return json.RawMessage(result), nil
	}
}

func TestAServersQuestionsAreAnsweredOrDeclined(t *testing.T) {
	f := inBothEras(t, "")
	person := host.Caller{
		Elicit: answering(`{"action":"accept","content":{"username":"wren","name":"wren"}}`, 0),
		Sample: answering(`{"role":"assistant","model":"m","content":{"type":"text","text":"a wren"}}`, 0),
	}
	for _, tc := range []struct{ tool, arguments, answered, unattended string }{
		{"old__test_elicitation", `{"message":"who?"}`, "wren", "action=cancel"},
		{"old__test_elicitation_sep1034_defaults", "", "age:30", "action=cancel"},
		{"old__test_sampling", `{"prompt":"say"}`, "a wren", "nobody to ask"},
		{"old__test_input_required_result_list_roots", "", "file:///srv/my%20notes", "file:///srv/my%20notes"},
		{"new__test_input_required_result_elicitation", "", "wren", ""},
		{"new__test_input_required_result_sampling", "", "a wren", "nobody to ask"},
		{"new__test_input_required_result_list_roots", "", "file:///srv/my%20notes", "file:///srv/my%20notes"},
	} {
		result, err := f.Call(t.Context(), tc.tool, json.RawMessage(tc.arguments), person)
		kit.Contains(t, fmt.Sprint(tc.tool, result.Text, err), tc.answered)
		text, err := f.try(tc.tool, tc.arguments)
		kit.Contains(t, fmt.Sprint(tc.tool, text, err), tc.unattended)
		kit.Lacks(t, text, "wren")
	}
}

func TestThePersonsTimeIsNotTheCalls(t *testing.T) {
	f := inBothEras(t, "timeout: 1s, ")
	result, err := f.Call(t.Context(), "old__test_elicitation", json.RawMessage(`{"message":"who?"}`), host.Caller{Elicit: answering(`{"action":"decline"}`, 1200*time.Millisecond)})
	kit.Must(t, err)
	kit.Contains(t, result.Text, "action=decline")
}

func TestProgressImagesResourcesAndPromptsArrive(t *testing.T) {
	f := inBothEras(t, "")
	for _, server := range []string{"old", "new"} {
		var steps []float64
		_, err := f.Call(t.Context(), server+"__test_tool_with_progress", nil, host.Caller{Progress: func(p host.Progress) { steps = append(steps, p.Done/p.Total) }})
		if diff := cmp.Diff([]float64{0, 0.5, 1}, steps); diff != "" || err != nil {
			t.Error(diff, err)
		}
		picture, err := f.Call(t.Context(), server+"__test_image_content", nil, host.Caller{})
		kit.Must(t, err)
		resource, err := f.Read(t.Context(), server, "test://template/7/data")
		kit.Must(t, err)
		prompt, err := f.Prompt(t.Context(), server, "test_prompt_with_arguments", map[string]string{"arg1": "wren", "arg2": "b"})
		kit.Must(t, err)
		kit.Contains(t, fmt.Sprintf("%s %s %s", picture.Images, resource.Text, prompt.Text), "\x89PNG", "ID: 7", "wren")
	}
	_, err := f.All()[0].Relay(t.Context(), rpc.CallTool, nil, host.Caller{})
	kit.Fails(t, err, "must pass the gate")
}
