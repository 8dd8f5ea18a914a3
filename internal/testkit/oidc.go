package testkit

import (
	"bufio"
	_ "embed"
	"io"
	"net/http"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"perch/internal/logfile"
)

//go:embed oidc.cjs
var oidcScript string

// OIDC is npm's oidc-provider, and a server that it protects. Its page for a
// login has one button, #allow. It lets clients register, and rotates refresh tokens.
type OIDC struct {
	*Protected
	Issuer string
}

// NewOIDC starts both. Access tokens last for an hour, or until [OIDC.Revoke].
func NewOIDC(t testing.TB) *OIDC {
	t.Helper()
	var log logfile.Recent
	node := exec.Command(Cached(t, "node", "bin", "node"), "--eval", oidcScript)
	node.Env, node.Stderr = []string{"NODE_PATH=" + Cached(t, "npm", "node_modules")}, &log
	lifeline, err := node.StdinPipe()
	Must(t, err)
	out, err := node.StdoutPipe()
	Must(t, err)
	Must(t, node.Start())
	t.Cleanup(func() {
		_ = lifeline.Close()
		_ = node.Wait()
	})
	issuer, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		t.Fatalf("oidc-provider did not start: %s", strings.Join(log.Lines(), "\n"))
	}
	o := &OIDC{Issuer: strings.TrimSpace(issuer)}
	o.Protected = newProtected(t, o.Issuer, func(token string) (scope string, valid bool) {
		found := o.post("/token/introspection", url.Values{"token": {token}, "client_id": {"resource"}, "client_secret": {"resource"}})
		return found.Get("scope").Str, found.Get("active").Bool() && found.Get("aud").Str == o.URL
	})
	return o
}

// Revoke ends every access token, and with grants every refresh token too.
func (o *OIDC) Revoke(grants bool) {
	path := "/end-access"
	if grants {
		path = "/end-grants"
	}
	o.post(path, nil)
}

func (o *OIDC) post(path string, form url.Values) gjson.Result {
	response, err := http.PostForm(o.Issuer+path, form)
	if err != nil {
		return gjson.Result{}
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return gjson.ParseBytes(body)
}
