package download

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"time"

	"perch/internal/statefile"
	"perch/internal/watch"
)

// span is a range of bytes. It includes From, and excludes To.
type span struct {
	From int64 `json:"from"`
	To   int64 `json:"to"`
}

// checkpoint says which bytes of a partial file are yet to come. It is written
// after the bytes themselves, so a killed process never claims too much.
type checkpoint struct {
	Hash    Hash   `json:"hash"`
	Size    int64  `json:"size"`
	Missing []span `json:"missing"`
}

const (
	checkpointVersion = 1
	// checkpointEvery bounds the bytes that a killed download must fetch again.
	checkpointEvery = 4 << 20
)

func partPath(path string) string       { return path + ".part" }
func checkpointPath(path string) string { return path + ".part.json" }

// loadMissing returns what file lacks. That is all of it, unless there is a checkpoint that agrees with the partial file.
func loadMissing(file File) []span {
	all := []span{{0, file.Size}}
	var saved checkpoint
	info, err := os.Stat(partPath(file.Path))
	if err != nil || statefile.Load(checkpointPath(file.Path), checkpointVersion, &saved) != nil ||
		saved.Hash != file.Hash || saved.Size != file.Size || info.Size() > file.Size {
		return all
	}
	var end int64
	written := file.Size
	for _, s := range saved.Missing {
		if s.From < end || s.To <= s.From || s.To > file.Size {
			return all
		}
		end = s.To
		if end == file.Size {
			written = s.From
		}
	}
	if info.Size() < written {
		return all
	}
	return saved.Missing
}

// Kept is how many bytes of file an earlier [Downloader.Fetch] left for the next.
func Kept(file File) int64 {
	kept := file.Size
	for _, s := range loadMissing(file) {
		kept -= s.To - s.From
	}
	return kept
}

// Discard deletes what an unfinished download of path left.
func Discard(path string) {
	_ = os.Remove(checkpointPath(path))
	_ = os.Remove(partPath(path))
	statefile.Sweep(checkpointPath(path))
}

// partial is a file being downloaded. Each piece has one writer at a time.
type partial struct {
	File
	data     *os.File
	progress func(have int64)

	// mu guards these while connections run. Before and after that there is only one goroutine.
	mu       watch.Monitor
	missing  []*span // in order; a finished one is empty
	lacking  int64
	unsaved  int64 // bytes since the last checkpoint
	reported int64
	latency  time.Duration
}

func openPartial(file File, progress func(int64)) (*partial, error) {
	p := &partial{File: file, progress: progress}
	for _, s := range loadMissing(file) {
		p.missing = append(p.missing, &s)
		p.lacking += s.To - s.From
	}
	if p.lacking == file.Size {
		Discard(file.Path)
	}
	var err error
	p.data, err = os.OpenFile(partPath(file.Path), os.O_RDWR|os.O_CREATE, 0o644)
	return p, err
}

// cut divides what is missing into pieces of at most size, and queues them in order.
func (p *partial) cut(size int64) <-chan *span {
	var pieces []*span
	for _, s := range p.missing {
		for from := s.From; from < s.To; from += size {
			pieces = append(pieces, &span{from, min(from+size, s.To)})
		}
	}
	p.missing = pieces
	queue := make(chan *span, len(pieces))
	for _, piece := range pieces {
		queue <- piece
	}
	close(queue)
	return queue
}

// write puts data at the start of piece, and shrinks piece by as much.
func (p *partial) write(piece *span, data []byte) error {
	n, err := p.data.WriteAt(data, piece.From)
	if err != nil {
		return err
	}
	p.mu.Change(func() {
		piece.From += int64(n)
		p.lacking -= int64(n)
		p.unsaved += int64(n)
		if have := p.Size - p.lacking; have > p.reported {
			p.reported = have
			p.progress(have)
		}
		if p.unsaved >= min(checkpointEvery, p.Size/16) {
			err = p.save()
		}
	})
	return err
}

func (p *partial) save() error {
	saved := checkpoint{Hash: p.Hash, Size: p.Size}
	for _, s := range p.missing {
		switch last := len(saved.Missing) - 1; {
		case s.From == s.To:
		case last >= 0 && saved.Missing[last].To == s.From:
			saved.Missing[last].To = s.To
		default:
			saved.Missing = append(saved.Missing, *s)
		}
	}
	p.unsaved = 0
	return statefile.Checkpoint(checkpointPath(p.Path), checkpointVersion, saved)
}

// reset forgets all that was received.
func (p *partial) reset() {
	p.missing, p.lacking = []*span{{0, p.Size}}, p.Size
	_ = os.Remove(checkpointPath(p.Path))
}

// roundTrip notes how long an answer took to begin, and returns the shortest such time
// on any connection. The longer ones are mostly queueing that the download itself causes.
func (p *partial) roundTrip(waited time.Duration) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.latency = min(cmp.Or(p.latency, waited), waited)
	return p.latency
}

// growingReader reads a partial file from its start, and waits at each gap until that is filled.
type growingReader struct {
	ctx    context.Context
	part   *partial
	offset int64
}

func (r *growingReader) Read(buffer []byte) (int, error) {
	if r.offset == r.part.Size {
		return 0, io.EOF
	}
	var gap int64
	_ = r.part.mu.Await(r.ctx, func() bool {
		gap = r.part.Size
		if i := slices.IndexFunc(r.part.missing, func(s *span) bool { return s.From < s.To }); i >= 0 {
			gap = r.part.missing[i].From
		}
		return gap > r.offset
	})
	if r.ctx.Err() != nil {
		return 0, context.Cause(r.ctx)
	}
	n, err := r.part.data.ReadAt(buffer[:min(int64(len(buffer)), gap-r.offset)], r.offset)
	r.offset += int64(n)
	return n, err
}

func (p *partial) finish() error {
	if err := errors.Join(p.data.Sync(), p.data.Close()); err != nil {
		return err
	}
	if err := os.Rename(partPath(p.Path), p.Path); err != nil {
		return err
	}
	p.reset() // nothing is left to resume
	return nil
}

// close keeps what was received for the next try. If that is nothing, it leaves no files.
func (p *partial) close() {
	_ = p.data.Close()
	if p.lacking == p.Size {
		Discard(p.Path)
	} else {
		_ = p.save() // on a full disk the last checkpoint stands
	}
}
