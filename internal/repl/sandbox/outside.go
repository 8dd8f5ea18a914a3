package sandbox

import (
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync"

	"perch/internal/mcp/wire"
	"perch/internal/plain"
	"perch/internal/repl/registry"
	"perch/internal/repl/session"
	"perch/internal/repl/sockets"
)

// The routes of the one socket that leads out. The first two hold for as long as their request lasts.
const (
	exposePath   = "/expose"
	registerPath = "/register"
	toolsPath    = "/tools"
)

type exposed struct {
	Path    string `json:"path"`
	Default bool   `json:"default"`
}

// mostOffers bounds the sockets that one sandbox has outside.
const mostOffers = 16

// outside answers the sandbox, and believes nothing that it says.
type outside struct {
	Options
	// shared is the folder in which the sandbox opens its sockets.
	shared string
	offers chan struct{}
	// ids maps a session's own id to the one that it has out here.
	ids sync.Map
}

func (o *outside) handler() http.Handler {
	mux := http.NewServeMux()
	route(mux, exposePath, o.expose)
	route(mux, registerPath, o.register)
	route(mux, toolsPath, o.tools)
	return mux
}

func route[In any](mux *http.ServeMux, path string, answer func(http.ResponseWriter, *http.Request, In) error) {
	mux.HandleFunc("POST "+path, func(w http.ResponseWriter, r *http.Request) {
		var in In
		body, err := wire.ReadBody(r.Body, r.ContentLength)
		if err == nil {
			err = json.Unmarshal(body, &in)
		}
		if err == nil {
			err = answer(w, r, in)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
	})
}

// hold answers, and returns when the sandbox lets go of the request.
func hold(w http.ResponseWriter, r *http.Request, reply any) {
	_ = json.NewEncoder(w).Encode(reply)
	_ = http.NewResponseController(w).Flush()
	<-r.Context().Done()
}

func (o *outside) expose(w http.ResponseWriter, r *http.Request, name string) error {
	listener, err := sockets.ListenDefault(r.Context())
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := o.relay(listener, name); err != nil {
		return err
	}
	path := listener.Addr().String()
	hold(w, r, exposed{path, path == sockets.Default()})
	return nil
}

func (o *outside) register(w http.ResponseWriter, r *http.Request, claimed registry.Entry) error {
	entry := registry.Entry{ID: registry.NewID(), Headless: claimed.Headless, Sandboxed: true}
	entry.Socket = sockets.Private(entry.ID)
	entry.Address = plain.Excerpt(claimed.Address, 300)
	entry.Python = session.Python{
		Executable: plain.Excerpt(claimed.Executable, 300), Dir: plain.Excerpt(claimed.Dir, 300),
		Version: plain.Excerpt(claimed.Version, 20), IPython: plain.Excerpt(claimed.IPython, 20),
	}
	listener, err := sockets.Listen(r.Context(), entry.Socket)
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := o.relay(listener, claimed.Socket); err != nil {
		return err
	}
	leave, err := registry.Register(r.Context(), o.Home, entry)
	if err != nil {
		return err
	}
	defer o.Changed()
	defer leave()
	o.ids.Store(claimed.ID, entry.ID)
	defer o.ids.Delete(claimed.ID)
	o.Changed()
	hold(w, r, nil)
	return nil
}

func (o *outside) tools(w http.ResponseWriter, r *http.Request, request session.ToolRequest) error {
	if len(o.AllowTools) == 0 {
		return errors.New("hosted tools are out of reach from this sandbox; `perch sandbox --allow-tools SERVER` grants a server's")
	}
	id, _ := o.ids.Load(request.Session)
	request.Session, _ = id.(string)
	request.Only = o.AllowTools
	result, err := o.Tools(r.Context(), request)
	if err == nil {
		_, _ = w.Write(result)
	}
	return err
}

// relay joins each connection to the sandbox's socket of this name, until the listener is closed.
func (o *outside) relay(listener net.Listener, name string) error {
	select {
	case o.offers <- struct{}{}:
	default:
		return errors.New("this sandbox has too many sessions")
	}
	go func() {
		defer func() { <-o.offers }()
		for {
			outer, err := listener.Accept()
			if err != nil {
				return
			}
			go join(outer, filepath.Join(o.shared, filepath.Base(name)))
		}
	}()
	return nil
}

func join(outer net.Conn, socket string) {
	defer outer.Close()
	inner, err := dialExactly(socket)
	if err != nil {
		return
	}
	go func() {
		defer inner.Close()
		_, _ = io.Copy(inner, outer)
	}()
	_, _ = io.Copy(outer, inner)
}

// prepare makes the private folder, beside the default socket, where no other sandbox sees it.
func prepare() (dir string, err error) {
	if err := sockets.PrepareDir(); err != nil {
		return "", err
	}
	if dir, err = os.MkdirTemp(sockets.Dir(), "box"); err != nil {
		return "", err
	}
	return dir, errors.Join(os.Mkdir(filepath.Join(dir, "in"), 0o700), os.WriteFile(filepath.Join(dir, "sentinel"), nil, 0o400))
}
