package soak

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/tidwall/gjson"

	"perch/internal/local/download"
	kit "perch/internal/testkit"
)

// InstallKills sends SIGKILL to an install at seeded moments, from its look at the machine to the model's
// start, twice a round. The next install must fetch only what is missing. It returns how many bytes were kept for it.
func (r Rig) InstallKills(rounds int) (kept int64) {
	random := rand.New(rand.NewPCG(9, uint64(rounds)))
	r, m := r.withModel()
	// A killed job's requests may be counted late, so those that finish have another hub.
	doomed, _ := r.withHub(m)
	r, hub := r.withHub(m)
	slowly := m.setup("--limit-rate", "40M")

	began := time.Now()
	r.run(slowly...)
	whole := time.Since(began)
	for round := range rounds {
		r.removeModel()
		var have, lack int64
		for range 2 {
			job := doomed.Command(slowly...)
			kit.Must(r.T, job.Start())
			time.Sleep(time.Duration(random.Int64N(int64(whole))))
			_ = job.Process.Kill() // it may have finished
			_ = job.Wait()
			before := have
			have, lack = r.inspectFiles(m)
			if have < before {
				r.T.Fatalf("in round %d, a second kill left %d of %d bytes", round, have, before)
			}
		}
		kept += have

		served := hub.Served.Load()
		r.run(m.setup()...)
		if fetched := hub.Served.Load() - served; fetched > lack {
			r.T.Errorf("in round %d, %d bytes were missing and %d were fetched", round, lack, fetched)
		}
		if files, _ := os.ReadDir(m.dir); len(files) != len(m.parts)+1 {
			r.T.Errorf("in round %d, the folder holds more than the parts and their receipt: %v", round, files)
		}
		r.inspectFiles(m)
		r.expectAnswer()
	}
	r.removeModel()
	return kept
}

// inspectFiles counts the model's bytes that are on disk, and those that are not.
// A part that has its name must be right, and a model that counts as installed must be whole.
func (r Rig) inspectFiles(m model) (have, lack int64) {
	named := 0
	for name, content := range m.parts {
		file := download.File{
			Path: filepath.Join(m.dir, name),
			Size: int64(len(content)),
			Hash: download.Hash(fmt.Sprintf("%x", sha256.Sum256(content))),
		}
		kept := download.Kept(file)
		if _, err := os.Stat(file.Path); err == nil {
			if kit.Read(file.Path) != string(content) {
				r.T.Fatalf("%s has its name, and not its content", name)
			}
			kept = file.Size
			named++
		}
		have += kept
		lack += file.Size - kept
	}
	status := gjson.Parse(r.run("status", "--json"))
	if status.Get("config.model").Str != "" && named < len(m.parts) {
		r.T.Fatalf("a model with %d of its parts counts as installed: %s", named, status)
	}
	return have, lack
}
