package soak

import (
	"fmt"
	"path/filepath"

	kit "perch/internal/testkit"
)

// The model has two parts, so that one can be verified while the other is on its way.
const (
	modelID   = "soaked"
	firstPart = "m-Q8_0-00001-of-00002.gguf"
	lastPart  = "m-Q8_0-00002-of-00002.gguf"
	partSize  = 2 << 20
)

// model is a stand-in for a local model. Its files are in the home, so that its engine bears the home's mark.
type model struct {
	dir   string
	parts map[string][]byte
}

// withModel returns a rig whose catalog has the model, and whose engine is the stand-in.
func (r Rig) withModel() (Rig, model) {
	kit.Write(r.T, r.Home.Config(), "llm: {routing: {chat: local}}")
	dir := r.Home.State("soak")
	// With the architecture known, no header is read from the hub: all that it serves is the download.
	catalog := fmt.Sprintf("models: [{id: %s, repo: o/m, download_gb: 0.004, architecture: llama}]", modelID)
	engine := kit.EngineScript(r.T, fmt.Sprintf("MARK=%q", r.Home), "GORACE=atexit_sleep_ms=0")
	r = r.with(
		"PERCH_CATALOG="+kit.Write(r.T, filepath.Join(dir, "catalog.yaml"), catalog),
		"PERCH_ENGINE="+kit.Script(r.T, dir, "llama-server", engine),
		"TMPDIR="+dir,
	)
	return r, model{
		dir:   filepath.Join(dir, modelID),
		parts: map[string][]byte{firstPart: kit.Weights("llama", partSize), lastPart: kit.Noise(2, partSize)},
	}
}

// withHub returns a rig that gets the model from a hub of its own.
func (r Rig) withHub(m model) (Rig, *kit.Hub) {
	hub := kit.NewHub(r.T)
	for name, content := range m.parts {
		hub.Add("o/m/"+name, content)
	}
	return r.with("HF_ENDPOINT=" + hub.URL), hub
}

// setup is the command that installs and starts the model.
func (m model) setup(flags ...string) []string {
	return append([]string{"setup", "--yes", "--model", modelID, "--dir", filepath.Dir(m.dir)}, flags...)
}

// removeModel leaves the home without the model, and without a process.
func (r Rig) removeModel() {
	r.T.Helper()
	r.run("models", "remove", modelID)
	r.run("down")
	r.expectNoProcess()
}

// expectAnswer chats with the stand-in engine, which answers with the name of its file.
func (r Rig) expectAnswer() {
	r.T.Helper()
	kit.Contains(r.T, r.run("chat", "hello"), firstPart)
}
