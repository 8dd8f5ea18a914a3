package brain

import (
	"cmp"
	"crypto/rand"
	"encoding/json"

	"github.com/tidwall/gjson"
)

// callAssembler joins the streamed pieces of tool calls. Servers differ: some
// give parallel calls one index, and some give no ids.
type callAssembler struct {
	calls   []Call
	byIndex map[int64]int
}

func (a *callAssembler) add(piece gjson.Result) {
	index, id, name := piece.Get("index").Int(), piece.Get("id").Str, piece.Get("function.name").Str
	i, known := a.byIndex[index]
	if !known || name != "" && (id != "" && id != a.calls[i].ID || id == "" && json.Valid([]byte(a.calls[i].Arguments))) {
		if a.byIndex == nil {
			a.byIndex = map[int64]int{}
		}
		i, a.byIndex[index] = len(a.calls), len(a.calls)
		a.calls = append(a.calls, Call{ID: cmp.Or(id, "call_"+rand.Text())})
	}
	a.calls[i].Name = cmp.Or(a.calls[i].Name, name)
	if arguments := piece.Get("function.arguments"); arguments.IsObject() {
		a.calls[i].Arguments += arguments.Raw
	} else {
		a.calls[i].Arguments += arguments.Str
	}
}
