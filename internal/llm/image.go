package llm

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"image"
	_ "image/gif" // for DecodeConfig
	_ "image/jpeg"
	_ "image/png"
	"net/http"
	"slices"

	_ "golang.org/x/image/webp" // likewise
)

// Image is a picture in a message. Its data is stored, and fetched, apart from that.
type Image struct {
	// ID is a hash of the data.
	ID        string `json:"id"`
	MediaType string `json:"media_type"`
	Data      []byte `json:"-"`
}

// The largest image that every provider takes.
const (
	maxImageSize = 5 << 20
	maxImageSide = 8000
)

// ErrNoImage reports data that does not begin like an image that models read.
var ErrNoImage = errors.New("it is not a PNG, JPEG, GIF or WebP image")

// NewImage checks an image. Its type is taken from the data, since one with a
// wrong label would make a provider refuse every later turn.
func NewImage(data []byte) (Image, error) {
	mediaType := http.DetectContentType(data)
	if !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, mediaType) {
		return Image{}, ErrNoImage
	}
	size, _, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil {
		return Image{}, errors.New("the image is damaged")
	}
	if max(size.Width, size.Height) > maxImageSide {
		return Image{}, fmt.Errorf("the image is %d×%d pixels, past the limit of %d a side", size.Width, size.Height, maxImageSide)
	}
	if len(data) > maxImageSize {
		return Image{}, fmt.Errorf("the image is past the limit of %d MiB", maxImageSize>>20)
	}
	sum := sha256.Sum256(data)
	return Image{ID: hex.EncodeToString(sum[:16]), MediaType: mediaType, Data: data}, nil
}

// Base64 is the data as the APIs carry it.
func (i Image) Base64() string { return base64.StdEncoding.EncodeToString(i.Data) }
