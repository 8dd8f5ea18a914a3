package dashboard

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"strings"

	"perch/internal/agent"
	"perch/internal/agent/history"
)

// shownTurns is how many turns a chat opens with. Earlier ones come as the reader scrolls.
const shownTurns = 6

type chatView struct {
	history.Chat
	turns
	// Brain is the route of chat.
	Brain string
	// Found is the turn that a search led to.
	Found   int64
	Welcome *welcomeView
}

// turns are a stretch of a chat.
type turns struct {
	ChatID string
	Turns  []*turn
	// Earlier is where the stretch before this one ends, or zero if there is none.
	Earlier int64
}

func chatScreen(v *visit, view chatView) screen {
	route, _ := v.settings.LLM.ChatRoute("") // a turn tells what is wrong with it
	view.Brain = cmp.Or(route.String(), "no brain")
	return screen{Title: cmp.Or(view.Title, "New chat"), Section: "chat", Script: "chat.js", template: "chat", data: view}
}

func (d *Dashboard) newChat(v *visit) (screen, error) {
	return chatScreen(v, chatView{Welcome: d.welcome(v)}), nil
}

func (d *Dashboard) chat(v *visit) (_ screen, err error) {
	var view chatView
	if view.Chat, err = d.storedChat(v.Request); err != nil {
		return screen{}, err
	}
	if !v.live {
		span := history.Span{Turns: shownTurns}
		if at := number(v.FormValue("at")); at > 0 {
			view.Found = d.promptBefore(v.Context(), view.ID, at+1)
			if view.Found > 0 {
				span = history.Span{After: view.Found - 1}
			}
		}
		if view.turns, _, err = d.openTurns(v.Context(), view.ID, span); err != nil {
			return screen{}, err
		}
	}
	page := chatScreen(v, view)
	page.follow = func(ctx context.Context, send func(...update)) {
		f := &follower{Dashboard: d, chat: view.ID, last: number(v.Header.Get("Perch-Last")), send: send}
		f.run(ctx, asksOnce(v.Request))
	}
	return page, nil
}

func (d *Dashboard) storedChat(r *http.Request) (history.Chat, error) {
	return d.options.History.Chat(r.Context(), r.PathValue("chat"))
}

// promptBefore is the id of the last prompt before a message, or zero.
func (d *Dashboard) promptBefore(ctx context.Context, chat string, id int64) int64 {
	if messages, _ := d.options.History.Messages(ctx, chat, history.Span{Before: max(id, 1), Turns: 1}); len(messages) > 0 {
		return messages[0].ID
	}
	return 0
}

// openTurns returns the turns that span selects. The last is as far as it has come, if it still runs.
func (d *Dashboard) openTurns(ctx context.Context, chat string, span history.Span) (turns, *running, error) {
	page, err := d.options.Agent.Open(ctx, chat, span)
	opened := turns{ChatID: chat, Turns: foldTurns(chat, page.Past), Earlier: page.Earlier}
	if err != nil || page.Running == nil {
		return opened, nil, err
	}
	current := join(page.Running)
	opened.Turns = append(opened.Turns, current.turn)
	return opened, current, nil
}

func (d *Dashboard) earlierTurns(r *http.Request) (turns, error) {
	opened, _, err := d.openTurns(r.Context(), r.PathValue("chat"), history.Span{Before: max(number(r.FormValue("before")), 1), Turns: 4 * shownTurns})
	return opened, err
}

func (d *Dashboard) sendMessage(r *http.Request) (outcome, error) {
	attachments, err := attachmentsOf(r)
	if err != nil {
		return outcome{}, err
	}
	started, err := d.options.Agent.Start(r.Context(), "dashboard", agent.Request{
		ChatID: field(r, "chat"), Prompt: r.FormValue("prompt"), Attachments: attachments, Brain: field(r, "brain"),
		Replaces: number(field(r, "replaces")), Retry: r.Form.Has("retry"), Consent: agent.AskPerson,
	})
	if err != nil {
		return outcome{}, err
	}
	return outcome{Value: started.ChatID}, nil
}

func attachmentsOf(r *http.Request) (attachments []agent.Attachment, err error) {
	for _, resource := range r.Form["resource"] {
		server, uri, _ := strings.Cut(resource, "\n")
		attachments = append(attachments, agent.Attachment{Server: server, URI: uri})
	}
	if r.MultipartForm == nil {
		return attachments, nil
	}
	for _, upload := range r.MultipartForm.File["file"] {
		file, err := upload.Open()
		if err != nil {
			return nil, err
		}
		data, err := io.ReadAll(file)
		_ = file.Close()
		if err != nil {
			return nil, err
		}
		attachments = append(attachments, agent.Attachment{Name: upload.Filename, Data: data})
	}
	return attachments, nil
}

func (d *Dashboard) stopTurn(w http.ResponseWriter, r *http.Request) {
	if turn := d.options.Agent.Running(r.PathValue("chat")); turn != nil {
		turn.Stop()
	}
	w.WriteHeader(http.StatusNoContent)
}

func (d *Dashboard) renameChat(r *http.Request) (outcome, error) {
	return outcome{}, d.options.History.Rename(r.Context(), r.PathValue("chat"), field(r, "heading"))
}

func (d *Dashboard) deleteChat(r *http.Request) (outcome, error) {
	return outcome{Go: "/"}, d.options.Agent.Delete(r.Context(), r.PathValue("chat"))
}
