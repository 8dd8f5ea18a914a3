package api

import (
	"perch/internal/agent"
	"perch/internal/agent/history"
)

// The routes of a conversation in a terminal. A string that they take is a chat's id.
var (
	// StopTurn returns once the chat can take its next message.
	StopTurn    = Route[string, None]{"/v1/turns/stop"}
	RecentChats = Route[None, []history.Chat]{"/v1/chats"}
	// OpenChat takes no id for the latest chat.
	OpenChat   = Route[string, OpenedChat]{"/v1/chats/open"}
	ExportChat = Route[string, string]{"/v1/chats/export"}
	// RecentPrompts are what the person last sent, the latest last.
	RecentPrompts = Route[None, []string]{"/v1/prompts"}
)

// OpenedChat is a chat with its last turns.
type OpenedChat struct {
	Chat       history.Chat  `json:"chat"`
	Past       []agent.Event `json:"past"`
	HasEarlier bool          `json:"has_earlier"`
}
