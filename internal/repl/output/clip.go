package output

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"perch/internal/plain"
)

const (
	// endSize is how much is kept of each end of a text. Both ends and perch's notes stay under 64 KiB together.
	endSize = 30 << 10
	// maxFileSize bounds an overflow file, and keptFiles their number.
	maxFileSize, keptFiles = 64 << 20, 8
)

// Clip keeps the head and the tail of a text.
type Clip struct {
	// Overflow, if set, makes a file for the whole of a text that is too long to keep.
	Overflow func() (*os.File, error)

	head, tail []byte
	size       int64
	file       *os.File
	saved      int64
}

func (c *Clip) add(p []byte) {
	if c.size <= 2*endSize && c.size+int64(len(p)) > 2*endSize && c.Overflow != nil {
		c.file, _ = c.Overflow() // if that fails, the text is cut all the same
	}
	c.size += int64(len(p))
	room := min(len(p), endSize-len(c.head))
	c.head = append(c.head, p[:room]...)
	c.tail = append(c.tail, p[room:]...)
	if len(c.tail) > 4*endSize {
		c.save()
		c.tail = c.tail[:copy(c.tail, c.tail[len(c.tail)-endSize:])]
	}
}

// save appends what the overflow file lacks. It must be called before any of the tail is dropped.
func (c *Clip) save() {
	if c.file == nil {
		return
	}
	if c.saved == 0 {
		c.write(c.head)
	}
	if missing := c.size - c.saved; missing <= int64(len(c.tail)) {
		c.write(c.tail[int64(len(c.tail))-missing:])
	}
}

func (c *Clip) write(p []byte) {
	n, _ := c.file.Write(p[:min(int64(len(p)), maxFileSize-c.saved)])
	c.saved += int64(n)
}

func (c *Clip) clone() Clip {
	return Clip{head: slices.Clone(c.head), tail: slices.Clone(c.tail), size: c.size}
}

func (c *Clip) reset() {
	if c.file != nil {
		_ = c.file.Close()
	}
	*c = Clip{Overflow: c.Overflow}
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
	c.save()
	if c.saved == c.size {
		where = "; the file " + c.file.Name() + " has it all"
	} else if c.saved > 0 {
		where = fmt.Sprintf("; the file %s has the first %s", c.file.Name(), humanize.IBytes(uint64(c.saved)))
	}
	return fmt.Sprintf("%s\n[%s bytes (%s) were cut here%s]\n%s", text(head), humanize.Comma(cut), humanize.Bytes(uint64(cut)), where, text(tail))
}

// text makes p plain. Bytes that are not UTF-8 become a question mark, since U+FFFD would make the text longer.
func text(p []byte) string { return plain.Text(strings.ToValidUTF8(string(p), "?")) }

// Clipped cuts the middle out of a text that is too long.
func Clipped(whole string) string {
	var c Clip
	c.add([]byte(whole))
	return c.render()
}

// OverflowFiles makes the files for [Clip.Overflow] in a temporary folder, and keeps only the latest few.
// The zero value is ready, and safe for concurrent use.
type OverflowFiles struct {
	mu    sync.Mutex
	dir   string
	count int
}

// Create makes the next file.
func (o *OverflowFiles) Create() (file *os.File, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.dir == "" {
		if o.dir, err = os.MkdirTemp("", "perch-output-"); err != nil {
			return nil, err
		}
	}
	path := func(n int) string { return filepath.Join(o.dir, fmt.Sprintf("%d.txt", n)) }
	o.count++
	_ = os.Remove(path(o.count - keptFiles))
	return os.Create(path(o.count))
}

// RemoveAll deletes the files.
func (o *OverflowFiles) RemoveAll() {
	o.mu.Lock()
	defer o.mu.Unlock()
	_ = os.RemoveAll(o.dir)
}
