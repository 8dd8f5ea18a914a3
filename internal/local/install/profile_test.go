package install_test

import (
	"path/filepath"
	"testing"

	"perch/internal/local/install"
	kit "perch/internal/testkit"
)

func TestOnlyACheckpointsOwnGenerationConfigCounts(t *testing.T) {
	t.Setenv("PERCH_CATALOG", "")
	for listed, want := range map[string]string{"generation_config.json": `{"temperature":0.6}`, "r.gguf": `{}`} {
		dir := t.TempDir()
		kit.Write(t, filepath.Join(dir, "generation_config.json"), `{"temperature": 0.6}`)
		kit.Write(t, filepath.Join(dir, "perch-model.json"), `{"version": 1, "model": "o/r", "weights": [{"path": "`+listed+`"}]}`)
		record := install.Record{Model: "o/r", ModelDir: dir, Weights: []string{kit.Write(t, filepath.Join(dir, "r.gguf"), "")}}
		if got := kit.JSON(record.Profile().Sampling); got != want {
			t.Errorf("with %s in the manifest: got %s, want %s", listed, got, want)
		}
	}
}
