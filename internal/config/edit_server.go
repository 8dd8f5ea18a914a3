package config

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// AddServer appends a server, which should come from [NewServer]. It moves the
// secret values into .env, and returns the variables that now hold them.
func (e *Editor) AddServer(server Server) (moved []string, err error) {
	return e.putServer(len(e.cfg.MCP.Servers), server)
}

// ReplaceServer is [Editor.AddServer] in the place of the server with a name, which may differ from the new one's.
func (e *Editor) ReplaceServer(name string, server Server) (moved []string, err error) {
	i, err := e.cfg.MCP.Find(name)
	if err != nil {
		return nil, err
	}
	return e.putServer(i, server)
}

func (e *Editor) putServer(position int, server Server) (moved []string, err error) {
	server = server.clone()
	if err := server.checkNew(); err != nil {
		return nil, err
	}
	if i, err := e.cfg.MCP.Find(server.Name); err == nil && i != position {
		return nil, fmt.Errorf("there is already a server named %q; choose another name, or replace it", server.Name)
	}
	trial := *e
	if moved, err = trial.moveSecrets(&server, position); err != nil {
		return nil, err
	}
	if err := trial.writeServer(position, server); err != nil {
		return nil, err
	}
	*e = trial
	return moved, nil
}

// checkNew refuses at once what would otherwise only fail to start.
func (s *Server) checkNew() error {
	if s.Name = strings.TrimSpace(s.Name); strings.HasPrefix(s.Name, "-") {
		return errors.New(`a server's name cannot begin with "-"; choose another`)
	}
	if err := s.validate(); err != nil {
		return err
	}
	address, err := url.Parse(s.URL)
	if s.URL != "" && !strings.Contains(s.URL, "${") && (err != nil || address.Host == "" || address.Scheme != "http" && address.Scheme != "https") {
		return errors.New("the url must begin with http:// or https://, and name a host")
	}
	return nil
}

// writeServer makes the entry at position, or a new last one, say what server does.
func (e *Editor) writeServer(position int, server Server) error {
	was := NewServer("")
	if position < len(e.cfg.MCP.Servers) {
		was = e.cfg.MCP.Servers[position]
	}
	trial := *e
	err := trial.apply(func(root *yaml.Node) {
		list := serverList(root)
		if len(list.Content) == position {
			list.Content = append(list.Content, &yaml.Node{})
		}
		item := list.Content[position]
		if was.Problem != "" && server.Problem == "" { // what was read of it tells nothing of what is written
			assign(item, &yaml.Node{})
			was = NewServer("")
		}
		setFields(item, server, was, NewServer(""))
	}, was.Name)
	if err == nil && len(trial.cfg.MCP.Servers) > position && trial.cfg.MCP.Servers[position].Problem != "" && server.Problem == "" {
		err = errors.New(trial.cfg.MCP.Servers[position].Problem)
	}
	if err == nil {
		*e = trial
	}
	return err
}

// serverList returns mcp.servers, with as many items as were decoded.
func serverList(root *yaml.Node) *yaml.Node {
	list := own(reach(root, "mcp", "servers"), yaml.SequenceNode)
	list.Content = slices.DeleteFunc(list.Content, func(item *yaml.Node) bool { return isNull(item) && item.Value == "" })
	return list
}

// RemoveServer removes a server's entry. Its secrets stay in .env.
func (e *Editor) RemoveServer(name string) error {
	i, err := e.cfg.MCP.Find(name)
	if err != nil {
		return err
	}
	return e.apply(func(root *yaml.Node) {
		list := serverList(root)
		list.Content = slices.Delete(list.Content, i, i+1)
	}, name)
}

func (e *Editor) changeServer(name string, change func(*Server) error) error {
	i, err := e.cfg.MCP.Find(name)
	if err != nil {
		return err
	}
	server := e.cfg.MCP.Servers[i].clone()
	if server.Problem != "" {
		return fmt.Errorf("the entry of %s must be mended or removed first: %s", name, server.Problem)
	}
	if err := change(&server); err != nil {
		return err
	}
	if err := server.validate(); err != nil {
		return err
	}
	return e.writeServer(i, server)
}

// EnableServer switches a server on or off.
func (e *Editor) EnableServer(name string, on bool) error {
	return e.changeServer(name, func(server *Server) error {
		server.Enabled = on
		return nil
	})
}

// SetPolicy sets a server's "approve".
func (e *Editor) SetPolicy(name string, policy Policy) error {
	return e.changeServer(name, func(server *Server) error {
		server.Approve = policy
		return nil
	})
}

// SetToolPolicy gives a tool a policy of its own, or the server's again if policy is empty.
func (e *Editor) SetToolPolicy(name, tool string, policy Policy) error {
	return e.changeServer(name, func(server *Server) error {
		if server.Tools == nil {
			server.Tools = map[string]Policy{}
		}
		if server.Tools[tool] = policy; policy == "" {
			delete(server.Tools, tool)
		}
		return nil
	})
}

// EnableTool switches one tool on or off, through the server's "exclude" and "include".
func (e *Editor) EnableTool(name, tool string, on bool) error {
	literal := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`).Replace(tool)
	return e.changeServer(name, func(server *Server) error {
		switch {
		case server.Offers(tool) == on:
			return nil
		case !on:
			server.Exclude = append(server.Exclude, literal)
			return nil
		}
		server.Exclude = slices.DeleteFunc(server.Exclude, func(pattern string) bool { return pattern == literal || pattern == tool })
		if anyMatches(server.Exclude, tool) {
			return fmt.Errorf(`a pattern in the "exclude" of %s leaves %s out, with others; change it in %s`, name, tool, e.home.Config())
		}
		if !server.Offers(tool) {
			server.Include = append(server.Include, literal)
		}
		return nil
	})
}

func (s Server) clone() Server {
	s.Args, s.Include, s.Exclude = slices.Clone(s.Args), slices.Clone(s.Include), slices.Clone(s.Exclude)
	s.Env, s.Headers, s.Tools = maps.Clone(s.Env), maps.Clone(s.Headers), maps.Clone(s.Tools)
	return s
}
