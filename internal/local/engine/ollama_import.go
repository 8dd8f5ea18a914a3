package engine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tidwall/gjson"

	"perch/internal/proc"
)

// Import has Ollama convert the files of a safetensors checkpoint into an 8-bit
// GGUF file at target. It works in a folder beside target, on the same disk.
func (p Program) Import(ctx context.Context, checkpoint []string, target string, log io.Writer) error {
	scratch := ImportScratch(filepath.Dir(target))
	server, err := serveOllama(ctx, p, scratch, proc.Env{"TMPDIR": scratch}, log)
	if err != nil {
		return err
	}
	defer server.Stop()
	files, err := server.link(checkpoint...)
	if err != nil {
		return err
	}
	request := map[string]any{"model": ollamaModel, "files": files, "quantize": "q8_0", "stream": false}
	if _, err := server.fetch(ctx, "/api/create", request); err != nil {
		return err
	}
	manifests, _ := fs.Glob(os.DirFS(scratch), "models/manifests/*/*/"+ollamaModel+"/*")
	if len(manifests) == 0 {
		return errors.New("ollama imported the model, but wrote no manifest")
	}
	manifest, err := fs.ReadFile(os.DirFS(scratch), manifests[0])
	if err != nil {
		return err
	}
	digest := gjson.GetBytes(manifest, `layers.#(mediaType=="application/vnd.ollama.image.model").digest`).Str
	if err := os.Rename(server.blobPath(digest), target); err != nil {
		return fmt.Errorf("cannot take the imported model from Ollama's store: %w", err)
	}
	return nil
}

// ImportScratch is the folder that an import into dir works in, and that a killed one leaves.
func ImportScratch(dir string) string { return filepath.Join(dir, ".perch-import") }
