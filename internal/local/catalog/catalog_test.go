package catalog_test

import (
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"perch/internal/local/catalog"
	"perch/internal/local/hardware"
	kit "perch/internal/testkit"
)

func machine(memoryGB float64, cores int, gpus ...hardware.GPU) hardware.Machine {
	return hardware.Machine{
		Memory: hardware.Memory{TotalGB: memoryGB}, Disk: hardware.Disk{Path: "/models", FreeGB: 500},
		CPU: hardware.CPU{Cores: cores, Features: []string{"avx2"}}, NVIDIA: gpus,
	}
}

func card(gb float64) hardware.GPU { return hardware.GPU{Type: hardware.Discrete, MemoryGB: gb} }

func judgeAll(t *testing.T, m hardware.Machine) (fits []catalog.Fit) {
	t.Helper()
	t.Setenv("PERCH_CATALOG", "")
	models, err := catalog.Load()
	kit.Must(t, err)
	for _, model := range models {
		var known catalog.LocalState
		if model.NewArchitecture {
			known.Unsupported = "too new"
		}
		fits = append(fits, catalog.Judge(model, m, known))
	}
	return fits
}

func TestRecommendations(t *testing.T) {
	fullDisk, mac := machine(64, 16), machine(17, 8)
	fullDisk.Disk.FreeGB = 3
	mac.Apple = &hardware.GPU{Name: "Apple M3 Pro", Type: hardware.Unified, MemoryGB: 11}
	for want, m := range map[string]hardware.Machine{
		"qwen3.5-0.8b":    machine(8, 1),
		"qwen3.5-2b":      machine(24, 2),
		"qwen3.5-4b":      fullDisk,
		"qwen3.5-9b":      mac,
		"gpt-oss-20b":     machine(16, 8, card(4)),
		"qwen3.6-35b-a3b": machine(34, 8),
		"gpt-oss-120b":    machine(128, 16),
		"qwen3.8-27b":     machine(64, 16, card(25)),
	} {
		if got := catalog.Recommend(judgeAll(t, m)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestStandIns(t *testing.T) {
	plain := machine(8, 2)
	plain.CPU.Features = nil
	for want, m := range map[string]hardware.Machine{
		"small qwen3.5-0.8b qwen3.5-4b starter": machine(8, 2),
		"qwen3.5-2b small starter":              machine(8, 1),
		"qwen3.5-0.8b starter":                  machine(4, 2),
		"qwen3.5-0.8b":                          plain,
		"":                                      machine(1, 2),
	} {
		if got := strings.Join(catalog.StandIns(judgeAll(t, m)), " "); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestStatuses(t *testing.T) {
	m := machine(24, 8)
	m.Disk.FreeGB = 62
	fits := judgeAll(t, m)
	for id, want := range map[string][]string{
		"qwen3.5-9b":      {"good", "16k", "estimated"},
		"qwen3.6-35b-a3b": {"tight", "dense 2.4 GB", "paged from disk", "tok/s in place of"},
		"gpt-oss-120b":    {"needs-disk", "63.40 GB", "/models"},
		"glm-5.3":         {"needs-ram", "18.0 GB"},
		"kimi-k3":         {"unsupported", "too new"},
	} {
		fit := fits[slices.IndexFunc(fits, func(f catalog.Fit) bool { return f.ID == id })]
		kit.Contains(t, string(fit.Status)+" "+fit.Reason, want...)
	}
}

func TestOnAnyMachine(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 60 {
		m := machine(0.5*float64(int(1)<<random.IntN(12))*(1+random.Float64()), 1+random.IntN(32))
		if random.IntN(2) == 0 {
			m.NVIDIA = []hardware.GPU{card(80 * random.Float64())}
		}
		larger := m
		larger.Memory.TotalGB *= 2
		fits, fitsLarger := judgeAll(t, m), judgeAll(t, larger)
		for i, fit := range fits {
			if fit.Reason == "" || fit.RAMMinGB > fit.RAMGoodGB || fit.DenseGB > fit.RAMMinGB || fit.Speed < 0 ||
				fit.Fits() && !fitsLarger[i].Fits() || fit.Speed > fitsLarger[i].Speed*1.2 {
				t.Fatalf("on %+v:\n%+v\nand with twice the memory:\n%+v", m, fit, fitsLarger[i])
			}
			if fit.ID == catalog.Recommend(fits) && !fit.Fits() && slices.ContainsFunc(fits, catalog.Fit.Fits) {
				t.Fatalf("on %+v: %s is recommended, and does not fit", m, fit.ID)
			}
		}
	}
}

func TestFind(t *testing.T) {
	t.Setenv("PERCH_CATALOG", kit.Write(t, filepath.Join(t.TempDir(), "more.json"), `{"models": [{"id": "mine", "repo": "me/mine", "download_gb": 2}]}`))
	models, err := catalog.Load()
	kit.Must(t, err)
	file := kit.Write(t, filepath.Join(t.TempDir(), "own.gguf"), "")
	for name, want := range map[string]string{
		"MINE": "me/mine", "o/r": "o/r", "o/r.1:Q8_0": "o/r.1Q8_0", "https://huggingface.co/o/r": "o/r", file: file,
	} {
		if got, err := models.Find(name); err != nil || got.Repo+got.Quant+got.Path != want {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
	for name, want := range map[string]string{"qwen35-4b": "the nearest is qwen3.5-4b", "../r": "there is no model", "a/gone.gguf": "there is no file"} {
		_, err := models.Find(name)
		kit.Fails(t, err, want)
	}
	for text, want := range map[string]string{
		"version: 2": "newer perch", "models: [{id: ../x}]": "model 1 needs", "models: [{idd: x}]": "idd",
		"models: [{id: x, repo: o/r, download_gb: 1, call_format: xml}]":     "use array, hermes or brief",
		"models: [{id: x, repo: o/r, download_gb: 1, thinks: yes}]":          "use on-request",
		"models: [{id: x, repo: o/r, download_gb: 1, sampling: {top_p: 9}}]": "x: top_p is 9; use a number from 0 to 1",
	} {
		t.Setenv("PERCH_CATALOG", kit.Write(t, filepath.Join(t.TempDir(), "more.yaml"), text))
		_, err := catalog.Load()
		kit.Fails(t, err, "more.yaml", want)
	}
}
