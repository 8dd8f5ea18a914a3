package link

import (
	"context"
	"encoding/json"

	"perch/internal/mcp/wire"
)

// awaitTask turns a task of 2025-11-25 back into a plain call: it returns the tool's
// own result. Meanwhile c stays in flight, and gets the task's progress and questions.
func (s *Session) awaitTask(ctx context.Context, c *call, created json.RawMessage) (json.RawMessage, error) {
	id := wire.ObjectOf(created).Inner("task").Get("taskId")
	if id == nil { // it has simply run the tool
		return created, nil
	}
	params := wire.Object{}.With("taskId", id)
	// The server holds this answer back until the task has ended, so there is nothing to poll.
	result, err := s.exchange(ctx, Request{Method: wire.TaskResult, Params: params, Peer: c.Peer})
	if err != nil && ctx.Err() != nil && s.Offers("tasks.cancel") {
		go s.mention(s.lifetime, Request{Method: wire.CancelTask, Params: params})
	}
	return result, alreadyBegun(err)
}

// withTaskOf names in an answer the task to which its question belongs, if any.
func withTaskOf(question, answer json.RawMessage) json.RawMessage {
	task := wire.ObjectOf(question).Inner("_meta").Get(wire.MetaTask)
	if task == nil {
		return answer
	}
	fields := wire.ObjectOf(answer)
	return fields.With("_meta", fields.Inner("_meta").With(wire.MetaTask, task)).JSON()
}
