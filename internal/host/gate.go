package host

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"perch/internal/config"
)

// Call is a request to run a hosted tool.
type Call struct {
	Name      string
	Arguments json.RawMessage
	// Caller names who calls, for the audit record.
	Caller string
	// Ask gets the person's consent. It is nil when there is nobody to ask.
	Ask func(context.Context, Question) (Answer, error)
}

// Question asks the person whether a call may run.
type Question struct {
	// MayRemember says that "always" would have an effect under the server's policy.
	MayRemember bool
}

// Answer is the person's word on a [Question].
type Answer struct {
	Allow, Always bool
	// Reason is passed to the caller with a refusal.
	Reason string
}

// RefusedError reports a call that the policy or the person did not let through.
type RefusedError struct{ Why string }

func (e *RefusedError) Error() string { return "the call was not run: " + e.Why }

// Call is the gate: every call of a hosted tool passes its server's policy, the
// person's consent where that is due, and a time-out, and leaves an audit record.
// A failure of the tool itself is a [Result], not an error.
func (h *Host) Call(ctx context.Context, call Call) (Result, error) {
	tool, err := h.find(call.Name)
	if err != nil {
		return Result{}, err
	}
	if strings.TrimSpace(string(call.Arguments)) == "" {
		call.Arguments = json.RawMessage("{}")
	}
	if !json.Valid(call.Arguments) || !gjson.ParseBytes(call.Arguments).IsObject() {
		return Result{}, fmt.Errorf("the arguments for %s are not a JSON object", tool.Name)
	}
	began := time.Now()
	var result Result
	if err = h.admit(ctx, tool, call); err == nil {
		began = time.Now()
		result, err = invoke(ctx, tool, call.Arguments)
	}
	if auditErr := h.ledger.audit(context.WithoutCancel(ctx), began, call.Caller, tool, outcomeOf(result, err)); auditErr != nil {
		slog.Error("cannot write an audit record", "tool", tool.Name, "error", auditErr)
	}
	return result, err
}

func (h *Host) admit(ctx context.Context, tool Tool, call Call) error {
	policy := tool.owner.currentRules().Approve
	switch {
	case policy == config.ApproveDeny:
		return &RefusedError{fmt.Sprintf("config.yaml denies every call of the server %q", tool.Server)}
	case policy == config.ApproveAllow:
		return nil
	case policy == config.ApproveAuto && (tool.ReadOnly || h.ledger.allowedAlways(ctx, tool)):
		return nil
	case call.Ask == nil:
		return &RefusedError{"it needs the user's approval, and there is nobody to ask; the user can pass --yes"}
	}
	answer, err := call.Ask(ctx, Question{MayRemember: policy == config.ApproveAuto})
	switch {
	case err != nil:
		return err
	case !answer.Allow && answer.Reason != "":
		return &RefusedError{"the user declined, saying: " + answer.Reason}
	case !answer.Allow:
		return &RefusedError{"the user declined"}
	case answer.Always && policy == config.ApproveAuto:
		return h.ledger.allowAlways(ctx, tool)
	}
	return nil
}

// Forget withdraws the "always" that the person gave to a tool, and reports whether there was one.
func (h *Host) Forget(ctx context.Context, name string) (bool, error) {
	tool, err := h.find(name)
	if err != nil {
		return false, err
	}
	return h.ledger.forget(ctx, tool)
}

var errTimedOut = errors.New("it timed out")

// invoke never repeats a call: one that failed may still have run.
func invoke(ctx context.Context, tool Tool, arguments json.RawMessage) (Result, error) {
	s := tool.owner
	timeout := s.currentRules().Timeout
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("%w after %v; raise the server's timeout in config.yaml if it needs longer", errTimedOut, timeout))
	defer cancel()
	conn, err := s.connection(ctx)
	if err != nil {
		return Result{}, fmt.Errorf("the server %q is not running: %w", s.name, err)
	}
	result, err := conn.session.CallTool(ctx, &mcp.CallToolParams{Name: tool.Tool, Arguments: arguments})
	if err == nil {
		return render(result, s.launch.redact), nil
	}
	if ctx.Err() != nil {
		return Result{}, fmt.Errorf("%s did not finish: %w", tool.Name, context.Cause(ctx))
	}
	return Result{}, fmt.Errorf("the server %q failed the call: %s", s.name, s.launch.redact(cmp.Or(conn.exit(), err).Error()))
}

func outcomeOf(result Result, err error) string {
	_, refused := errors.AsType[*RefusedError](err)
	switch {
	case refused:
		return "refused"
	case errors.Is(err, errTimedOut):
		return "timed out"
	case errors.Is(err, context.Canceled):
		return "cancelled"
	case err != nil || result.IsError:
		return "failed"
	default:
		return "ok"
	}
}
