// Package bert turns a sentence-transformers BERT checkpoint into a GGUF file
// that both engines load. That way the model comes from its own publisher, and
// llama.cpp, which has no importer, can use it without Ollama.
package bert

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"perch/internal/local/gguf"
)

// Architecture is the engines' name for such models.
const Architecture = "bert"

// Files are the checkpoint's files that [Convert] reads.
var Files = []string{"config.json", "vocab.txt", "model.safetensors"}

// Convert returns the model, set up for mean pooling. Its weights stay 32-bit
// floats, on which both engines are faster than on 8 bits for so small a model.
func Convert(checkpoint fs.FS) ([]byte, error) {
	var content [3][]byte
	for i, name := range Files {
		var err error
		if content[i], err = fs.ReadFile(checkpoint, name); err != nil {
			return nil, err
		}
	}
	meta, err := metadata(content[0], string(content[1]))
	if err != nil {
		return nil, err
	}
	tensors, err := readTensors(content[2])
	if err != nil {
		return nil, fmt.Errorf("model.safetensors is damaged: %w", err)
	}
	return gguf.Encode(meta, tensors...), nil
}

func metadata(configJSON []byte, vocabulary string) (map[string]any, error) {
	var config struct {
		Type       string  `json:"model_type"`
		Layers     int     `json:"num_hidden_layers"`
		Context    int     `json:"max_position_embeddings"`
		Width      int     `json:"hidden_size"`
		Inner      int     `json:"intermediate_size"`
		Heads      int     `json:"num_attention_heads"`
		TokenTypes int     `json:"type_vocab_size"`
		Epsilon    float32 `json:"layer_norm_eps"`
	}
	if json.Unmarshal(configJSON, &config) != nil || config.Type != Architecture {
		return nil, errors.New("config.json does not describe a BERT model")
	}
	// WordPiece marks the pieces that continue a word, and GGUF those that begin one.
	var tokens []string
	for line := range strings.Lines(vocabulary) {
		token, continues := strings.CutPrefix(strings.TrimRight(line, "\r\n"), "##")
		if special := strings.HasPrefix(token, "[") && strings.HasSuffix(token, "]"); !continues && !special {
			token = "▁" + token
		}
		tokens = append(tokens, token)
	}
	const meanPooling = 1
	meta := map[string]any{
		"general.architecture": Architecture, "bert.block_count": config.Layers, "bert.context_length": config.Context,
		"bert.embedding_length": config.Width, "bert.feed_forward_length": config.Inner,
		"bert.attention.head_count": config.Heads, "bert.attention.layer_norm_epsilon": config.Epsilon,
		"bert.attention.causal": false, "bert.pooling_type": meanPooling, "bert.normalize_embeddings": true,
		"tokenizer.ggml.model": "bert", "tokenizer.ggml.token_type_count": config.TokenTypes, "tokenizer.ggml.tokens": tokens,
		// Ollama looks for these two at every request, and without them reads the whole vocabulary each time.
		"bert.audio.block_count": 0, "bert.vision.block_count": 0,
	}
	for role, token := range map[string]string{
		"unknown": "[UNK]", "padding": "[PAD]", "bos": "[CLS]", "cls": "[CLS]", "eos": "[SEP]",
		"seperator": "[SEP]", //nolint:misspell // as GGUF spells it
	} {
		id := slices.Index(tokens, token)
		if id < 0 {
			return nil, fmt.Errorf("vocab.txt lacks %s", token)
		}
		meta["tokenizer.ggml."+role+"_token_id"] = id
	}
	return meta, nil
}

// readTensors reads a safetensors file: the size of a JSON header, the header, and the data.
func readTensors(file []byte) (tensors []gguf.Tensor, err error) {
	if len(file) < 8 || binary.LittleEndian.Uint64(file) > uint64(len(file)-8) {
		return nil, errors.New("it is cut short")
	}
	headerEnd := 8 + binary.LittleEndian.Uint64(file)
	var header map[string]struct {
		Type    string `json:"dtype"`
		Shape   []int  `json:"shape"`
		Offsets [2]int `json:"data_offsets"`
	}
	if err := json.Unmarshal(file[8:headerEnd], &header); err != nil {
		return nil, err
	}
	rename := strings.NewReplacer(
		"embeddings.word_embeddings", "token_embd", "embeddings.token_type_embeddings", "token_types",
		"embeddings.position_embeddings", "position_embd", "embeddings.LayerNorm", "token_embd_norm", "encoder.layer", "blk",
		"attention.self.query", "attn_q", "attention.self.key", "attn_k", "attention.self.value", "attn_v",
		"attention.output.dense", "attn_output", "attention.output.LayerNorm", "attn_output_norm",
		"intermediate.dense", "ffn_up", "output.dense", "ffn_down", "output.LayerNorm", "layer_output_norm")
	data := file[headerEnd:]
	for _, source := range slices.Sorted(maps.Keys(header)) {
		name, entry := rename.Replace(source), header[source]
		if name == source { // such as the pooler, which mean pooling does not use
			continue
		}
		size, from, to := 4.0, entry.Offsets[0], entry.Offsets[1]
		for _, n := range entry.Shape {
			size *= float64(max(n, 0))
		}
		if entry.Type != "F32" || from < 0 || to > len(data) || from >= to || size != float64(to-from) {
			return nil, fmt.Errorf("%q is not the 32-bit floats of its shape", source)
		}
		slices.Reverse(entry.Shape)
		tensors = append(tensors, gguf.Tensor{Name: name, Shape: entry.Shape, Floats: data[from:to]})
	}
	if len(tensors) == 0 {
		return nil, errors.New("it has none of BERT's tensors")
	}
	return tensors, nil
}
