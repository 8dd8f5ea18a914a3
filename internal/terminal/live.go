package terminal

import (
	"os"
	"strings"
	"sync"
	"time"

	extended "github.com/yuin/goldmark/extension/ast"
)

// Live shows a turn as it happens. It is safe for concurrent use.
type Live struct {
	mu     sync.Mutex
	region region
	keys   *os.File
	unhush func()

	// open is the text whose layout may still change.
	open      string
	reasoning bool

	// status, if waits, says for what. It shows once the wait has lasted.
	status string
	waits  bool
	since  time.Time

	timer *time.Timer
	// ready is when the next drawing may be, so that drawing takes a small share of the time.
	ready time.Time
}

const (
	spinEvery  = 125 * time.Millisecond
	spinAfter  = 400 * time.Millisecond
	widestText = 120
)

// NewLive returns a display on a screen. While it draws, what is typed on keys is not echoed.
func NewLive(screen Screen, keys *os.File) *Live {
	return &Live{region: region{Screen: screen}, keys: keys}
}

// Answer adds Markdown.
func (l *Live) Answer(text string) { l.add(text, false) }

// Reasoning adds faint text.
func (l *Live) Reasoning(text string) { l.add(text, true) }

func (l *Live) add(text string, reasoning bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.reasoning != reasoning && strings.TrimSpace(l.open) != "" {
		l.settle("")
	}
	l.open, l.reasoning, l.waits = l.open+text, reasoning, false
	l.refresh()
}

// Remark adds a faint line.
func (l *Live) Remark(line string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.settle(l.region.paint(span{line, faint}))
}

// Wait shows a spinner with a status, until more is added.
func (l *Live) Wait(status string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.waits {
		l.waits, l.since = true, time.Now()
	}
	l.status = status
	l.refresh()
}

// Pause finishes what is shown, and gives the terminal back until more is added.
func (l *Live) Pause() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.settle()
	if l.unhush != nil {
		l.unhush()
		l.unhush = nil
	}
}

// settle draws the open text for the last time, and more lines after it.
func (l *Live) settle(more ...string) {
	lines, _ := l.layOut(true)
	l.region.draw(append(lines, more...))
	l.region.keep(len(l.region.shown))
	l.open, l.waits = "", false
	l.cancelRefresh()
}

func (l *Live) refresh() {
	if l.unhush == nil {
		l.unhush = hush(l.keys)
	}
	began := time.Now()
	if began.Before(l.ready) {
		l.refreshIn(l.ready.Sub(began))
		return
	}
	lines, final := l.layOut(false)
	l.cancelRefresh()
	if l.waits {
		l.refreshIn(spinEvery)
	}
	if waited := time.Since(l.since); l.waits && waited > spinAfter {
		frames := []rune("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏")
		lines = append(lines, l.region.paint(span{string(frames[int(waited/spinEvery)%len(frames)]) + " " + l.status, faint}))
	}
	l.region.draw(lines)
	l.region.keep(final)
	l.ready = time.Now().Add(4 * time.Since(began))
}

// refreshIn replaces the refresh that is due.
func (l *Live) refreshIn(delay time.Duration) {
	l.cancelRefresh()
	l.timer = time.AfterFunc(delay, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.timer != nil { // else it was cancelled as it fired
			l.refresh()
		}
	})
}

func (l *Live) cancelRefresh() {
	if l.timer != nil {
		l.timer.Stop()
		l.timer = nil
	}
}

// layOut returns the lines of the open text, and how many of them are final. Their text is then no longer open.
func (l *Live) layOut(ended bool) (lines []string, final int) {
	columns, rows := l.region.Size()
	width := min(columns, widestText)
	if l.reasoning {
		return l.layOutReasoning(width)
	}
	d := parse(l.open)
	all := d.blocks(d.root, width, false)
	last := d.root.LastChild()
	if last == nil || ended {
		return l.region.paintAll(all), 0
	}
	before := len(all) - len(d.block(last, width))
	// Each row may move the columns of those above it, which must stay within reach.
	if last.Kind() == extended.KindTable {
		all = all[:min(len(all), before+max(rows-3, 1))]
	}
	// A block is no part of the one before once its first line is whole.
	if at := last.Pos(); at > 0 && last.PreviousSibling() != nil && strings.Contains(l.open[at:], "\n") {
		if start := strings.LastIndexByte(l.open[:at], '\n') + 1; strings.HasSuffix(l.open[:start], "\n\n") {
			l.open, final = l.open[start:], before
		}
	}
	return l.region.paintAll(all), final
}

func (l *Live) layOutReasoning(width int) (lines []string, final int) {
	text := strings.TrimRight(l.open, " \n")
	if text == "" {
		return nil, 0
	}
	lines = l.region.paintAll(wrap([]span{{text, faint + italic}}, width, false))
	if end := strings.LastIndexByte(text, '\n'); end >= 0 {
		l.open = l.open[end+1:]
		final = len(wrap([]span{{text: text[:end]}}, width, false))
	}
	return lines, final
}
