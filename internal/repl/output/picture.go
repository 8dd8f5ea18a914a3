package output

import (
	"bytes"
	"errors"
	"fmt"
	"image"
	"image/jpeg"
	"image/png"

	"golang.org/x/image/draw"
)

const (
	maxSide   = 1568 // in pixels; models shrink a larger picture anyway
	maxBytes  = 750 << 10
	maxPixels = 16 << 20 // a larger picture is not even decoded
)

// Picture is a PNG or a JPEG file of bounded size.
type Picture struct {
	MediaType string
	Data      []byte
}

// Bound checks that data is a picture, and shrinks it if it is large.
func Bound(data []byte) (Picture, error) {
	size, format, err := image.DecodeConfig(bytes.NewReader(data))
	switch {
	case err != nil || format != "png" && format != "jpeg":
		return Picture{}, errors.New("it is neither a PNG nor a JPEG")
	case max(size.Width, size.Height) <= maxSide && len(data) <= maxBytes:
		return Picture{"image/" + format, data}, nil
	case int64(size.Width)*int64(size.Height) > maxPixels:
		return Picture{}, fmt.Errorf("at %d×%d pixels it is too large; make it smaller", size.Width, size.Height)
	}
	whole, _, err := image.Decode(bytes.NewReader(data))
	if err != nil {
		return Picture{}, fmt.Errorf("it is damaged: %w", err)
	}
	long := max(size.Width, size.Height)
	for side := min(long, maxSide); ; side = side * 3 / 4 {
		small := image.NewRGBA(image.Rect(0, 0, max(1, size.Width*side/long), max(1, size.Height*side/long)))
		draw.Draw(small, small.Rect, image.White, image.Point{}, draw.Src)
		draw.ApproxBiLinear.Scale(small, small.Rect, whole, whole.Bounds(), draw.Over, nil)
		var out bytes.Buffer
		if png.Encode(&out, small) == nil && out.Len() <= maxBytes {
			return Picture{"image/png", out.Bytes()}, nil
		}
		out.Reset()
		if jpeg.Encode(&out, small, nil) == nil && out.Len() <= maxBytes {
			return Picture{"image/jpeg", out.Bytes()}, nil
		}
	}
}
