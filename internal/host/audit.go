package host

import (
	"cmp"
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
	// InputRequired is one round of a modern call, which the client repeats with its answers to the server's questions.
	InputRequired Outcome = "asked back"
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
	// If maxUnwritten records pile up, the call that finds them writes them at once.
	maxUnwritten = 4096
)

// AuditLog keeps a record of each call that reaches the gate.
type AuditLog struct {
	db       *sql.DB
	flushing sync.Mutex

	// mu announces each flush.
	mu        watch.Monitor
	unwritten []Record
}

func (l *AuditLog) addRecord(record Record) {
	l.mu.Lock()
	l.unwritten = append(l.unwritten, record)
	count := len(l.unwritten)
	l.mu.Unlock()
	if count == 1 {
		time.AfterFunc(flushDelay, l.flushRecords)
	} else if count >= maxUnwritten {
		l.flushRecords()
	}
}

func (l *AuditLog) flushRecords() {
	l.flushing.Lock()
	defer l.flushing.Unlock()
	l.mu.Lock()
	records := l.unwritten
	l.unwritten = nil
	l.mu.Unlock()
	if len(records) == 0 {
		return
	}
	if err := l.write(records); err != nil {
		slog.Error("cannot write audit records", "count", len(records), "error", err)
	}
	l.mu.Change(func() {})
}

func (l *AuditLog) write(records []Record) error {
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
func (l *AuditLog) ActivityChanged() <-chan struct{} { return l.mu.Changed() }

// Activity returns at most limit audit records, the latest first. They are older than the one with the ID before, unless that is zero.
func (l *AuditLog) Activity(ctx context.Context, before int64, limit int) (records []Record, err error) {
	l.flushRecords()
	before = cmp.Or(before, math.MaxInt64)
	rows, err := l.db.QueryContext(ctx,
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
