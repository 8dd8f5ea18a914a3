package dashboard

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"database/sql"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"perch/internal/browser"
)

const (
	linkLifetime    = 10 * time.Minute
	sessionLifetime = 30 * 24 * time.Hour
	// desktopPause keeps a signed-out visitor from burying the desktop in tabs.
	desktopPause = 3 * time.Second
)

// logins issues links that work once, and keeps the sessions that they open.
// Only hashes are kept, so neither the database nor a lookup's timing gives one away.
type logins struct {
	db     *sql.DB
	cookie string

	mu          sync.Mutex
	links       map[[sha256.Size]byte]time.Time // when each expires
	lastDesktop time.Time
}

func (l *logins) issue() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.links == nil {
		l.links = map[[sha256.Size]byte]time.Time{}
	}
	maps.DeleteFunc(l.links, func(_ [sha256.Size]byte, expiry time.Time) bool { return time.Now().After(expiry) })
	token := rand.Text()
	l.links[sha256.Sum256([]byte(token))] = time.Now().Add(linkLifetime)
	return token
}

func (l *logins) redeem(token string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	hash := sha256.Sum256([]byte(token))
	defer delete(l.links, hash)
	return time.Now().Before(l.links[hash])
}

func (l *logins) mayOpenDesktop() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.lastDesktop) < desktopPause {
		return false
	}
	l.lastDesktop = time.Now()
	return true
}

func (l *logins) open(ctx context.Context, w http.ResponseWriter) error {
	token, now := rand.Text(), time.Now()
	if _, err := l.db.ExecContext(ctx, `DELETE FROM sessions WHERE expires_at < ?`, now.UnixMilli()); err != nil {
		return err
	}
	if _, err := l.db.ExecContext(ctx, `INSERT INTO sessions (token_hash, expires_at) VALUES (?, ?)`, hashOf(token), now.Add(sessionLifetime).UnixMilli()); err != nil {
		return err
	}
	l.setCookie(w, token, int(sessionLifetime.Seconds()))
	return nil
}

func (l *logins) setCookie(w http.ResponseWriter, token string, seconds int) {
	http.SetCookie(w, &http.Cookie{Name: l.cookie, Value: token, Path: "/", MaxAge: seconds, HttpOnly: true, SameSite: http.SameSiteLaxMode})
}

func (l *logins) sessionOf(r *http.Request) []byte {
	cookie, err := r.Cookie(l.cookie)
	if err != nil {
		return nil
	}
	return hashOf(cookie.Value)
}

func (l *logins) valid(r *http.Request) bool {
	var one int
	row := l.db.QueryRowContext(r.Context(), `SELECT 1 FROM sessions WHERE token_hash = ? AND expires_at > ?`, l.sessionOf(r), time.Now().UnixMilli())
	return row.Scan(&one) == nil
}

func hashOf(token string) []byte {
	hash := sha256.Sum256([]byte(token))
	return hash[:]
}

// LoginLink returns a link that signs in one browser, once, within ten minutes.
func (d *Dashboard) LoginLink() string { return d.URL() + "/login?token=" + d.logins.issue() }

func (d *Dashboard) signedIn(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		switch {
		case d.logins.valid(r):
			next(w, r)
		case strings.HasPrefix(r.URL.Path, "/api/") || wantsStream(r):
			http.Error(w, "You are signed out. Reload the page to sign in.", http.StatusUnauthorized)
		default:
			writeHTML(w, http.StatusOK, render("signed-out", ""))
		}
	}
}

func (d *Dashboard) login(w http.ResponseWriter, r *http.Request) {
	// Through a tunnel the link has another port, so the signed-out page takes it whole.
	_, pasted, _ := strings.Cut(field(r, "link"), "token=")
	token := cmp.Or(pasted, field(r, "token"))
	// A link checker's HEAD must not use the link up.
	redeemed := r.Method == http.MethodGet && d.logins.redeem(token)
	if !redeemed && !d.logins.valid(r) {
		writeHTML(w, http.StatusUnauthorized, render("signed-out", "That link was used already, or is more than ten minutes old."))
		return
	}
	if redeemed {
		if err := d.logins.open(r.Context(), w); err != nil {
			writeHTML(w, http.StatusInternalServerError, render("signed-out", "The session could not be saved: "+err.Error()))
			return
		}
	}
	http.Redirect(w, r, "/", http.StatusSeeOther)
}

// loginOnDesktop gives the visitor nothing: the link goes to the browser of the daemon's own user.
func (d *Dashboard) loginOnDesktop(w http.ResponseWriter, _ *http.Request) {
	message := "A signed-in tab was opened on this machine’s desktop."
	if d.logins.mayOpenDesktop() && browser.Open(d.LoginLink()) != nil {
		message = "No browser could be opened on the machine that runs perch."
	}
	writeHTML(w, http.StatusOK, render("signed-out", message))
}

func (d *Dashboard) logout(w http.ResponseWriter, r *http.Request) {
	if _, err := d.options.DB.ExecContext(r.Context(), `DELETE FROM sessions WHERE token_hash = ?`, d.logins.sessionOf(r)); err != nil {
		http.Error(w, "The session could not be ended: "+err.Error(), http.StatusInternalServerError)
		return
	}
	d.logins.setCookie(w, "", -1)
	http.Redirect(w, r, "/", http.StatusSeeOther)
}
