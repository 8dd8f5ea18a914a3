package host

import (
	"context"
	"database/sql"
	"time"
)

// keptRecords bounds the audit table.
const keptRecords = 100_000

// ledger keeps the gate's approvals and audit records. It holds no arguments
// or results, which may be private.
type ledger struct{ db *sql.DB }

// allowedAlways is false on a fault too, so that the person is asked.
func (l ledger) allowedAlways(ctx context.Context, tool Tool) bool {
	var one int
	return l.db.QueryRowContext(ctx, `SELECT 1 FROM approvals WHERE server = ? AND tool = ?`, tool.Server, tool.Tool).Scan(&one) == nil
}

func (l ledger) allowAlways(ctx context.Context, tool Tool) error {
	_, err := l.db.ExecContext(ctx, `INSERT OR IGNORE INTO approvals (server, tool, created_at) VALUES (?, ?, ?)`,
		tool.Server, tool.Tool, time.Now().UnixMilli())
	return err
}

func (l ledger) forget(ctx context.Context, tool Tool) (bool, error) {
	result, err := l.db.ExecContext(ctx, `DELETE FROM approvals WHERE server = ? AND tool = ?`, tool.Server, tool.Tool)
	if err != nil {
		return false, err
	}
	deleted, err := result.RowsAffected()
	return deleted > 0, err
}

func (l ledger) audit(ctx context.Context, began time.Time, caller string, tool Tool, outcome string) error {
	var id int64
	err := l.db.QueryRowContext(ctx,
		`INSERT INTO audit (started_at, duration_ms, caller, server, tool, outcome) VALUES (?, ?, ?, ?, ?, ?) RETURNING id`,
		began.UnixMilli(), time.Since(began).Milliseconds(), caller, tool.Server, tool.Tool, outcome).Scan(&id)
	if err == nil && id%1000 == 0 {
		_, err = l.db.ExecContext(ctx, `DELETE FROM audit WHERE id <= ?`, id-keptRecords)
	}
	return err
}
