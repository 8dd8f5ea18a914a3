package testkit

import (
	"encoding/binary"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"
)

// Meaning stands in for an embedding model. It knows three topics, each by a few words.
func Meaning(text string) []float32 {
	vector := []float32{0, 0, 0, 0.1}
	for i, topic := range []string{"echo repeat parrot", "note remember jot", "forecast umbrella rain"} {
		for word := range strings.FieldsSeq(topic) {
			vector[i] += float32(strings.Count(strings.ToLower(text), word))
		}
	}
	return vector
}

// ServeEmbeddings answers OpenAI's /embeddings with [Meaning], the last text first.
func ServeEmbeddings(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var data []any
	for i, text := range gjson.GetBytes(body, "input").Array() {
		data = append([]any{map[string]any{"index": i, "embedding": Meaning(text.Str)}}, data...)
	}
	_ = json.NewEncoder(w).Encode(map[string]any{"data": data})
}

// Checkpoint makes the files of a BERT model, whose one tensor is rows of four floats.
func Checkpoint(rows int) map[string][]byte {
	header := JSON(map[string]any{
		"__metadata__":                      map[string]string{"format": "pt"},
		"embeddings.word_embeddings.weight": map[string]any{"dtype": "F32", "shape": []int{rows, 4}, "data_offsets": []int{0, 16 * rows}},
	})
	return map[string][]byte{
		"config.json":       []byte(`{"model_type":"bert","num_hidden_layers":1,"max_position_embeddings":512,"hidden_size":4,"num_attention_heads":1}`),
		"vocab.txt":         []byte("[PAD]\n[UNK]\n[CLS]\n[SEP]\nplay\n##ing\n"),
		"model.safetensors": append(append(binary.LittleEndian.AppendUint64(nil, uint64(len(header))), header...), Noise(7, 16*rows)...),
	}
}
