package dashboard

import (
	"net/http"
)

func (d *Dashboard) runLoop(r *http.Request) (outcome, error) {
	return outcome{}, d.options.Loops.RunNow(r.FormValue("loop"))
}
