package program_test

import (
	"testing"

	"perch/internal/llm/program"
	kit "perch/internal/testkit"
	"perch/internal/testkit/llmtest"
)

// claudeEvents defines shell functions that print the CLI's events.
const claudeEvents = `event() { echo '{"type":"stream_event","event":'"$1}"; }
delta() { event '{"type":"content_block_delta","delta":{"'$1'":"'$2'"}}'; }
event '{"type":"content_block_start","content_block":{"type":"text"}}'
`

func TestAProgramThatPrintsWithoutEndIsEnded(t *testing.T) {
	for _, body := range []string{"exec yes 世界", "echo a; exec yes ''"} {
		llmtest.Floods(t, program.Command{Program: newProgram(t, llmtest.Fault{}, kit.Script(t, t.TempDir(), "model", body))})
	}
	for _, field := range []string{"text", "partial_json"} {
		llmtest.Floods(t, mockClaude(t, llmtest.Fault{}, claudeEvents+`exec yes "$(delta `+field+` $(printf %030000d 0))"`))
	}
}

func TestAProgramsTimeOutCountsFromItsLastProgress(t *testing.T) {
	t.Parallel()
	fault := llmtest.Fault{Timeout: llmtest.Patience}
	script := kit.Script(t, t.TempDir(), "model", `for x in a b c d e f; do printf $x; sleep 0.25; done; while :; do echo; sleep 0.1; done`)
	llmtest.Stalls(t, program.Command{Program: newProgram(t, fault, script)})
	llmtest.Stalls(t, mockClaude(t, fault, claudeEvents+`for x in a b c d e f; do delta text $x; sleep 0.25; done
while :; do event '{"type":"ping"}'; delta text; echo '{"type":"system","subtype":"status"}'; sleep 0.1; done`))
}
