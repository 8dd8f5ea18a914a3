// Package doctor checks all that perch stands on, and names the mend for each fault.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"perch/internal/config"
	"perch/internal/control"
	"perch/internal/plain"
)

// Status is the outcome of a check.
type Status string

// The outcomes. What is not set up, and that nothing set up needs, is at most a warning.
const (
	OK      Status = "ok"
	Warning Status = "warning"
	Broken  Status = "broken"
)

// Check is one finding.
type Check struct {
	// Name is the part that was checked, and Subject which one of several.
	Name    string `json:"name"`
	Subject string `json:"subject"`
	Status  Status `json:"status"`
	Detail  string `json:"detail"`
	// Mend is empty only if the status is OK.
	Mend string `json:"mend"`
}

// Report is all findings.
type Report struct {
	// OK says that nothing is broken.
	OK     bool    `json:"ok"`
	Checks []Check `json:"checks"`
}

type doctor struct {
	control.Control
	// cfg is nil if the settings cannot be read.
	cfg *config.Config
}

// Run checks a home. It downloads nothing, and prompts no model.
func Run(ctx context.Context, c control.Control) Report {
	d := &doctor{Control: c}
	checks := slices.Concat(d.settings(), d.files()) // before the daemon, whose start mends some modes
	parts := []func(context.Context) []Check{d.model, d.engine, d.search, d.python, d.sandbox, d.hosted}
	found := make([][]Check, len(parts))
	var running sync.WaitGroup
	for i, part := range parts {
		running.Go(func() { found[i] = part(ctx) })
	}
	running.Wait()
	checks = append(checks, slices.Concat(found...)...)
	return Report{OK: !slices.ContainsFunc(checks, func(c Check) bool { return c.Status == Broken }), Checks: checks}
}

func fine(name, format string, args ...any) []Check {
	return []Check{{Name: name, Status: OK, Detail: plain.Line(fmt.Sprintf(format, args...))}}
}

func fault(name string, status Status, detail, mend string) []Check {
	return []Check{{Name: name, Status: status, Detail: plain.Line(detail), Mend: plain.Line(mend)}}
}

// told is the fault that one of perch's errors tells of. Most end in their mend; the others get orElse.
func told(name string, status Status, message, orElse string) []Check {
	if i := strings.LastIndex(message, "; "); i >= 0 {
		return fault(name, status, message[:i], message[i+2:])
	}
	return fault(name, status, message, orElse)
}

func about(subject string, checks []Check) []Check {
	for i := range checks {
		checks[i].Subject = plain.Line(subject)
	}
	return checks
}
