package dashboard

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"perch/internal/config"
	"perch/internal/host"
)

// serverView is a server, without its secrets.
type serverView struct {
	host.ServerStatus
	Entry config.Server
	// Where is its command line or URL.
	Where string
	// Tokens is what its tools on offer cost in a prompt.
	Tokens int
	// Missing are the variables that it needs, and that are not set.
	Missing []string
}

type serversView struct {
	Servers  []serverView
	Tokens   int
	Found    []foundServers
	Secrets  []string
	Warnings []string
}

func describeServer(v *visit, server *host.Server) serverView {
	view := serverView{ServerStatus: server.Status(), Entry: server.Entry().Concealed(), Missing: v.settings.Secrets.Missing(server.Entry())}
	view.Where = view.Entry.URL + commandLine(view.Entry)
	for _, tool := range server.Tools() {
		if !tool.Excluded && !tool.Denied {
			view.Tokens += tokensOf(tool)
		}
	}
	return view
}

func (d *Dashboard) servers(v *visit) (screen, error) {
	view := serversView{Found: d.findServers(v.settings), Secrets: v.settings.Secrets.Names(), Warnings: v.settings.Warnings}
	for _, server := range d.options.Host.All() {
		described := describeServer(v, server)
		view.Servers = append(view.Servers, described)
		view.Tokens = view.Tokens + described.Tokens
	}
	return screen{Title: "MCP servers", Section: "settings", template: "servers", data: view}, nil
}

type serverPage struct {
	serverView
	toolList
	Log logView
}

func (d *Dashboard) server(v *visit) (screen, error) {
	server, err := d.options.Host.Server(v.FormValue("name"))
	if err != nil {
		return screen{}, missing{err}
	}
	view := serverPage{serverView: describeServer(v, server), toolList: d.listTools(v, server), Log: readLog(host.LogPath(d.options.Home, server.Name()))}
	return screen{Title: server.Name(), Section: "settings", template: "server", data: view}, nil
}

func serverPath(name string) string { return "/settings/mcp/server?name=" + url.QueryEscape(name) }

// editServer changes the entry of the form's server. The live Python session gets one when it first needs it.
func (d *Dashboard) editServer(r *http.Request, change func(e *config.Editor, server string) error) (outcome, error) {
	name := r.FormValue("server")
	return outcome{}, d.edit(func(e *config.Editor) error {
		if _, absent := e.Config().MCP.Find(name); absent != nil && name == config.SessionName {
			if _, err := e.AddServer(config.NewServer(name)); err != nil {
				return err
			}
		}
		return change(e, name)
	})
}

func (d *Dashboard) enableServer(r *http.Request) (outcome, error) {
	return d.editServer(r, func(e *config.Editor, server string) error { return e.EnableServer(server, r.Form.Has("on")) })
}

// policyOf is the form's policy, or "" if it has none.
func policyOf(r *http.Request) (config.Policy, error) {
	if field(r, "policy") == "" {
		return "", nil
	}
	policy, err := config.ParsePolicy(field(r, "policy"))
	if err != nil {
		err = fmt.Errorf("the policy %w", err)
	}
	return policy, err
}

func (d *Dashboard) setPolicy(r *http.Request) (outcome, error) {
	policy, err := policyOf(r)
	if err != nil {
		return outcome{}, err
	}
	return d.editServer(r, func(e *config.Editor, server string) error { return e.SetPolicy(server, policy) })
}

func (d *Dashboard) restartServer(r *http.Request) (outcome, error) {
	return notice("Restarting %s.", r.FormValue("server")), d.options.Host.Restart(r.FormValue("server"))
}

// connectServer begins a login. Its end reaches the page as a change of the server's state.
func (d *Dashboard) connectServer(r *http.Request) (outcome, error) {
	login, err := d.options.Host.BeginLogin(r.Context(), r.FormValue("server"), addressOf(r))
	if err != nil {
		return outcome{}, err
	}
	return outcome{Open: login.URL}, nil
}

func (d *Dashboard) disconnectServer(r *http.Request) (outcome, error) {
	farewell, err := d.options.Host.Logout(r.Context(), r.FormValue("server"))
	if farewell.Problem != "" {
		return notice("The login is forgotten here, but its provider could not be told: %s", farewell.Problem), err
	}
	return notice("Disconnected from %s.", r.FormValue("server")), err
}

func (d *Dashboard) removeServer(r *http.Request) (outcome, error) {
	return outcome{Go: "/settings/mcp"}, d.edit(func(e *config.Editor) error { return e.RemoveServer(r.FormValue("server")) })
}

func (d *Dashboard) setSecret(r *http.Request) (outcome, error) {
	name, value := field(r, "variable"), field(r, "secret")
	if value == "" {
		return outcome{}, errors.New("the secret is empty; paste its value")
	}
	return notice("`%s` is saved in .env.", name), d.edit(func(e *config.Editor) error { return e.SetSecret(name, value) })
}
