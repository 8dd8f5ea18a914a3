package dashboard

import (
	"errors"
	"fmt"
	"math"
	"net/http"
	"time"

	"github.com/dustin/go-humanize"

	"perch/internal/local"
	"perch/internal/local/catalog"
	"perch/internal/local/hardware"
	"perch/internal/local/install"
)

type modelsView struct {
	// Record is the model in use, if there is one.
	Record   *install.Record
	Model    local.Status
	Snippets []snippet
	Install  install.Progress
	Left     time.Duration

	// Survey is nil until the machine has been looked at.
	Survey *findings
	// Budget is the memory that a model may take here, and Free what is free now, in gigabytes.
	Budget, Free           float64
	OnDisk, Fitting, Unfit []modelRow
}

// modelRow is a model beside this machine's memory. Its bars are percentages of the picture's width.
type modelRow struct {
	catalog.Fit
	Recommended, InUse bool
	// Busy says that an install is running, so that no other can.
	Busy               bool
	Least, Good, Limit float64
}

// budgetMark is where the budget stands in each picture, which leaves room to show what is past it.
const budgetMark = 75.0

func tenths(x float64) float64 { return math.Floor(10*x) / 10 }

func rowOf(fit catalog.Fit, budget float64) modelRow {
	width := func(gb float64) float64 { return min(100, max(1, tenths(budgetMark*gb/max(budget, 0.1)))) }
	return modelRow{Fit: fit, Least: width(fit.RAMMinGB), Good: width(fit.RAMGoodGB), Limit: budgetMark}
}

func (d *Dashboard) models(*visit) (_ screen, err error) {
	view := modelsView{Model: d.options.Model.Status(), Free: tenths(hardware.AvailableGB())}
	if view.Install, err = install.ReadProgress(d.options.Home); err != nil {
		return screen{}, err
	}
	if view.Install.Rate > 0 {
		view.Left = time.Duration((view.Install.Total-view.Install.Done)/view.Install.Rate+1) * time.Second
	}
	var inUse string
	switch record, err := install.Load(d.options.Home); {
	case err == nil:
		view.Record = record
		view.Snippets = modelSnippets(view.Model)
		inUse = record.Model
	case !errors.Is(err, install.ErrNotInstalled):
		return screen{}, err
	}
	installed := fmt.Sprint(inUse, view.Install.Running, view.Install.PID) // differs whenever the models on the disk may
	view.Survey = d.survey.get(d.options.Home, installed, d.announce)
	if view.Survey != nil {
		view.Budget = catalog.MemoryBudget(view.Survey.Machine)
		for _, fit := range view.Survey.Models {
			row := rowOf(fit, view.Budget)
			row.Recommended = fit.ID == view.Survey.Recommended
			row.InUse = fit.ID == inUse
			row.Busy = view.Install.Running
			switch {
			case fit.Installed || row.InUse:
				view.OnDisk = append(view.OnDisk, row)
			case fit.Fits():
				view.Fitting = append(view.Fitting, row)
			default:
				view.Unfit = append(view.Unfit, row)
			}
		}
	}
	return screen{Title: "Models", Section: "models", template: "models", data: view}, nil
}

// judgeModel shows any model beside the machine, before a byte of its weights is fetched.
func (d *Dashboard) judgeModel(r *http.Request) (outcome, error) {
	if field(r, "model") == "" {
		return outcome{}, errors.New("name a model, such as `owner/repo:Q4_K_M`")
	}
	advisor, err := install.NewAdvisor(r.Context(), d.options.Home, "")
	if err != nil {
		return outcome{}, err
	}
	advice, err := advisor.Advise(r.Context(), field(r, "model"), true)
	if err != nil {
		return outcome{}, err
	}
	return outcome{Dialog: render("judged-model", rowOf(advice.Models[0], catalog.MemoryBudget(advisor.Machine)))}, nil
}

// installModel also switches to a model that is on the disk and, without a name, resumes an install.
func (d *Dashboard) installModel(r *http.Request) (outcome, error) {
	options := install.Options{Model: field(r, "model")}
	if err := options.Normalize(); err != nil {
		return outcome{}, err
	}
	_, err := d.options.Install(r.Context(), options, true)
	return outcome{Go: "/models"}, err
}

func (d *Dashboard) cancelInstall(r *http.Request) (outcome, error) {
	return outcome{}, install.Cancel(r.Context(), d.options.Home)
}

func (d *Dashboard) startModel(r *http.Request) (outcome, error) {
	settings, err := d.options.Settings()
	if err != nil {
		return outcome{}, err
	}
	return outcome{}, d.options.Model.Start(r.Context(), settings.Local, nil)
}

func (d *Dashboard) stopModel(*http.Request) (outcome, error) {
	d.options.Model.Stop()
	return outcome{}, nil
}

func (d *Dashboard) removeModel(r *http.Request) (outcome, error) {
	defer d.survey.expire()
	freed, err := install.Remove(r.Context(), d.options.Home, field(r, "model"), "", func() error {
		d.options.Model.Stop()
		return nil
	})
	return notice("Removed %s, which frees %s.", field(r, "model"), humanize.Bytes(uint64(freed))), err
}

func (d *Dashboard) modelLog(r *http.Request) (logView, error) {
	if r.FormValue("of") == "install" {
		return readLog(d.options.Home.Log("install")), nil
	}
	return readLog(d.options.Home.Log("server")), nil
}
