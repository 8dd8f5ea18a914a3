package repl_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"perch/internal/home"
	"perch/internal/httpx"
	"perch/internal/repl"
	"perch/internal/repl/registry"
	"perch/internal/repl/server"
	"perch/internal/repl/sockets"
	kit "perch/internal/testkit"
)

// newHome also gives the test a folder for sockets, with a path that is short enough for them.
func newHome(t *testing.T) home.Home {
	dir, err := os.MkdirTemp("", "run")
	kit.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	t.Setenv("XDG_RUNTIME_DIR", dir)
	return kit.Home(t)
}

// standIn lists a session that has one cell, with its id as the code, and refuses to run "bad".
func standIn(t *testing.T, h home.Home, entry registry.Entry) (end func()) {
	mux := http.NewServeMux()
	mux.HandleFunc(server.FollowPath, func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, `{"cells":[{"code":"`+entry.ID+`"}]}`)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	mux.HandleFunc(server.RunPath, func(w http.ResponseWriter, r *http.Request) {
		if code, _ := io.ReadAll(r.Body); string(code) == "bad" {
			http.Error(w, "the queue is \x1b[31mfull", http.StatusBadRequest)
			return
		}
		_, _ = io.WriteString(w, "7")
	})
	mux.HandleFunc(server.PicturePath, func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<svg/>") })
	entry.Socket = sockets.Private(entry.ID)
	listener, err := sockets.Listen(t.Context(), entry.Socket)
	kit.Must(t, err)
	web := httpx.Serve(listener, mux)
	unlist, err := registry.Register(t.Context(), h, entry, func() {})
	kit.Must(t, err)
	return func() {
		unlist()
		_ = web.Close()
	}
}

func TestAFollowerGoesOnFromSessionToSession(t *testing.T) {
	h := newHome(t)
	sessions, updates := repl.NewSessions(h, func() {}), make(chan repl.Update, 10)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	go sessions.Follow(ctx, func(u repl.Update) { updates <- u })
	expect := func(id string) {
		t.Helper()
		changed := sessions.Refresh()
		if u := <-updates; !changed || sessions.Refresh() || !u.Reset || u.Session.ID != id || u.Cells[0].Code != id {
			t.Errorf("got %+v, want the start of %s", u, id)
		}
	}
	if u := <-updates; !u.Reset || u.Session != nil {
		t.Errorf("without a session, got %+v", u)
	}
	defer standIn(t, h, registry.Entry{ID: "headless", Headless: true})()
	expect("headless")
	end := standIn(t, h, registry.Entry{ID: "terminal"})
	expect("terminal")
	end()
	expect("headless")
}

func TestWhatASessionSendsIsNotTrusted(t *testing.T) {
	h := newHome(t)
	sessions := repl.NewSessions(h, func() {})
	if _, err := sessions.Run(t.Context(), "1"); !errors.Is(err, repl.ErrNoSession) {
		t.Errorf("without a session, got %v", err)
	}
	defer standIn(t, h, registry.Entry{ID: "running"})()
	sessions.Refresh()
	if id, err := sessions.Run(t.Context(), "1"); id != 7 || err != nil {
		t.Errorf("got the cell %d (%v)", id, err)
	}
	_, err := sessions.Run(t.Context(), "bad")
	kit.Fails(t, err, "the queue is")
	kit.Lacks(t, err.Error(), "\x1b")
	_, err = sessions.Picture(t.Context(), 7, 0)
	kit.Fails(t, err, "PNG")
	kit.Fails(t, sessions.Start(t.Context(), repl.Headless{Dir: t.TempDir()}), "is running already")
}

func TestABridgeWithoutASessionSaysHowToStartOne(t *testing.T) {
	newHome(t)
	const call = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"check_python"}}`
	other := sockets.Private("other")
	for socket, want := range map[string]string{sockets.Default(): "`perch repl`", other: "`perch repl --mcp-socket " + other + "`"} {
		var out strings.Builder
		repl.Bridge(t.Context(), socket, strings.NewReader(call), &out)
		kit.Contains(t, out.String(), "no Python session is running", want, `"isError":true`)
	}
}
