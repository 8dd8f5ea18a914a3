package session

import (
	"fmt"
	"os"
	"path/filepath"
	"sync"
)

// keptSpills is how many files of output that was cut a session keeps.
const keptSpills = 8

type spills struct {
	mu    sync.Mutex
	dir   string
	count int
}

func (s *spills) create() (file *os.File, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.dir == "" {
		if s.dir, err = os.MkdirTemp("", "perch-output-"); err != nil {
			return nil, err
		}
	}
	path := func(n int) string { return filepath.Join(s.dir, fmt.Sprintf("%d.txt", n)) }
	s.count++
	_ = os.Remove(path(s.count - keptSpills))
	return os.Create(path(s.count))
}

func (s *spills) remove() {
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = os.RemoveAll(s.dir)
}
