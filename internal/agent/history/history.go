// Package history keeps chats in the database.
package history

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"perch/internal/agent/brain"
	"perch/internal/plain"
)

// Chat is a stored conversation.
type Chat struct {
	ID    string `json:"id"`
	Title string `json:"title"`
}

// Store reads and writes chats.
type Store struct{ db *sql.DB }

// New returns the store in a database.
func New(db *sql.DB) *Store { return &Store{db} }

// Append adds a message to a chat. The first one creates the chat, and gives it its title.
func (s *Store) Append(ctx context.Context, chatID string, message brain.Message) error {
	if err := s.append(ctx, chatID, message); err != nil {
		return fmt.Errorf("cannot save the chat: %w; free some space if the disk is full", err)
	}
	return nil
}

func (s *Store) append(ctx context.Context, chatID string, message brain.Message) error {
	body, err := json.Marshal(message)
	if err != nil {
		return err
	}
	tx, err := s.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	now := time.Now().UnixMilli()
	_, err = tx.ExecContext(ctx, `INSERT INTO chats (id, title, updated_at) VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET updated_at = excluded.updated_at`,
		chatID, plain.Excerpt(message.Text[:min(len(message.Text), 1024)], 60), now)
	if err == nil {
		_, err = tx.ExecContext(ctx, `INSERT INTO messages (chat_id, created_at, body) VALUES (?, ?, ?)`, chatID, now, string(body))
	}
	if err != nil {
		_ = tx.Rollback()
		return err
	}
	return tx.Commit()
}

// ErrNoChat reports an id that is not in the store.
var ErrNoChat = errors.New("there is no such chat")

// Messages returns a chat's messages in order.
func (s *Store) Messages(ctx context.Context, chatID string) (messages []brain.Message, err error) {
	rows, err := s.db.QueryContext(ctx, `SELECT body FROM messages WHERE chat_id = ? ORDER BY id`, chatID)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var body []byte
		var message brain.Message
		if err := errors.Join(rows.Scan(&body), json.Unmarshal(body, &message)); err != nil {
			return nil, err
		}
		messages = append(messages, message)
	}
	if rows.Err() == nil && len(messages) == 0 {
		return nil, ErrNoChat
	}
	return messages, rows.Err()
}

// Recent returns at most limit chats, the latest first.
func (s *Store) Recent(ctx context.Context, limit int) (chats []Chat, err error) {
	rows, err := s.db.QueryContext(ctx, `SELECT id, title FROM chats ORDER BY updated_at DESC, rowid DESC LIMIT ?`, limit)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var chat Chat
		if err := rows.Scan(&chat.ID, &chat.Title); err != nil {
			return nil, err
		}
		chats = append(chats, chat)
	}
	return chats, rows.Err()
}
