package secret_test

import (
	"encoding/json"
	"io"
	"strings"
	"testing"

	"perch/internal/secret"
)

func TestSecretsAreCutInEverySpelling(t *testing.T) {
	for _, tc := range []struct {
		secrets    secret.Redactor
		text, want string
	}{
		{nil, "nothing to cut", "nothing to cut"},
		{secret.Redactor{"hunter2"}, "hunter2, and hunter2 again", "[secret], and [secret] again"},
		{secret.Redactor{"p@ss word"}, "GET /?key=p%40ss+word", "GET /?key=[secret]"},
		{secret.Redactor{`a"b\c<d`}, `{"key":"a\"b\\c\u003cd"}`, `{"key":"[secret]"}`},
		{secret.Redactor{"-----BEGIN\nMIIEvQIBADAN"}, "line 2 is MIIEvQIBADAN", "line 2 is [secret]"},
		{secret.Redactor{"token1", "token1-and-more"}, "token1-and-more", "[secret]"},
		{secret.Redactor{"k3y!"}, "the key k3y! is wrong", "the key [secret] is wrong"},
		{secret.Redactor{"", "1", "true", "debug", "8080"}, "debug is true on 8080, try 1", "debug is true on 8080, try 1"},
	} {
		if got := tc.secrets.Text(tc.text); got != tc.want {
			t.Errorf("%q of %q is %q, want %q", tc.secrets, tc.text, got, tc.want)
		}
	}
}

func TestJSONThatRedactionWouldSpoilIsDropped(t *testing.T) {
	secrets := secret.Redactor{"12345678"}
	if got := secrets.JSON(json.RawMessage(`{"pin":"12345678"}`)); string(got) != `{"pin":"[secret]"}` {
		t.Errorf("got %s", got)
	}
	if got := secrets.JSON(json.RawMessage(`{"pin":12345678}`)); got != nil {
		t.Errorf("got %s", got)
	}
}

func TestASecretThatArrivesInPiecesIsCut(t *testing.T) {
	var log strings.Builder
	w := secret.NewWriter(&log, func() secret.Redactor { return secret.Redactor{"hunter2"} })
	for _, piece := range []string{"first hun", "ter2\nlast hunt", "er2"} {
		_, _ = io.WriteString(w, piece)
	}
	if w.Flush(); log.String() != "first [secret]\nlast [secret]\n" {
		t.Errorf("got %q", log.String())
	}
}
