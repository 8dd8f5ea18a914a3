package wire

import (
	"bufio"
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestLinesSurviveWhatIsPastALimit(t *testing.T) {
	const limit = 1 << 20
	padded := func(size int, head, tail string) string {
		return head + strings.Repeat(".", size-len(head)-len(tail)) + tail
	}
	nested := func(levels int) string { return strings.Repeat("[", levels) + strings.Repeat("]", levels) }
	reader := lineReader{maxSize: limit, in: bufio.NewReader(strings.NewReader(strings.Join([]string{
		"\uFEFF first \r", "",
		padded(limit, "at the limit", ""),
		padded(limit+1, `{"id":7,"result":"`, `"}`),
		padded(3*limit, `{"result":{"id":1,"text":"`, `"},"jsonrpc":"2.0","id":"last"}`),
		nested(MaxDepth), `{"id":9,"x":` + nested(MaxDepth) + "}",
		`"` + strings.Repeat("[", 2000) + `"`,
		"no line end",
	}, "\n")))}

	var got []string
	for line, pastLimit := range reader.all {
		if pastLimit != nil {
			got = append(got, string(pastLimit.ID()))
		} else {
			got = append(got, string(line[:5]))
		}
	}
	if diff := cmp.Diff([]string{"first", "at th", "7", `"last"`, "[[[[[", "9", `"[[[[`, "no li"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestAReplyWithoutEndFailsItsCallAtOnce(t *testing.T) {
	rest := strings.NewReader(`{"id":7,"result":"` + strings.Repeat(".", 3<<20))
	reader := lineReader{in: bufio.NewReader(rest), maxSize: 1 << 20}
	if _, err := reader.read(); rest.Len() == 0 || !errors.Is(err, ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}
