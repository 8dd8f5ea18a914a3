package dashboard

import (
	"net/http"
	"strings"

	"perch/internal/config"
	"perch/internal/host"
	"perch/internal/llm"
)

// listedTools bounds a page; a filter finds the others.
const listedTools = 100

type toolView struct {
	host.Tool
	Tokens int
	// Own is the policy that it has apart from its server's, and Always says that the person allowed it for good.
	Own    config.Policy
	Always bool
}

type toolList struct {
	Listed []toolView
	Filter string
	// All counts the server's tools, and Unlisted those that match and do not fit.
	All, Unlisted int
}

func tokensOf(tool host.Tool) int {
	return llm.Profile{}.ToolTokens(llm.Tool{Name: tool.Name, Description: tool.Description, Schema: tool.InputSchema})
}

func (d *Dashboard) listTools(v *visit, server *host.Server) toolList {
	tools, own := server.Tools(), server.Entry().Tools
	list := toolList{Filter: field(v.Request, "tool"), All: len(tools)}
	for _, tool := range tools {
		switch {
		case !strings.Contains(strings.ToLower(tool.Tool+" "+tool.Description), strings.ToLower(list.Filter)):
		case len(list.Listed) == listedTools:
			list.Unlisted++
		default:
			list.Listed = append(list.Listed, toolView{tool, tokensOf(tool), own[tool.Tool], d.options.Host.AllowedAlways(v.Context(), tool)})
		}
	}
	return list
}

func (d *Dashboard) enableTool(r *http.Request) (outcome, error) {
	return d.editServer(r, func(e *config.Editor, server string) error {
		return e.EnableTool(server, r.FormValue("tool"), r.Form.Has("on"))
	})
}

func (d *Dashboard) setToolPolicy(r *http.Request) (outcome, error) {
	policy, err := policyOf(r)
	if err != nil {
		return outcome{}, err
	}
	return d.editServer(r, func(e *config.Editor, server string) error {
		return e.SetToolPolicy(server, r.FormValue("tool"), policy)
	})
}

func (d *Dashboard) toolOf(r *http.Request) (host.Tool, error) {
	server, err := d.options.Host.Server(r.FormValue("server"))
	if err != nil {
		return host.Tool{}, err
	}
	return server.Find(r.Context(), r.FormValue("tool"))
}

func (d *Dashboard) forgetTool(r *http.Request) (outcome, error) {
	tool, err := d.toolOf(r)
	if err == nil {
		_, err = d.options.Host.Forget(r.Context(), tool.Name)
	}
	return notice("perch will ask before `%s` runs.", tool.Tool), err
}
