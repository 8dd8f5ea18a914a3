package dashboard

import (
	"encoding/json"
	"errors"
	"html/template"
	"net/http"
	"slices"

	"perch/internal/agent"
	"perch/internal/agent/history"
	"perch/internal/approval"
	"perch/internal/httpx"
	"perch/internal/mcp/wire"
)

// These routes take JSON, and stream a chat as numbered blocks, for a script that holds a session.

// numberedBlock is the block at Index of a stream's transcript.
type numberedBlock struct {
	ChatID string        `json:"chat"`
	Index  int           `json:"index"`
	HTML   template.HTML `json:"html"`
}

// followChat sends a whole chat, and then the turn that it is in, if any.
func (d *Dashboard) followChat(w http.ResponseWriter, r *http.Request) {
	opened, current, err := d.openTurns(r.Context(), r.PathValue("chat"), history.Span{})
	switch {
	case errors.Is(err, history.ErrNoChat):
		http.Error(w, "There is no such chat. Start a new one.", http.StatusNotFound)
	case err != nil:
		http.Error(w, err.Error(), http.StatusInternalServerError)
	default:
		streamBlocks(w, r, opened.Turns, current)
	}
}

func (d *Dashboard) startTurn(w http.ResponseWriter, r *http.Request) {
	var message struct{ Chat, Prompt string }
	if !readJSON(w, r, &message) {
		return
	}
	started, err := d.options.Agent.Start(r.Context(), "dashboard", agent.Request{ChatID: message.Chat, Prompt: message.Prompt, Consent: agent.AskPerson})
	if err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	current := join(started)
	streamBlocks(w, r, []*turn{current.turn}, current)
}

// streamBlocks takes the running turn, if there is one, to be the last of turns.
func streamBlocks(w http.ResponseWriter, r *http.Request, turns []*turn, current *running) {
	events := httpx.NewEvents(w)
	var sent, first int
	for _, t := range turns {
		first = sent
		for _, b := range t.Blocks {
			events.Send("", numberedBlock{ChatID: t.Chat, Index: sent, HTML: render("block", b)})
			sent++
		}
	}
	if current != nil {
		current.follow(r.Context(), func(changed []*block) {
			for _, b := range changed {
				events.Send("", numberedBlock{ChatID: b.Chat, Index: first + slices.Index(current.Blocks, b), HTML: render("block", b)})
			}
		})
	}
}

func (d *Dashboard) decide(w http.ResponseWriter, r *http.Request) {
	var verdict struct {
		Call string
		approval.Answer
	}
	if !readJSON(w, r, &verdict) {
		return
	}
	if err := d.options.Questions.Answer(r.PathValue("chat"), verdict.Call, verdict.Answer); err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

func readJSON(w http.ResponseWriter, r *http.Request, v any) bool {
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, wire.MaxSize)).Decode(v)
	if err != nil {
		http.Error(w, "The request cannot be read: "+err.Error(), http.StatusBadRequest)
	}
	return err == nil
}
