package bert_test

import (
	"bytes"
	"strings"
	"testing"
	"testing/fstest"

	"perch/internal/local/bert"
	"perch/internal/local/gguf"
	kit "perch/internal/testkit"
)

func convert(files map[string][]byte) ([]byte, error) {
	checkpoint := fstest.MapFS{}
	for name, content := range files {
		checkpoint[name] = &fstest.MapFile{Data: content}
	}
	return bert.Convert(checkpoint)
}

func TestACheckpointBecomesAGGUFFile(t *testing.T) {
	model, err := convert(kit.Checkpoint(6))
	kit.Must(t, err)
	header, err := gguf.Read(bytes.NewReader(model), int64(len(model)))
	if err != nil || header.Architecture != "bert" || header.Context != 512 || !bytes.HasSuffix(model, kit.Noise(7, 96)) {
		t.Errorf("got %+v, %v", header, err)
	}
	kit.Contains(t, string(model), "▁play", "\x00ing", "\x00[CLS]", "token_embd.weight")
}

func TestAnotherKindOfCheckpointIsRefused(t *testing.T) {
	for _, c := range []struct{ file, from, to, want string }{
		{"config.json", "bert", "mpnet", "does not describe a BERT model"},
		{"vocab.txt", "[CLS]", "<s>", "lacks [CLS]"},
		{"model.safetensors", "F32", "F16", "32-bit floats"},
		{"model.safetensors", "[0,96]", "[4,99]", "32-bit floats"},
		{"model.safetensors", "word_", "talk_", "none of BERT's tensors"},
		{"model.safetensors", "\x00\x00{", "\x00\x01{", "cut short"},
	} {
		files := kit.Checkpoint(6)
		files[c.file] = []byte(strings.Replace(string(files[c.file]), c.from, c.to, 1))
		_, err := convert(files)
		kit.Fails(t, err, c.file, c.want)
	}
}

func FuzzConvert(f *testing.F) {
	files := kit.Checkpoint(2)
	f.Add(files["config.json"], files["vocab.txt"], files["model.safetensors"])
	f.Add(files["config.json"], files["vocab.txt"], []byte("\xff\xff\xff\xff\xff\xff\xff\xff{}"))
	f.Fuzz(func(t *testing.T, config, vocabulary, weights []byte) {
		model, err := convert(map[string][]byte{"config.json": config, "vocab.txt": vocabulary, "model.safetensors": weights})
		if err == nil && (!bytes.HasPrefix(model, []byte("GGUF")) || len(model)%32 != 0) {
			t.Errorf("got %q", model)
		}
	})
}
