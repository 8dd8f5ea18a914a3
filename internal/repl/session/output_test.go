package session

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

// FuzzSplitter checks that markers are found, and all else is kept, wherever the stream is cut.
func FuzzSplitter(f *testing.F) {
	f.Add("before", "after")
	f.Add("\x00\x00MA", "\x00")
	f.Add("", "")
	f.Fuzz(func(t *testing.T, before, after string) {
		const prefix = "\x00MARK"
		if strings.Contains(before+after, prefix) || strings.Contains(after, prefix) {
			return
		}
		stream := fmt.Sprintf("%s%s%012d%s.", before, prefix, 7, after)
		for _, reader := range []io.Reader{strings.NewReader(stream), iotest.OneByteReader(strings.NewReader(stream))} {
			var got bytes.Buffer
			splitter{
				prefix: []byte(prefix), idle: func() {},
				text: func(text []byte) { got.Write(text) }, marker: func(event int) { fmt.Fprintf(&got, "<%d>", event) },
			}.read(reader)
			if want := before + "<7>" + after + "."; got.String() != want {
				t.Errorf("got %q, want %q", &got, want)
			}
		}
	})
}
