package testkit

import (
	"encoding/binary"
	"maps"
	"slices"
)

// Tensor is a named stretch of a GGUF file's data.
type Tensor struct {
	Name string
	Size int
}

// GGUF makes a file whose header is true to the format, and whose weights are
// noise. A value of meta is a string, an int, an []int or a []string.
func GGUF(meta map[string]any, tensors ...Tensor) []byte {
	le := binary.LittleEndian
	out := le.AppendUint64(le.AppendUint64(le.AppendUint32([]byte("GGUF"), 3), uint64(len(tensors))), uint64(len(meta)))
	text := func(s string) { out = append(le.AppendUint64(out, uint64(len(s))), s...) }
	const typeUint32, typeString, typeArray = 4, 8, 9
	array := func(kind uint32, count int) {
		out = le.AppendUint64(le.AppendUint32(le.AppendUint32(out, typeArray), kind), uint64(count))
	}
	for _, key := range slices.Sorted(maps.Keys(meta)) {
		switch text(key); value := meta[key].(type) {
		case string:
			out = le.AppendUint32(out, typeString)
			text(value)
		case int:
			out = le.AppendUint32(le.AppendUint32(out, typeUint32), uint32(value))
		case []int:
			array(typeUint32, len(value))
			for _, n := range value {
				out = le.AppendUint32(out, uint32(n))
			}
		case []string:
			array(typeString, len(value))
			for _, s := range value {
				text(s)
			}
		}
	}
	size := 0
	for _, tensor := range tensors {
		text(tensor.Name)
		out = le.AppendUint64(le.AppendUint32(out, 1), uint64(tensor.Size/4)) // one dimension
		out = le.AppendUint64(le.AppendUint32(out, 0), uint64(size))          // of 32-bit floats
		size += tensor.Size
	}
	const alignment = 32
	out = append(out, make([]byte, -len(out)&(alignment-1))...)
	return append(out, Noise(1, size)...)
}

// Weights makes a dense model of an architecture, with about size bytes.
func Weights(architecture string, size int) []byte {
	return GGUF(map[string]any{
		"general.architecture": architecture, architecture + ".context_length": 32768, architecture + ".block_count": 2,
		architecture + ".embedding_length": 64, architecture + ".attention.head_count": 2,
	}, Tensor{"blk.0.attn_q.weight", size})
}
