package browser

import (
	"fmt"
	"testing"
)

func TestThePersonsChoiceComesBeforeTheSystems(t *testing.T) {
	for _, tc := range []struct {
		goos string
		env  map[string]string
		want string
	}{
		{"darwin", nil, `[["open"]]`},
		{"linux", map[string]string{"BROWSER": "firefox --new-tab %s"}, `[["firefox --new-tab %s"] ["firefox" "--new-tab"] ["xdg-open"]]`},
		{"linux", map[string]string{"WSL_DISTRO_NAME": "Debian"}, `[["wslview"] ["rundll32.exe" "url.dll,FileProtocolHandler"] ["xdg-open"]]`},
	} {
		if got := fmt.Sprintf("%q", openers(tc.goos, func(name string) string { return tc.env[name] })); got != tc.want {
			t.Errorf("on %s with %v: got %s", tc.goos, tc.env, got)
		}
	}
}
