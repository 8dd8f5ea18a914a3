package output

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"perch/internal/plain"
)

const (
	// endSize is how much is kept of each end. Both, with perch's notes, stay under 64 KiB.
	endSize = 30 << 10
	// spillSize bounds the file that holds what was cut.
	spillSize = 64 << 20
)

// Clip keeps the head and the tail of a text.
type Clip struct {
	// Spill, if set, makes the file for a text that is too long to keep.
	Spill func() (*os.File, error)

	head, tail []byte
	size       int64
	file       *os.File
	spilled    int64
}

func (c *Clip) add(p []byte) {
	if c.size <= 2*endSize && c.size+int64(len(p)) > 2*endSize && c.Spill != nil {
		c.file, _ = c.Spill() // without it, the note names no file
	}
	c.size += int64(len(p))
	room := min(len(p), endSize-len(c.head))
	c.head = append(c.head, p[:room]...)
	c.tail = append(c.tail, p[room:]...)
	if len(c.tail) > 4*endSize {
		c.spill()
		c.tail = c.tail[:copy(c.tail, c.tail[len(c.tail)-endSize:])]
	}
}

// spill writes what the file lacks. It is called before any of the tail is dropped.
func (c *Clip) spill() {
	if c.file == nil {
		return
	}
	if c.spilled == 0 {
		c.write(c.head)
	}
	if missing := c.size - c.spilled; missing <= int64(len(c.tail)) {
		c.write(c.tail[int64(len(c.tail))-missing:])
	}
}

func (c *Clip) write(p []byte) {
	n, _ := c.file.Write(p[:min(int64(len(p)), spillSize-c.spilled)])
	c.spilled += int64(n)
}

func (c *Clip) clone() Clip {
	return Clip{head: slices.Clone(c.head), tail: slices.Clone(c.tail), size: c.size}
}

func (c *Clip) reset() {
	if c.file != nil {
		_ = c.file.Close()
	}
	*c = Clip{Spill: c.Spill}
}

func (c *Clip) render() string {
	if c.size <= 2*endSize {
		return text(slices.Concat(c.head, c.tail))
	}
	head, tail := c.head, c.tail[len(c.tail)-endSize:]
	// The cuts fall between lines where one is near, and else between characters.
	if i := bytes.LastIndexByte(head, '\n'); i > endSize-200 {
		head = head[:i]
	} else if last, _ := utf8.DecodeLastRune(head); last == utf8.RuneError {
		head = head[:max(endSize-utf8.UTFMax, bytes.LastIndexFunc(head, func(r rune) bool { return r != utf8.RuneError }))]
	}
	tail = tail[bytes.IndexByte(tail[:200], '\n')+1:]
	for i := 1; i < utf8.UTFMax && !utf8.RuneStart(tail[0]); i++ {
		tail = tail[1:]
	}
	cut := c.size - int64(len(head)+len(tail))
	where := ""
	c.spill()
	if c.spilled == c.size {
		where = "; the file " + c.file.Name() + " has it all"
	} else if c.spilled > 0 {
		where = fmt.Sprintf("; the file %s has the first %s", c.file.Name(), humanize.IBytes(uint64(c.spilled)))
	}
	return fmt.Sprintf("%s\n[%s bytes (%s) were cut here%s]\n%s", text(head), humanize.Comma(cut), humanize.Bytes(uint64(cut)), where, text(tail))
}

// text never grows: what is not UTF-8 becomes a question mark.
func text(p []byte) string { return plain.Text(strings.ToValidUTF8(string(p), "?")) }

// Clipped bounds a text that is at hand.
func Clipped(whole string) string {
	var c Clip
	c.add([]byte(whole))
	return c.render()
}
