package install

import (
	"context"
	"fmt"
	"os"

	"perch/internal/home"
)

// Remove deletes the files that perch downloaded for a model, and no others. If
// it is the installed model, Remove first calls stop, and forgets it.
func Remove(ctx context.Context, h home.Home, name, dir string, stop func() error) (freed int64, err error) {
	release, err := lockInstalls(ctx, h)
	if err != nil {
		return 0, err
	}
	defer release()
	asked := Options{Model: name, Dir: dir}
	state, _ := loadState(h)
	asked.resume(state.Unfinished)
	advisor, err := NewAdvisor(ctx, h, asked.Dir)
	if err != nil {
		return 0, err
	}
	c, err := advisor.find(name, asked.ModelDir)
	switch {
	case err != nil:
		return 0, err
	case c.model.Path != "":
		return 0, fmt.Errorf("%s is your own file, and perch does not delete it; delete it yourself", c.model.Path)
	case len(c.folder.Weights) == 0:
		return 0, fmt.Errorf("%s is not in %s; see `perch models`, or name its folder with --dir", c.model.ID, advisor.dir)
	}
	installed := advisor.installed
	if c.folder.dir == installed.ModelDir {
		if err := stop(); err != nil {
			return 0, err
		}
	}
	// Files go first: on a full disk nothing can be written until they have.
	if freed, err = c.folder.remove(); err != nil {
		return freed, err
	}
	_ = os.Remove(h.InstallState()) // or the next install would resume it
	if c.folder.dir != installed.ModelDir {
		return freed, nil
	}
	return freed, (&Record{Dir: installed.Dir, Host: installed.Host, Port: installed.Port}).save(h)
}
