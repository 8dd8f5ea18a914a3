package dashboard

import (
	"context"
	"sync"
	"time"

	"perch/internal/home"
	"perch/internal/local/hardware"
	"perch/internal/local/install"
)

// surveyLife is how long a look at the machine holds while no install changes anything.
const surveyLife = time.Minute

// findings are the machine, and how each model suits it.
type findings struct {
	Machine hardware.Machine
	install.Advice
	Problem error
}

// survey looks at the machine in the background, since that runs programs and can take seconds.
type survey struct {
	mu      sync.Mutex
	latest  *findings
	at      time.Time
	key     string
	looking bool
}

// get returns the latest findings, or nil before the first. It looks again, and then calls done, if they are old or key differs.
func (s *survey) get(h home.Home, key string, done func()) *findings {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.looking && (key != s.key || time.Since(s.at) > surveyLife) {
		s.looking = true
		s.key = key
		s.at = time.Now()
		go func() {
			found := look(h)
			s.mu.Lock()
			s.latest, s.looking = found, false
			s.mu.Unlock()
			done()
		}()
	}
	return s.latest
}

func (s *survey) expire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.at = time.Time{}
}

func look(h home.Home) *findings {
	ctx, cancel := context.WithTimeout(context.Background(), surveyLife)
	defer cancel()
	advisor, err := install.NewAdvisor(ctx, h, "")
	if err != nil {
		return &findings{Problem: err}
	}
	advice, err := advisor.Advise(ctx, "", true)
	return &findings{Machine: advisor.Machine, Advice: advice, Problem: err}
}
