//go:build real

package front_test

import (
	"fmt"
	"strings"
	"testing"

	"perch/internal/local/front"
	kit "perch/internal/testkit"
)

// Clients that validate go by the types of the providers' SDKs.
func TestAnswersAreOfTheProvidersTypes(t *testing.T) {
	var source strings.Builder
	source.WriteString(`import type * as chat from "openai/resources/chat/completions";
import type * as responses from "openai/resources/responses/responses";
// The SDK adds output_text itself, and reasoning_content is llama.cpp's and DeepSeek's.
type Sent<T> = T extends (infer E)[] ? Sent<E>[] : T extends object ?
	{[K in keyof T as Exclude<K, "output_text">]: Sent<T[K]>} & {reasoning_content?: string} : T;
`)
	handler := front.New(&model{says: everyKind}, "")
	for path, types := range map[string]struct{ whole, event string }{
		"chat/completions": {"chat.ChatCompletion", "chat.ChatCompletionChunk"},
		"responses":        {"responses.Response", "responses.ResponseStreamEvent"},
	} {
		fmt.Fprintf(&source, "(%s) satisfies Sent<%s>;\n", post(handler, path, "{"+hello).Body, types.whole)
		for _, event := range streamed(handler, path, hello) {
			if event != "[DONE]" {
				fmt.Fprintf(&source, "(%s) satisfies Sent<%s>;\n", event, types.event)
			}
		}
	}
	kit.CheckTypes(t, source.String())
}
