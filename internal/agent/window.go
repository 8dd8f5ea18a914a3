package agent

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"perch/internal/agent/brain"
	"perch/internal/agent/history"
	"perch/internal/llm"
)

const (
	// bytesPerToken is a cautious figure for English, code and JSON together.
	bytesPerToken = 3
	imageTokens   = 1000
	// mostImages, the latest, are sent. Some providers refuse more.
	mostImages = 20
)

// tokens estimates what a model makes of text. Other scripts cost more for each byte.
func tokens(text string) int {
	foreign := len(text) - utf8.RuneCountInString(text)
	return (len(text) + foreign + bytesPerToken - 1) / bytesPerToken
}

func messageTokens(message llm.Message) int {
	count := 4 + tokens(message.Text) + imageTokens*len(message.Images)
	for _, call := range message.Calls {
		count += tokens(call.Name) + tokens(call.Arguments)
	}
	return count
}

// weigh estimates the tokens of a request.
func (r *run) weigh(request brain.Request) int {
	count := tokens(request.System) + r.kit.weigh(request.Tools)
	for _, message := range request.Messages {
		count += messageTokens(message)
	}
	return count
}

// crowded reports whether the chat leaves too little of the context for the answer.
func (r *run) crowded() bool {
	return r.mind.Context > 0 && r.weigh(r.outline()) > r.mind.Context*7/8
}

// outline is the request for the next reply, without the images' data. Its
// beginning stays the same from turn to turn, so that engines and providers reuse their cache.
func (r *run) outline() brain.Request {
	request := brain.Request{System: r.kit.system(), Tools: r.kit.offered(slices.ContainsFunc(r.messages, func(m history.Message) bool { return m.Cut }))}
	for _, message := range replayable(r.messages) {
		if message.Role != history.Remark {
			request.Messages = append(request.Messages, asRead(message, r.kit.onDemand))
		}
	}
	if r.summary.Text != "" {
		request.Messages[0].Text = "<summary of the conversation so far>\n" + r.summary.Text + "\n</summary>\n\n" + request.Messages[0].Text
	}
	request.Messages = append(r.kit.opening(), request.Messages...)
	room := mostImages
	if r.blind {
		room = 0
	}
	for i := range slices.Backward(request.Messages) {
		message := &request.Messages[i]
		shown := min(room, len(message.Images))
		message.Text += strings.Repeat("\n[an image, which you cannot see]", len(message.Images)-shown)
		message.Images, room = message.Images[:shown], room-shown
	}
	return request
}

// brainRequest is the request for the next reply.
func (r *run) brainRequest(ctx context.Context) (brain.Request, error) {
	request := r.outline()
	for _, message := range request.Messages {
		if err := r.loadImages(ctx, message.Images); err != nil {
			return request, err
		}
	}
	return request, nil
}

// asRead is a stored message as a model reads it.
func asRead(stored history.Message, withMatches bool) llm.Message {
	message := stored.Message
	for _, attachment := range stored.Attachments {
		if attachment.Text != "" {
			message.Text += fmt.Sprintf("\n\n<attachment name=%q>\n%s\n</attachment>", attachment.Name, attachment.Text)
		}
	}
	if withMatches && stored.Matches != "" {
		message.Text += "\n\n" + stored.Matches
	}
	return message
}

// lastPrompt is the index of the user's last message.
func lastPrompt(messages []history.Message) int {
	for i, message := range slices.Backward(messages) {
		if message.Role == llm.User {
			return i
		}
	}
	return 0
}

// makeRoom shrinks what the brain sees, and reports whether it could: earlier
// turns go first, then the middle of this turn's results, then the tools' schemas. The history keeps all.
func (r *run) makeRoom(ctx context.Context) (shrunk bool, err error) {
	switch {
	case lastPrompt(r.messages) > 0:
		return true, r.summarize(ctx)
	case r.shortenResult():
		r.warn("The tools' results do not all fit in the model's context, and are shortened.")
		return true, nil
	case r.kit.isHeavy():
		r.kit.deferAll()
		r.warn("The tools do not fit in the model's context beside this message, so it searches for those that it needs.")
		return true, r.match(ctx)
	}
	return false, nil
}

// shortenResult halves the largest result. It reports false if all are short already.
func (r *run) shortenResult() bool {
	const shortest = 1000
	var largest *history.Message
	for i, message := range r.messages {
		if message.Role == llm.ToolRole && len(message.Text) > shortest && (largest == nil || len(message.Text) > len(largest.Text)) {
			largest = &r.messages[i]
		}
	}
	if largest != nil {
		note := fmt.Sprintf("\n[More is left out here. %s with the id %q gives it.]\n", readResult, largest.CallID)
		head, tail := ends(largest.Text, len(largest.Text)/2-len(note))
		largest.Text, largest.Cut = head+note+tail, true
	}
	return largest != nil
}

// ends returns the head and the tail of a text, in size bytes together and in whole characters.
func ends(text string, size int) (head, tail string) {
	size = max(0, min(size, len(text)))
	return text[:runeStart(text, size*2/3)], strings.ToValidUTF8(text[len(text)-size/3:], "")
}

// runeStart moves an offset back to where its character begins.
func runeStart(text string, offset int) int {
	for offset = min(offset, len(text)); offset > 0 && offset < len(text) && !utf8.RuneStart(text[offset]); {
		offset--
	}
	return offset
}
