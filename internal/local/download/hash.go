package download

import (
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// Hash is a publisher's checksum in hexadecimal: a SHA-256, or the SHA-1 of a
// git blob, which is all that the hub gives for a small file.
type Hash string

// ParseHash reads a digest or an ETag. It returns "" for one that is not a hash.
func ParseHash(text string) Hash {
	text = strings.ToLower(strings.TrimPrefix(strings.Trim(strings.TrimPrefix(text, "W/"), `"`), "sha256:"))
	if raw, err := hex.DecodeString(text); err != nil || len(raw) != sha256.Size && len(raw) != sha1.Size {
		return ""
	}
	return Hash(text)
}

var errMismatch = errors.New("does not match its publisher's hash")

func (file File) checkHash(content io.Reader) error {
	digest := sha256.New()
	if len(file.Hash) == 2*sha1.Size {
		digest = sha1.New()
		_, _ = fmt.Fprintf(digest, "blob %d\x00", file.Size)
	}
	if _, err := io.CopyBuffer(digest, content, make([]byte, bufferSize)); err != nil {
		return err
	}
	if got := Hash(hex.EncodeToString(digest.Sum(nil))); got != file.Hash {
		return fmt.Errorf("%s %w (got %.12s, want %.12s) and was discarded; it may have changed meanwhile, "+
			"so try again, and if that repeats, suspect your mirror or proxy", filepath.Base(file.Path), errMismatch, got, file.Hash)
	}
	return nil
}

// Matches reports whether the file at path has the size and hash of file.
func Matches(ctx context.Context, path string, file File) bool {
	content, err := os.Open(path)
	if err != nil {
		return false
	}
	defer content.Close()
	defer context.AfterFunc(ctx, func() { _ = content.Close() })()
	info, err := content.Stat()
	return err == nil && info.Size() == file.Size && file.checkHash(content) == nil
}
