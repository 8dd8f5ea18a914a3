package soak

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"perch/internal/store"
	kit "perch/internal/testkit"
)

// acknowledged is what commands have reported as done.
type acknowledged struct {
	prompts, servers []string
	token            string
}

// Kills sends SIGKILL to the daemon, a server or a command at seeded moments, while chats run and
// settings change. It returns how many messages, settings and tokens were acknowledged, none of which may be lost.
func (r Rig) Kills(rounds int) (checked int) {
	random := rand.New(rand.NewPCG(8, uint64(rounds)))
	kit.Write(r.T, r.Home.Config(), kit.NewBrain(r.T).Config()+"mcp:\n  servers:\n"+r.server("s"))
	done := acknowledged{token: r.run("gateway", "token")}
	victims := []string{"serve --background", "as-s", "serve --background", "servers add", "chat --yes"}
	for round := range rounds {
		// A moment within the work, however fast the machine is.
		began := time.Now()
		r.work(fmt.Sprint("calm", round), &done, func() {})
		moment := time.Duration(random.Int64N(int64(time.Since(began))))
		r.work(fmt.Sprint("rough", round), &done, func() {
			time.Sleep(moment)
			kill(r.find(victims[round%len(victims)]))
		})
		if token := r.run("gateway", "token"); token != done.token && done.token != "" {
			r.T.Fatalf("round %d lost the gateway's token", round)
		}
	}
	r.run("down")
	r.expectNoProcess()
	r.expectKept(done)
	return len(done.prompts) + len(done.servers) + rounds
}

// work runs a chat, an edit and a rotation side by side with harm. Where there is none, all must succeed.
func (r Rig) work(name string, done *acknowledged, harm func()) {
	prompt := fmt.Sprintf(`call mcp__s__echo {"say":"%s."}`, name)
	var working sync.WaitGroup
	attempt := func(record func(printed string, ok bool), args ...string) {
		working.Go(func() {
			printed, ok := r.try(args...)
			record(printed, ok)
			if !ok && strings.HasPrefix(name, "calm") {
				r.T.Errorf("after a kill, perch %s failed: %s", args[0], printed)
			}
		})
	}
	attempt(func(printed string, ok bool) {
		if ok && strings.Contains(printed, name) {
			done.prompts = append(done.prompts, name)
		}
	}, "chat", "--yes", prompt)
	attempt(func(_ string, ok bool) {
		if ok {
			done.servers = append(done.servers, name)
		}
	}, "servers", "add", name, "--disabled", "--env", "API_KEY=secret-of-"+name+".", "--", "true")
	attempt(func(printed string, ok bool) {
		done.token = "" // one that was cut off may or may not have made a new token
		if ok {
			done.token = printed
		}
	}, "gateway", "token", "--rotate")
	harm()
	working.Wait()
}

func (r Rig) expectKept(done acknowledged) {
	listed, secrets := gjson.Parse(r.run("servers", "list", "--json")), kit.Read(r.Home.Secrets())
	r.run("down")
	for _, name := range done.servers {
		if !listed.Get(`#(name=="`+name+`")`).Exists() || !strings.Contains(secrets, "secret-of-"+name+".") {
			r.T.Errorf("the server %s, or its secret, is lost", name)
		}
	}
	db, err := store.Open(r.T.Context(), r.Home.Database())
	kit.Must(r.T, err)
	defer db.Close()
	var integrity string
	kit.Must(r.T, db.QueryRow(`PRAGMA integrity_check`).Scan(&integrity))
	if integrity != "ok" {
		r.T.Errorf("the database is damaged: %s", integrity)
	}
	for _, name := range done.prompts {
		var kept int
		kit.Must(r.T, db.QueryRow(`SELECT count(*) FROM messages WHERE instr(body, ?)`, name+".").Scan(&kept))
		if kept != 4 {
			r.T.Errorf("of the prompt %s, its call, the result and the answer, %d are kept", name, kept)
		}
	}
}
