package cli

import (
	"strings"
	"testing"

	"perch/internal/agent"
	"perch/internal/api"
	"perch/internal/control"
	"perch/internal/local/install"
	kit "perch/internal/testkit"
)

func TestListingTheBrainsFailsWithTheDaemonsError(t *testing.T) {
	h := kit.Home(t)
	c := &conversation{app: &app{console: &console{}, Control: control.Control{Home: h, Client: api.NewClient(h)}}, request: agent.Request{Brain: "work:m"}}
	_, err := c.runSlashCommand(t.Context(), "/brain")
	kit.Fails(t, err, api.ErrNoDaemon.Error())
}

func TestTheBarHoldsADownloadThatIsLargerThanItsListingSaid(t *testing.T) {
	kit.Contains(t, progressBar(install.Progress{Done: 300, Total: 200}, 100), strings.Repeat("█", 30)+" ")
}
