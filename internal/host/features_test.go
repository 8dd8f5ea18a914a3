package host_test

import (
	"context"
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"perch/internal/approval"
	"perch/internal/approval/form"
	"perch/internal/mcp/wire"
	kit "perch/internal/testkit"
	"perch/internal/testkit/llmtest"
	"perch/internal/tool"
)

func inBothEras(t *testing.T, more string) *fixture {
	t.Helper()
	common := "approve: allow, roots: [/srv/my notes], " + more + kit.EverythingServer(t)
	return start(t, "name: old, "+common, "name: new, protocol: 2026-07-28, "+common)
}

// declining is a person who says no to every question, after some time.
func declining(after time.Duration) approval.Asker {
	return func(context.Context, approval.Question) (approval.Answer, error) {
		time.Sleep(after)
		return approval.Answer{}, nil
	}
}

// wren is a person who allows everything, gives their name in forms, and has a model that says "a wren".
func wren() tool.Caller {
	return tool.Caller{Sampler: llmtest.Saying("a wren").Open, Ask: func(context.Context, approval.Question) (approval.Answer, error) {
		return approval.Answer{Allow: true, Values: form.Values{"username": {"wren"}, "name": {"wren"}, "interpretation": {"1"}}}, nil
	}}
}

func TestAServersQuestionsAreAnsweredOrDeclined(t *testing.T) {
	t.Parallel()
	f := inBothEras(t, "")
	person := wren()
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
	t.Parallel()
	f := inBothEras(t, "timeout: 1s, ")
	result, err := f.Call(t.Context(), "old__test_elicitation", json.RawMessage(`{"message":"who?"}`), tool.Caller{Ask: declining(1200 * time.Millisecond)})
	kit.Must(t, err)
	kit.Contains(t, result.Text, "action=decline")
}

func TestProgressImagesResourcesAndPromptsArrive(t *testing.T) {
	t.Parallel()
	f := inBothEras(t, "")
	for _, server := range []string{"old", "new"} {
		var steps []float64
		_, err := f.Call(t.Context(), server+"__test_tool_with_progress", nil, tool.Caller{Progress: func(p tool.Progress) { steps = append(steps, p.Done/p.Total) }})
		if diff := cmp.Diff([]float64{0, 0.5, 1}, steps); diff != "" || err != nil {
			t.Error(diff, err)
		}
		picture, err := f.Call(t.Context(), server+"__test_image_content", nil, tool.Caller{})
		kit.Must(t, err)
		resource, err := f.Read(t.Context(), server, "test://template/7/data")
		kit.Must(t, err)
		prompt, err := f.Prompt(t.Context(), server, "test_prompt_with_arguments", map[string]string{"arg1": "wren", "arg2": "b"})
		kit.Must(t, err)
		kit.Contains(t, fmt.Sprintf("%s %s %s", picture.Images, resource.Text, prompt.Text), "\x89PNG", "ID: 7", "wren")
	}
	_, err := f.All()[0].Relay(t.Context(), wire.CallTool, nil, tool.Caller{})
	kit.Fails(t, err, "must pass the gate")
}

func TestASamplingIsShownToThePersonAndGoesToAModelWithoutTools(t *testing.T) {
	t.Parallel()
	f, model := inBothEras(t, ""), llmtest.Saying("a wren")
	f.Sampler = model.Open
	for _, allow := range []bool{false, true} {
		result, err := f.Call(t.Context(), "old__test_sampling", json.RawMessage(`{"prompt":"orange"}`), tool.Caller{
			Ask: func(_ context.Context, question approval.Question) (approval.Answer, error) {
				kit.Contains(t, fmt.Sprint(question.Kind, " ", question.Server, " ", question.Text), "sampling old User: orange")
				return approval.Answer{Allow: allow}, nil
			},
		})
		kit.Contains(t, fmt.Sprint(result.Text, err), map[bool]string{false: "the user declined", true: "a wren"}[allow])
	}
	if got := model.Requests(); len(got) != 1 || len(got[0].Messages) != 1 || len(got[0].Tools) > 0 || got[0].MaxTokens == 0 {
		t.Errorf("the model got %+v", got)
	}
}
