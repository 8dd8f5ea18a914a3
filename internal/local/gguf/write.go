package gguf

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"
)

const (
	typeUint32 = 4
	typeBool   = 7
	alignment  = 32
)

// Tensor is an array of weights.
type Tensor struct {
	Name string
	// Shape begins with the dimension that varies fastest.
	Shape []int
	// Floats are the values: little-endian, 32 bits each.
	Floats []byte
	// Quantize stores them at 8 bits (Q8_0), if the shape allows that.
	Quantize bool
}

// Encode makes a file. A value of meta is a string, a bool, an int, a float32 or a []string.
func Encode(meta map[string]any, tensors ...Tensor) []byte {
	le := binary.LittleEndian
	out := le.AppendUint64(le.AppendUint64(le.AppendUint32([]byte("GGUF"), 3), uint64(len(tensors))), uint64(len(meta)))
	text := func(s string) { out = append(le.AppendUint64(out, uint64(len(s))), s...) }
	for _, key := range slices.Sorted(maps.Keys(meta)) {
		switch text(key); value := meta[key].(type) {
		case string:
			out = le.AppendUint32(out, typeString)
			text(value)
		case bool:
			out, _ = binary.Append(le.AppendUint32(out, typeBool), le, value)
		case int:
			out = le.AppendUint32(le.AppendUint32(out, typeUint32), uint32(value))
		case float32:
			out = le.AppendUint32(le.AppendUint32(out, typeFloat32), math.Float32bits(value))
		case []string:
			out = le.AppendUint64(le.AppendUint32(le.AppendUint32(out, typeArray), typeString), uint64(len(value)))
			for _, s := range value {
				text(s)
			}
		}
	}
	var data []byte
	for _, t := range tensors {
		text(t.Name)
		out = le.AppendUint32(out, uint32(len(t.Shape)))
		for _, n := range t.Shape {
			out = le.AppendUint64(out, uint64(n))
		}
		const f32, q8 = 0, 8
		kind, values := uint32(f32), t.Floats
		if t.Quantize && t.Shape[0]%blockSize == 0 {
			kind, values = q8, quantize(t.Floats)
		}
		out = le.AppendUint64(le.AppendUint32(out, kind), uint64(len(data)))
		data = align(append(data, values...))
	}
	return append(align(out), data...)
}

func align(out []byte) []byte { return append(out, make([]byte, -len(out)&(alignment-1))...) }

// blockSize is the number of values that share a scale.
const blockSize = 32

func quantize(floats []byte) (out []byte) {
	for raw := range slices.Chunk(floats, 4*blockSize) {
		var block [blockSize]float64
		var peak float64
		for i := range block {
			block[i] = float64(math.Float32frombits(binary.LittleEndian.Uint32(raw[4*i:])))
			peak = max(peak, math.Abs(block[i]))
		}
		scale := max(peak/math.MaxInt8, math.SmallestNonzeroFloat32)
		out = binary.LittleEndian.AppendUint16(out, half(scale))
		for _, x := range block {
			out = append(out, byte(int8(math.Round(x/scale))))
		}
	}
	return out
}

// half gives the bits of the 16-bit float nearest to a positive x.
func half(x float64) uint16 {
	_, exponent := math.Frexp(x)
	exponent = max(exponent, -13) // below that, the steps get no finer
	// The leading 1 of the mantissa adds one to the exponent, and so does a carry.
	return uint16((exponent+13)<<10 + int(math.Round(math.Ldexp(x, 11-exponent))))
}
