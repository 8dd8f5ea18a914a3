package soak

import (
	"fmt"
	"math/rand/v2"
	"net"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shirou/gopsutil/v4/process"
	"github.com/tidwall/gjson"

	"perch/internal/api"
	kit "perch/internal/testkit"
)

// Usage is what the daemon holds at one moment.
type Usage struct {
	MiB                     float64
	Goroutines, Descriptors int
}

// CallsReport is what came of [Rig.Calls]. Early is taken after the first fifth of the calls, and Late after the last.
type CallsReport struct {
	Answered, Failed, Kills int64
	Early, Late             Usage
}

// Calls makes gateway calls from many callers, while servers are killed and a client has stopped
// reading. Each call must get its own answer or a clear error, and the daemon must hold no more at the end.
func (r Rig) Calls(calls, callers int) (report CallsReport) {
	servers := []string{"a", "b", "c"}
	kit.Write(r.T, r.Home.Config(), "mcp:\n  servers:\n"+r.server("a")+r.server("b")+r.server("c"))
	access := gjson.Parse(r.run("gateway", "token", "--json"))
	address, token := access.Get("url").Str, access.Get("token").Str
	clients := make([]*kit.Client, callers)
	for i := range clients {
		clients[i] = kit.Dial(r.T, address, token)
	}
	r.stall(address, token)

	var made, answered atomic.Int64
	var killing sync.Mutex
	killEvery := int64(max(calls/100, 300))
	callUpTo := func(total int) Usage {
		var calling sync.WaitGroup
		for i, client := range clients {
			calling.Go(func() {
				random := rand.New(rand.NewPCG(uint64(total), uint64(i)))
				for n := made.Add(1); n <= int64(total); n = made.Add(1) {
					server := servers[random.IntN(len(servers))]
					if n%killEvery == 0 && killing.TryLock() {
						if r.killAndRevive(client, server, n) {
							report.Kills++
						}
						killing.Unlock()
					}
					if r.callOnce(client, server, n) {
						answered.Add(1)
					}
				}
			})
		}
		calling.Wait()
		made.Store(int64(total))
		return r.usage(servers)
	}
	report.Early = callUpTo(calls / 5)
	report.Late = callUpTo(calls)
	report.Answered = answered.Load()
	report.Failed = int64(calls) - report.Answered

	const slack = 16 // less than one for each caller, or each restart of a long run
	if report.Late.Goroutines > report.Early.Goroutines+slack || report.Late.Descriptors > report.Early.Descriptors+slack {
		r.T.Fatalf("the daemon has grown: %+v", report)
	}
	if report.Kills == 0 || report.Failed > report.Answered {
		r.T.Fatalf("no server was killed, or too few calls were answered: %+v", report)
	}
	return report
}

// killAndRevive kills a server, and waits until the daemon has brought it back. It then restarts it by
// hand, so that the kill is forgotten: a server that keeps dying would spend the run in its back-off.
func (r Rig) killAndRevive(client *kit.Client, server string, n int64) (hit bool) {
	answers := func() bool { return r.callOnce(client, server, -n) }
	hit = kill(r.find("as-" + server))
	kit.Eventually(r.T, "the killed server answers", answers)
	r.run("servers", "restart", server)
	kit.Eventually(r.T, "the restarted server answers", answers)
	return hit
}

func (r Rig) callOnce(client *kit.Client, server string, n int64) (answered bool) {
	arguments := fmt.Sprintf(`{"n":%d}`, n)
	reply, err := client.Call(server+"__echo", arguments)
	text := gjson.GetBytes(reply, "result.content.0.text").Str
	answered = text == "echo "+arguments
	isClear := gjson.GetBytes(reply, "result.isError").Bool() && strings.Contains(text, `the server "`+server+`"`)
	if err != nil || !answered && !isClear {
		r.T.Errorf("call %d got %s (%v)", n, reply, err)
	}
	return answered
}

// stall asks for a large result, and never reads it.
func (r Rig) stall(address, token string) {
	parsed, err := url.Parse(address)
	kit.Must(r.T, err)
	conn, err := net.Dial("tcp", parsed.Host)
	kit.Must(r.T, err)
	r.T.Cleanup(func() { _ = conn.Close() })
	const body = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a__large","arguments":{"bytes":12000000}}}`
	_, err = fmt.Fprintf(conn, "POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer %s\r\nContent-Length: %d\r\n\r\n%s", token, len(body), body)
	kit.Must(r.T, err)
	kit.Must(r.T, conn.SetReadDeadline(time.Now().Add(time.Minute)))
	_, err = conn.Read(make([]byte, 1))
	kit.Must(r.T, err)
}

// usage is taken with all servers up, so that it can be compared.
func (r Rig) usage(servers []string) Usage {
	for _, server := range servers {
		r.run("servers", "restart", server)
		r.run("tools", "call", server+"__echo")
	}
	running, err := api.Describe.Call(r.T.Context(), api.NewClient(r.Home), api.None{})
	kit.Must(r.T, err)
	daemon := process.Process{Pid: int32(running.PID)}
	memory, err := daemon.MemoryInfo()
	kit.Must(r.T, err)
	descriptors, err := daemon.NumFDs()
	kit.Must(r.T, err)
	return Usage{float64(memory.RSS) / (1 << 20), running.Goroutines, int(descriptors)}
}
