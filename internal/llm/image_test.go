package llm_test

import (
	"testing"

	"perch/internal/llm"
	kit "perch/internal/testkit"
)

// webP is the header of a picture that is one pixel high.
func webP(width int) []byte {
	header := []byte("RIFF\x16\x00\x00\x00WEBPVP8X\x0a\x00\x00\x00\x00\x00\x00\x00")
	return append(header, byte(width-1), byte((width-1)>>8), 0, 0, 0, 0)
}

func TestAWebPImageHasTheSameLimitAsAnyOther(t *testing.T) {
	if image, err := llm.NewImage(webP(8000)); err != nil || image.MediaType != "image/webp" {
		t.Errorf("got %+v, %v", image, err)
	}
	_, err := llm.NewImage(webP(8001))
	kit.Fails(t, err, "8001×1 pixels")
}
