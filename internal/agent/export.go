package agent

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"perch/internal/agent/history"
	"perch/internal/plain"
)

// Export returns a whole chat as Markdown. Images are named, and not included.
func (a *Agent) Export(ctx context.Context, chatID string) (string, error) {
	chat, err := a.history.Chat(ctx, chatID)
	if err != nil {
		return "", err
	}
	messages, err := a.history.Messages(ctx, chatID, history.Span{})
	if err != nil {
		return "", err
	}
	blocks := []string{"# " + chat.Title}
	for _, event := range replay(messages) {
		switch event.Type {
		case Prompted:
			blocks = append(blocks, "## You", event.Text)
			for _, attachment := range event.Attachments {
				blocks = append(blocks, "Attached: "+plain.Line(attachment.Name), fenced("", attachment.Text))
			}
			blocks = append(blocks, "## Assistant")
		case Said:
			blocks = append(blocks, event.Text)
		case Reasoned:
			blocks = append(blocks, "<details><summary>Reasoning</summary>", fenced("", event.Text), "</details>")
		case Returned:
			outcome := "**Result**"
			if event.IsError {
				outcome = "**Error**"
			}
			blocks = append(blocks, "**Call** `"+strings.ReplaceAll(plain.Line(event.Call.Name), "`", "'")+"`", fenced("json", event.Call.Arguments),
				outcome, fenced("", event.Text))
			for _, image := range event.Images {
				blocks = append(blocks, fmt.Sprintf("*An image (%s)*", image.MediaType))
			}
		case Stopped:
			blocks = append(blocks, "> Stopped.")
		case Noticed, Switched, Failed:
			blocks = append(blocks, "> "+plain.Line(event.Text))
		}
	}
	blocks = slices.DeleteFunc(blocks, func(block string) bool { return block == "" })
	return strings.Join(blocks, "\n\n") + "\n", nil
}

// fenced puts text in a code block that nothing in it can close.
func fenced(language, text string) string {
	if text == "" {
		return ""
	}
	fence := "```"
	for strings.Contains(text, fence) {
		fence += fence
	}
	return fence + language + "\n" + strings.TrimSuffix(text, "\n") + "\n" + fence
}
