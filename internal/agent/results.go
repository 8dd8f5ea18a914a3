package agent

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"perch/internal/agent/history"
	"perch/internal/llm"
)

// maxResult bounds a tool's result as a model gets it.
const maxResult = 64 << 10

// noteRoom is enough for what is said of a part that was left out.
const noteRoom = 250

// resultLimit lets one result take about a third of the context, in bytes.
func resultLimit(context int) int {
	if context == 0 {
		return maxResult
	}
	return min(maxResult, context*bytesPerToken/3)
}

// resultMessage fits a result to the brain. What is cut from its text is stored beside it.
func (r *run) resultMessage(callID string, result Result) history.Message {
	message := history.Message{Message: llm.Message{Role: llm.ToolRole, CallID: callID, Text: result.Text, IsError: result.IsError}}
	if len(result.Structured) <= maxResult && gjson.ValidBytes(result.Structured) {
		message.Structured = result.Structured
	}
	for i, data := range result.Images {
		image, err := llm.NewImage(data)
		if i == mostImages {
			message.Text += fmt.Sprintf("\n[%d more images are left out]", len(result.Images)-i)
			break
		}
		if err != nil {
			message.Text += fmt.Sprintf("\n[an image is left out: %v]", err)
		} else {
			message.Images = append(message.Images, image)
		}
	}
	if limit := resultLimit(r.mind.Context); len(message.Text) > limit {
		head, tail := ends(message.Text, limit-noteRoom)
		message.Whole = message.Text
		message.Text = fmt.Sprintf("%s\n[%d of %d bytes are left out here. To read on, call %s with {\"id\": %q, \"offset\": %d}.]\n%s",
			head, len(message.Whole)-len(head)-len(tail), len(message.Whole), readResult, callID, len(head), tail)
	}
	return message
}

// page implements the tool read_result.
func (r *run) page(ctx context.Context, arguments gjson.Result) Result {
	id := arguments.Get("id").String()
	whole, err := r.history.Result(ctx, r.turn.ChatID, id)
	if errors.Is(err, history.ErrNoFile) {
		return failed("There is no result with the id %q. Use the id in the note where a result was cut.", id)
	}
	if err != nil {
		return failed("The result cannot be read: %v", err)
	}
	offset := arguments.Get("offset").Int()
	if offset < 0 || offset >= int64(len(whole)) {
		return failed("The offset is outside the result, which has %d bytes.", len(whole))
	}
	from, size := runeStart(whole, int(offset)), resultLimit(r.mind.Context)-noteRoom
	if sought := arguments.Get("find").String(); sought != "" {
		at := strings.Index(whole[from:], sought)
		if at < 0 {
			return Result{Text: fmt.Sprintf("That text is not in the result after the offset %d.", from)}
		}
		from = runeStart(whole, from+max(at-size/4, strings.LastIndexByte(whole[from:from+at], '\n')+1))
	}
	to := runeStart(whole, from+size)
	if to == len(whole) {
		return Result{Text: fmt.Sprintf("%s\n[Bytes %d to %d: the end.]", whole[from:], from, to)}
	}
	return Result{Text: fmt.Sprintf("%s\n[Bytes %d to %d of %d. Read on from the offset %d.]", whole[from:to], from, to, len(whole), to)}
}

func failed(format string, args ...any) Result {
	return Result{Text: fmt.Sprintf(format, args...), IsError: true}
}
