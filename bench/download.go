//go:build linux

package main

import (
	"bytes"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	kit "perch/internal/testkit"
)

const mib = 1 << 20

// newHub points perch at a new hub, with a stand-in for the engine.
func (b *bench) newHub() *kit.Hub {
	hub := kit.NewHub(b)
	b.env = []string{"HF_ENDPOINT=" + hub.URL, "PERCH_ENGINE=" + kit.Script(b, b.dir, "llama-server", kit.EngineScript(b))}
	return hub
}

func (b *bench) download() {
	hub := b.newHub()
	curl := func(model string) float64 {
		return milliseconds(func() {
			run(exec.Command("sh", "-c", `curl -sSL "$0" | sha256sum`, hub.URL+"/"+model+"/resolve/main/m-Q8_0.gguf"))
		})
	}

	slow := kit.Weights("llama", 160*mib)
	hub.Add("o/slow/m-Q8_0.gguf", slow)
	hub.Fault(func(w http.ResponseWriter, r *http.Request) bool {
		if strings.HasPrefix(r.URL.Path, "/store/") {
			http.ServeContent(throttled{w, 10 * mib}, r, "", time.Time{}, bytes.NewReader(slow))
		}
		return strings.HasPrefix(r.URL.Path, "/store/")
	})
	one := curl("o/slow")
	ours, _ := b.install("o/slow")
	report("download, 10 MiB/s a connection", fmt.Sprintf("%.1f×", one/ours), "at least 4×", "one stream (%.1f s against %.1f s for 160 MiB)", ours/1000, one/1000)
	hub.Fault(nil)

	hub.Add("o/large/m-Q8_0.gguf", kit.Weights("llama", 4e9))
	one = curl("o/large")
	ours, peak := b.install("o/large")
	report("download, unthrottled, with hash and fsync", fmt.Sprintf("%.2f×", one/ours), "at least 0.8×", "curl | sha256sum (%.1f s against %.1f s for 4 GB)", ours/1000, one/1000)
	report("the install job's peak memory", fmt.Sprintf("%.0f MiB", peak), "under 64 MiB", "for that file")
}

// install times a whole install, and then removes the model.
func (b *bench) install(model string) (elapsed, peakMiB float64) {
	job := b.command("setup", "--yes", "--no-start", "--model", model)
	elapsed = milliseconds(func() {
		check(job.Start())
		for now := 1.0; now > 0; time.Sleep(20 * time.Millisecond) {
			now = kit.MemoryMiB(job.Process.Pid, "VmHWM")
			peakMiB = max(peakMiB, now)
		}
		check(job.Wait())
	})
	run(b.command("models", "remove", model))
	return elapsed, peakMiB
}

// resume kills an install at full speed, and counts what the hub sends twice:
// bytes that were written but not yet recorded, and those in the sockets' buffers.
func (b *bench) resume() {
	hub := b.newHub()
	const size = 1024 * mib
	content := kit.Weights("llama", size)
	hub.Add("o/resumed/m-Q8_0.gguf", content)
	kit.Write(b, filepath.Join(b.dir, "catalog.yaml"), "models: [{id: resumed, repo: o/resumed, download_gb: 1.1, architecture: llama}]")
	b.env = append(b.env, "PERCH_CATALOG="+filepath.Join(b.dir, "catalog.yaml")) // so that no header is read first

	var worst float64
	for _, point := range []int64{size / 10, size / 2, size * 3 / 4} {
		before := hub.Served.Load()
		job := b.command("setup", "--yes", "--no-start", "--model", "resumed")
		check(job.Start())
		for hub.Served.Load()-before < point {
			time.Sleep(time.Millisecond)
		}
		check(job.Process.Kill())
		_ = job.Wait()
		b.install("resumed")
		worst = max(worst, float64(hub.Served.Load()-before-int64(len(content)))/mib)
	}
	report("fetched again after SIGKILL", fmt.Sprintf("%.1f MiB", worst), "at most 16 MiB", "the worst of three kills, counted at the hub")
}

type throttled struct {
	http.ResponseWriter
	bytesPerSecond int
}

func (w throttled) Write(p []byte) (int, error) {
	time.Sleep(time.Duration(len(p)) * time.Second / time.Duration(w.bytesPerSecond))
	return w.ResponseWriter.Write(p)
}
