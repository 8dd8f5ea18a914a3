package dashboard

import (
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"perch/internal/agent"
	"perch/internal/agent/history"
	"perch/internal/transport"
)

const (
	listedChats = 50
	// frame is the least time between two updates of a page, each of which renders a whole block.
	frame = 30 * time.Millisecond
)

type sidebarView struct {
	Overview
	Chats      []history.Chat
	Current    string
	ConfigPath string
}

func (d *Dashboard) sidebarView(r *http.Request, current string) sidebarView {
	view := sidebarView{Overview: d.options.Overview(), Current: current, ConfigPath: d.options.Home.Config()}
	var err error
	if view.Chats, err = d.options.History.Recent(r.Context(), listedChats); err != nil {
		view.Problem = "The chats cannot be read: " + err.Error()
	}
	return view
}

func (d *Dashboard) page(w http.ResponseWriter, r *http.Request) {
	writeHTML(w, http.StatusOK, "page", d.sidebarView(r, r.PathValue("chat")))
}

func (d *Dashboard) sidebar(w http.ResponseWriter, r *http.Request) {
	writeHTML(w, http.StatusOK, "sidebar", d.sidebarView(r, r.URL.Query().Get("chat")))
}

// update tells a page to draw the block at Index of the stream's transcript.
type update struct {
	ChatID string `json:"chat"`
	Index  int    `json:"index"`
	HTML   string `json:"html"`
}

// followChat sends a whole chat, and then the turn that it is in, if any.
func (d *Dashboard) followChat(w http.ResponseWriter, r *http.Request) {
	page, err := d.options.Agent.Open(r.Context(), r.PathValue("chat"), history.Span{})
	if errors.Is(err, history.ErrNoChat) {
		http.Error(w, "There is no such chat. Start a new one.", http.StatusNotFound)
		return
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	stream(w, r, r.PathValue("chat"), page.Past, page.Running)
}

func (d *Dashboard) startTurn(w http.ResponseWriter, r *http.Request) {
	var message struct{ Chat, Prompt string }
	if !readJSON(w, r, &message) {
		return
	}
	turn, err := d.options.Agent.Start(r.Context(), "dashboard", agent.Request{ChatID: message.Chat, Prompt: message.Prompt, Consent: agent.AskPerson})
	if err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	stream(w, r, turn.ChatID, nil, turn)
}

func stream(w http.ResponseWriter, r *http.Request, chatID string, past []agent.Event, turn *agent.Turn) {
	events := transport.NewEvents(w)
	var shown transcript
	draw := func(fresh []agent.Event) {
		for i := shown.add(fresh); i < len(shown); i++ {
			events.Send("", update{ChatID: chatID, Index: i, HTML: render("block", shown[i])})
		}
	}
	draw(past)
	if turn != nil {
		_ = turn.Follow(r.Context(), func(fresh []agent.Event) {
			draw(fresh)
			time.Sleep(frame)
		})
	}
}

func (d *Dashboard) stopTurn(w http.ResponseWriter, r *http.Request) {
	if turn := d.options.Agent.Running(r.PathValue("chat")); turn != nil {
		turn.Stop()
	}
	w.WriteHeader(http.StatusNoContent)
}

func (d *Dashboard) decide(w http.ResponseWriter, r *http.Request) {
	var verdict struct {
		Call string
		agent.Decision
	}
	if !readJSON(w, r, &verdict) {
		return
	}
	if err := d.options.Agent.Running(r.PathValue("chat")).Decide(verdict.Call, verdict.Decision); err != nil {
		http.Error(w, err.Error(), http.StatusConflict)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

func readJSON(w http.ResponseWriter, r *http.Request, v any) bool {
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, transport.MaxMessageSize)).Decode(v)
	if err != nil {
		http.Error(w, "The request cannot be read: "+err.Error(), http.StatusBadRequest)
	}
	return err == nil
}
