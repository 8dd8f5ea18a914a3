package host

import (
	"context"
	"database/sql"
	"log/slog"
	"math"
	"sync"
	"time"

	"perch/internal/watch"
)

// Outcome is how a call ended.
type Outcome string

// The outcomes.
const (
	Succeeded Outcome = "ok"
	Errored   Outcome = "failed"
	Refused   Outcome = "refused"
	TimedOut  Outcome = "timed out"
	Cancelled Outcome = "cancelled"
	// AskedBack is a round of a call that the client repeats, with answers to the server's questions.
	AskedBack Outcome = "asked back"
)

// Record is the audit record of one call. It holds no arguments or results, which may be private.
type Record struct {
	ID                   int64
	Began                time.Time
	Took                 time.Duration
	Caller, Server, Tool string
	Outcome              Outcome
}

const (
	// keptRecords bounds the audit table.
	keptRecords = 100_000
	// Records are written together, since a transaction takes longer than a whole call.
	flushDelay = 200 * time.Millisecond
	// A caller that finds maxUnwritten of them writes them itself.
	maxUnwritten = 4096
)

// ledger keeps the gate's approvals and audit records.
type ledger struct {
	db *sql.DB
	// written announces each flush, and is held during it.
	written watch.Monitor

	mu        sync.Mutex
	unwritten []Record
}

// AllowedAlways reports whether the person has allowed a tool "always". It is false on a fault too, so that they are asked.
func (h *Host) AllowedAlways(ctx context.Context, tool Tool) bool {
	var one int
	return h.ledger.db.QueryRowContext(ctx, `SELECT 1 FROM approvals WHERE server = ? AND tool = ?`, tool.approvedAs(), tool.Tool).Scan(&one) == nil
}

// approvedAs keeps an "always" that was given without a caution, as to sandboxed Python, from holding where there is one.
func (t Tool) approvedAs() string {
	if t.owner != nil && t.owner.Entry().Caution != "" {
		return t.Server + "\ncautioned"
	}
	return t.Server
}

func (l *ledger) allowAlways(ctx context.Context, tool Tool) error {
	_, err := l.db.ExecContext(ctx, `INSERT OR IGNORE INTO approvals (server, tool, created_at) VALUES (?, ?, ?)`,
		tool.approvedAs(), tool.Tool, time.Now().UnixMilli())
	return err
}

// Forget withdraws the "always" that the person gave to a tool, and reports whether there was one.
func (h *Host) Forget(ctx context.Context, name string) (bool, error) {
	tool, err := h.Find(ctx, name)
	if err != nil {
		return false, err
	}
	result, err := h.ledger.db.ExecContext(ctx, `DELETE FROM approvals WHERE server = ? AND tool = ?`, tool.approvedAs(), tool.Tool)
	if err != nil {
		return false, err
	}
	deleted, err := result.RowsAffected()
	return deleted > 0, err
}

func (l *ledger) audit(record Record) {
	l.mu.Lock()
	l.unwritten = append(l.unwritten, record)
	count := len(l.unwritten)
	l.mu.Unlock()
	if count == 1 {
		time.AfterFunc(flushDelay, l.flush)
	} else if count >= maxUnwritten {
		l.flush()
	}
}

func (l *ledger) flush() {
	l.written.Lock()
	l.mu.Lock()
	records := l.unwritten
	l.unwritten = nil
	l.mu.Unlock()
	if len(records) == 0 {
		l.written.Unlock()
		return
	}
	err := l.write(records)
	l.written.Unlock()
	l.written.Change(func() {})
	if err != nil {
		slog.Error("cannot write audit records", "count", len(records), "error", err)
	}
}

func (l *ledger) write(records []Record) error {
	tx, err := l.db.Begin()
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	insert, err := tx.Prepare(`INSERT INTO audit (started_at, duration_ms, caller, server, tool, outcome) VALUES (?, ?, ?, ?, ?, ?)`)
	if err != nil {
		return err
	}
	for _, r := range records {
		if _, err := insert.Exec(r.Began.UnixMilli(), r.Took.Milliseconds(), r.Caller, r.Server, r.Tool, string(r.Outcome)); err != nil {
			return err
		}
	}
	if _, err := tx.Exec(`DELETE FROM audit WHERE id <= last_insert_rowid() - ?`, keptRecords); err != nil {
		return err
	}
	return tx.Commit()
}

// ActivityChanged returns a channel that is closed once there are new audit records.
func (h *Host) ActivityChanged() <-chan struct{} { return h.ledger.written.Look(func() {}) }

// Activity returns at most limit audit records, the latest first. They are older than the one with the ID before, unless that is zero.
func (h *Host) Activity(ctx context.Context, before int64, limit int) (records []Record, err error) {
	h.ledger.flush()
	if before == 0 {
		before = math.MaxInt64
	}
	rows, err := h.ledger.db.QueryContext(ctx,
		`SELECT id, started_at, duration_ms, caller, server, tool, outcome FROM audit WHERE id < ? ORDER BY id DESC LIMIT ?`, before, limit)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var r Record
		var began, took int64
		if err := rows.Scan(&r.ID, &began, &took, &r.Caller, &r.Server, &r.Tool, &r.Outcome); err != nil {
			return nil, err
		}
		r.Began, r.Took = time.UnixMilli(began), time.Duration(took)*time.Millisecond
		records = append(records, r)
	}
	return records, rows.Err()
}
