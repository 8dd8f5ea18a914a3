package dashboard

import (
	"context"

	"perch/internal/host"
)

const listedRecords = 100

// activityPage lists the audit records of tool calls.
type activityPage struct {
	records func(ctx context.Context, before int64, limit int) ([]host.Record, error)
}

func (p activityPage) routes(s *shell) routes {
	return routes{"GET /activity": s.page(p.view)}
}

type activityView struct {
	Records []host.Record
	// Older is where the next page begins, if there is one, and Paged says that this is not the first.
	Older int64
	Paged bool
}

func (p activityPage) view(r *pageRequest) (content, error) {
	before := number(r.FormValue("before"))
	records, err := p.records(r.Context(), before, listedRecords+1)
	view := activityView{Records: records, Paged: before != 0}
	if len(records) > listedRecords {
		view.Records, view.Older = records[:listedRecords], records[listedRecords-1].ID
	}
	return content{Title: "Activity", Section: "activity", template: "activity", data: view}, err
}
