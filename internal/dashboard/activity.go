package dashboard

import "perch/internal/host"

const listedRecords = 100

type activityView struct {
	Records []host.Record
	// Older is where the next page begins, if there is one, and Paged says that this is not the first.
	Older int64
	Paged bool
}

func (d *Dashboard) activity(v *visit) (screen, error) {
	before := number(v.FormValue("before"))
	records, err := d.options.Host.Activity(v.Context(), before, listedRecords+1)
	view := activityView{Records: records, Paged: before != 0}
	if len(records) > listedRecords {
		view.Records, view.Older = records[:listedRecords], records[listedRecords-1].ID
	}
	return screen{Title: "Activity", Section: "activity", template: "activity", data: view}, err
}
