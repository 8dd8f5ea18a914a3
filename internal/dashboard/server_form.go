package dashboard

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"perch/internal/config"
	"perch/internal/secret"
)

// serverFields are an entry as its form has it.
type serverFields struct {
	config.Server
	CommandLine, EnvLines, HeaderLines string
}

func (d *Dashboard) serverForm(r *http.Request) (serverFields, error) {
	if r.FormValue("server") == "" {
		return serverFields{}, nil
	}
	server, err := d.options.Host.Server(r.FormValue("server"))
	if err != nil {
		return serverFields{}, err
	}
	shown := server.Entry().Concealed()
	return serverFields{shown, commandLine(shown), pairLines(shown.Env, "="), pairLines(shown.Headers, ": ")}, nil
}

func (d *Dashboard) saveServer(r *http.Request) (outcome, error) {
	return outcome{Go: serverPath(field(r, "label"))}, d.edit(func(e *config.Editor) error {
		replaced := r.FormValue("server")
		was := config.NewServer("")
		if replaced != "" {
			i, err := e.Config().MCP.Find(replaced)
			if err != nil {
				return err
			}
			was = e.Config().MCP.Servers[i]
		}
		server, err := readServer(r, was)
		switch {
		case err != nil:
		case replaced == "":
			_, err = e.AddServer(server)
		default:
			_, err = e.ReplaceServer(replaced, server)
		}
		return err
	})
}

// readServer lays the form over was, which keeps what the form has no field for.
func readServer(r *http.Request, was config.Server) (config.Server, error) {
	server := was
	server.Name, server.Problem = field(r, "label"), ""
	read := readCommand
	if field(r, "kind") == "url" {
		read = readURL
	}
	if err := read(r, &server); err != nil {
		return server, err
	}
	return unhide(server, was)
}

func readURL(r *http.Request, server *config.Server) (err error) {
	server.Command, server.Args, server.Env, server.Cwd = "", nil, nil, ""
	server.URL = field(r, "url")
	if server.URL == "" {
		return errors.New("the URL is empty; it looks like https://example.com/mcp")
	}
	server.Scope = field(r, "scope")
	server.ClientID = field(r, "client_id")
	server.ClientSecret = field(r, "client_secret")
	server.Headers, err = readPairs(r.FormValue("headers"), ":", "Authorization: Bearer …")
	return err
}

func readCommand(r *http.Request, server *config.Server) error {
	server.URL, server.Headers = "", nil
	server.Scope, server.ClientID, server.ClientSecret = "", "", ""
	server.ClientMetadataURL, server.RedirectURI, server.Issuer, server.Resource = "", "", "", ""
	words, err := splitWords(field(r, "command"))
	if err != nil {
		return err
	}
	server.Command, server.Args = words[0], words[1:]
	server.Cwd = field(r, "cwd")
	server.Env, err = readPairs(r.FormValue("env"), "=", "API_KEY=…")
	return err
}

// unhide puts back each value that the form showed with a part hidden, and got back as it was.
func unhide(server, was config.Server) (_ config.Server, err error) {
	shown := was.Concealed()
	restore := func(typed, shown, stored string) string {
		if typed == shown && strings.Contains(typed, secret.Mask) {
			return stored
		}
		return typed
	}
	server.URL = restore(server.URL, shown.URL, was.URL)
	server.ClientSecret = restore(server.ClientSecret, shown.ClientSecret, was.ClientSecret)
	for name, typed := range server.Env {
		server.Env[name] = restore(typed, shown.Env[name], was.Env[name])
	}
	for name, typed := range server.Headers {
		server.Headers[name] = restore(typed, shown.Headers[name], was.Headers[name])
	}
	for i, typed := range server.Args {
		// An argument is known by the one before it, which is its flag.
		for j := range shown.Args {
			sameFlag := i == 0 && j == 0 || i > 0 && j > 0 && server.Args[i-1] == was.Args[j-1]
			if sameFlag && server.Args[i] == typed {
				server.Args[i] = restore(typed, shown.Args[j], was.Args[j])
			}
		}
	}
	server.MapTexts(func(text string) string {
		if strings.Contains(text, secret.Mask) {
			err = fmt.Errorf("a value with %s in it was changed or moved; type the secret there again", secret.Mask)
		}
		return text
	})
	return server, err
}

func pairLines(pairs map[string]string, separator string) (text string) {
	for _, name := range slices.Sorted(maps.Keys(pairs)) {
		text += name + separator + pairs[name] + "\n"
	}
	return text
}

// readPairs names a wrong line by its number, since it may hold a secret.
func readPairs(text, separator, example string) (map[string]string, error) {
	pairs := map[string]string{}
	for i, line := range strings.Split(text, "\n") {
		name, value, found := strings.Cut(line, separator)
		name = strings.TrimSpace(name)
		switch {
		case name == "" && !found:
		case name == "" || !found || strings.ContainsFunc(name, unicode.IsSpace):
			return nil, fmt.Errorf("line %d is not a name and a value, such as `%s`", i+1, example)
		default:
			pairs[name] = strings.TrimSpace(value)
		}
	}
	return pairs, nil
}
