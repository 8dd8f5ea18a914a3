package dashboard

import (
	"net/http"

	"perch/internal/agent/routing"
)

// routes are all that need a session.
func (d *Dashboard) routes() map[string]http.HandlerFunc {
	return map[string]http.HandlerFunc{
		"GET /":        d.page(func(*visit) (screen, error) { return screen{}, errNoPage }),
		"POST /logout": d.logout,

		"GET /{$}":                        d.page(d.newChat),
		"GET /chats/{chat}":               d.page(d.chat),
		"GET /chats/{chat}/export":        d.exportChat,
		"GET /chats/{chat}/result":        d.wholeResult,
		"GET /images/{image}":             d.image,
		"GET /api/chats/{chat}/earlier":   fragment("earlier", d.earlierTurns),
		"GET /api/chats/{chat}/rename":    fragment("rename-chat", d.storedChat),
		"GET /api/chats/{chat}/answer":    d.answerText,
		"POST /api/messages":              d.action(d.sendMessage),
		"POST /api/chats/{chat}/answer":   d.action(d.answer),
		"POST /api/chats/{chat}/rename":   d.action(d.renameChat),
		"POST /api/chats/{chat}/delete":   d.action(d.deleteChat),
		"POST /api/chats/{chat}/stop":     d.stopTurn,
		"GET /api/prompts":                fragment("prompts", d.prompts),
		"GET /api/prompts/form":           fragment("prompt-form", d.promptForm),
		"POST /api/prompts":               d.action(d.fillPrompt),
		"GET /api/resources":              fragment("resources", d.resources),
		"POST /api/desk":                  d.action(d.answer),
		"GET /api/sidebar":                d.chatList,
		"GET /api/chats/{chat}":           d.followChat,
		"POST /api/turns":                 d.startTurn,
		"POST /api/chats/{chat}/decision": d.decide,

		"GET /models":              d.page(d.models),
		"GET /api/models/log":      fragment("log", d.modelLog),
		"POST /api/models/judge":   d.action(d.judgeModel),
		"POST /api/models/install": d.action(d.installModel),
		"POST /api/models/cancel":  d.action(d.cancelInstall),
		"POST /api/models/start":   d.action(d.startModel),
		"POST /api/models/stop":    d.action(d.stopModel),
		"POST /api/models/remove":  d.action(d.removeModel),

		"GET /python":                d.page(d.python),
		"GET /python/picture":        d.cellPicture,
		"GET /api/folders":           fragment("folders", folders),
		"POST /api/python/start":     d.action(d.startPython),
		"POST /api/python/stop":      d.action(d.stopPython),
		"POST /api/python/run":       d.action(d.runCell),
		"POST /api/python/interrupt": d.action(d.interruptCell),

		"GET /activity": d.page(d.activity),

		"GET /settings":                http.RedirectHandler("/settings/mcp", http.StatusSeeOther).ServeHTTP,
		"GET /settings/mcp":            d.page(d.servers),
		"GET /settings/mcp/server":     d.page(d.server),
		"GET /api/servers/form":        fragment("server-form", d.serverForm),
		"GET /api/servers/paste":       fragment("server-paste", func(*http.Request) (any, error) { return nil, nil }),
		"POST /api/servers/save":       d.action(d.saveServer),
		"POST /api/servers/import":     d.action(d.importServers),
		"POST /api/servers/enable":     d.action(d.enableServer),
		"POST /api/servers/policy":     d.action(d.setPolicy),
		"POST /api/servers/restart":    d.action(d.restartServer),
		"POST /api/servers/connect":    d.action(d.connectServer),
		"POST /api/servers/disconnect": d.action(d.disconnectServer),
		"POST /api/servers/remove":     d.action(d.removeServer),
		"POST /api/secrets":            d.action(d.setSecret),
		"GET /api/tools/try":           fragment("try-tool", d.toolForm),
		"POST /api/tools/try":          d.action(d.tryTool),
		"POST /api/tools/enable":       d.action(d.enableTool),
		"POST /api/tools/policy":       d.action(d.setToolPolicy),
		"POST /api/tools/forget":       d.action(d.forgetTool),
		"GET /settings/gateway":        d.page(d.gateway),

		"GET /settings/brains":       d.page(d.brains),
		"GET /api/brains/picker":     fragment("brain-picker", func(*http.Request) (routing.Overview, error) { return d.options.Brains.Overview() }),
		"GET /api/brains/models":     fragment("brain-models", d.backendModels),
		"GET /api/brains/form":       fragment("backend-form", d.backendForm),
		"POST /api/brains/test":      d.action(d.testBrain),
		"POST /api/brains/route":     d.action(d.setRoute),
		"POST /api/brains/fallbacks": d.action(d.changeFallbacks),
		"POST /api/brains/save":      d.action(d.saveBackend),
		"POST /api/brains/remove":    d.action(d.removeBackend),
		"GET /api/loops/form":        fragment("loop-form", d.loopForm),
		"POST /api/loops/save":       d.action(d.saveLoop),
		"POST /api/loops/remove":     d.action(d.removeLoop),
		"POST /api/loops/run":        d.action(d.runLoop),
	}
}
