package wire

import (
	"bufio"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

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

func readEvents(stream string) (r EventReader, got []string) {
	for event := range r.Events(strings.NewReader(stream)) {
		if event.Err != nil {
			got = append(got, fmt.Sprintf("%v, id %s", errors.Is(event.Err, ErrTooDeep), event.Err.ID()))
		} else {
			got = append(got, event.Name+"="+string(event.Data))
		}
	}
	return r, got
}

func TestEventsAreReadInEverySpelling(t *testing.T) {
	_, got := readEvents("\uFEFFdata: a\r\n\r\n: a comment\n\nevent:named\ndata:b\ndata:  c\n\ndata:\n\n" +
		`data: {"id":4,"x":` + strings.Repeat("[", MaxDepth) + "\n\ndata: no end")
	if diff := cmp.Diff([]string{"=a", "named=b\n c", "true, id 4", "=no end"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestAStreamResumesAfterItsLastWholeEvent(t *testing.T) {
	r, _ := readEvents("id: 1\nretry: 250\ndata: a\n\nretry: soon\nid: 2\ndata: cut o")
	if r.LastID != "1" || r.Retry != 250*time.Millisecond {
		t.Errorf("got %+v", r)
	}
}

func TestAMessageSurvivesEitherFraming(t *testing.T) {
	for _, text := range []string{
		`{"jsonrpc":"2.0","id":9007199254740993,"method":"x/y","params":{"n":1.0e2,"é":"\u00e9","novel":[null]}}`,
		`{"jsonrpc":"2.0","method":"notifications/x"}`,
		`{"jsonrpc":"2.0","id":"a","result":null}`,
		`{"jsonrpc":"2.0","id":null,"error":{"code":-1,"message":"no","data":{"n":9007199254740993}}}`,
	} {
		messages, _, err := Parse([]byte(text))
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		_, events := readEvents(string(messages[0].AsEvent()))
		if line := string(messages[0].Line()); line != text+"\n" || !slices.Equal(events, []string{"message=" + text}) {
			t.Errorf("%s became %q and %q", text, line, events)
		}
	}
}

func TestWhatIsNoMessageGetsItsCode(t *testing.T) {
	const ping = `{"jsonrpc":"2.0","id":1,"method":"ping"}`
	for text, want := range map[string]int64{
		"{nope": CodeParseError, "": CodeParseError, `{"id":1,"method":"ping"}`: CodeInvalidRequest, "[]": CodeInvalidRequest,
		"[" + ping + ",1]": CodeInvalidRequest, `{"jsonrpc":"2.0","id":{},"method":"ping"}`: CodeInvalidRequest,
		`{"jsonrpc":"2.0","id":1}`: CodeInvalidRequest, strings.Repeat("[", MaxDepth+1): CodeInvalidRequest,
	} {
		if _, _, err := Parse([]byte(text)); err == nil || err.Code != want {
			t.Errorf("%.40s gave %v, want the code %d", text, err, want)
		}
	}
	if messages, batch, _ := Parse([]byte("[" + ping + ",\r\n" + ping + "]")); !batch || len(messages) != 2 {
		t.Errorf("a batch gave %v", messages)
	}
}
