package prompt

import (
	"cmp"
	"fmt"
	"strings"

	"perch/internal/agent/toolset"
	"perch/internal/llm"
	"perch/internal/plain"
)

const (
	// MaxResult bounds the bytes of a tool's result as a model gets it.
	MaxResult = 64 << 10
	// noteSize is enough for the note on a part that was left out.
	noteSize = 250
)

// resultSize lets one result take about a third of the context, in bytes.
func resultSize(profile llm.Profile) int {
	return min(MaxResult, cmp.Or(profile.Context*llm.BytesPerToken/3, MaxResult))
}

// Cut leaves out the middle of a call's result if that is too long for the model, and says how to read on.
func Cut(profile llm.Profile, callID, whole string) (text string, wasCut bool) {
	if len(whole) <= resultSize(profile) {
		return whole, false
	}
	head, tail := plain.Ends(whole, resultSize(profile)-noteSize)
	return fmt.Sprintf("%s\n[%d of %d bytes are left out here. To read on, call %s with {\"id\": %q, \"offset\": %d}.]\n%s",
		head, len(whole)-len(head)-len(tail), len(whole), toolset.ReadResult, callID, len(head), tail), true
}

// Halve leaves out half of a call's result, to make room in the context.
func Halve(callID, text string) string {
	note := fmt.Sprintf("\n[More is left out here. %s with the id %q gives it.]\n", toolset.ReadResult, callID)
	head, tail := plain.Ends(text, len(text)/2-len(note))
	return head + note + tail
}

// Page is the part of a result from offset on, or around the next place where sought stands.
func Page(profile llm.Profile, whole string, offset int, sought string) string {
	from, size := plain.RuneStart(whole, offset), resultSize(profile)-noteSize
	if sought != "" {
		at := strings.Index(whole[from:], sought)
		if at < 0 {
			return fmt.Sprintf("That text is not in the result after the offset %d.", from)
		}
		from = plain.RuneStart(whole, from+max(at-size/4, strings.LastIndexByte(whole[from:from+at], '\n')+1))
	}
	to := plain.RuneStart(whole, from+size)
	if to == len(whole) {
		return fmt.Sprintf("%s\n[Bytes %d to %d: the end.]", whole[from:], from, to)
	}
	return fmt.Sprintf("%s\n[Bytes %d to %d of %d. Read on from the offset %d.]", whole[from:to], from, to, len(whole), to)
}
