package server

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"errors"
	"net/http"
	"strings"

	"perch/internal/httpx"
	mcp "perch/internal/mcp/server"
)

// ParseTokenHash reads the SHA-256 of a token, in hexadecimal.
func ParseTokenHash(text string) ([]byte, error) {
	hash, err := hex.DecodeString(strings.TrimSpace(text))
	if err != nil || len(hash) != sha256.Size {
		return nil, errors.New("--mcp-token-hash takes the token's SHA-256 as 64 hexadecimal digits, as from `printf %s \"$TOKEN\" | sha256sum`")
	}
	if empty := sha256.Sum256(nil); string(hash) == string(empty[:]) {
		return nil, errors.New("--mcp-token-hash is the hash of an empty token; was the token's variable set?")
	}
	return hash, nil
}

// Guard protects a TCP port. It refuses web pages. Unless tokenHash is nil, it also refuses requests without the token.
func Guard(next http.Handler, tokenHash []byte) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := cmp.Or(httpx.CheckHost(r), httpx.CheckOrigin(r)); err != nil {
			mcp.Refuse(w, http.StatusForbidden, err.Error())
			return
		}
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		given := sha256.Sum256([]byte(token))
		if tokenHash != nil && (subtle.ConstantTimeCompare(given[:], tokenHash) != 1 || !strings.EqualFold(scheme, "Bearer")) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			mcp.Refuse(w, http.StatusUnauthorized, "send `Authorization: Bearer TOKEN`, with the token whose hash was given to --mcp-token-hash")
			return
		}
		next.ServeHTTP(w, r)
	})
}
