package logfile_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"perch/internal/logfile"
	kit "perch/internal/testkit"
)

func TestALogStaysSmallAndItsTailCrossesTheRotation(t *testing.T) {
	dir := t.TempDir()
	log, err := logfile.Open(filepath.Join(dir, "a.log"))
	kit.Must(t, err)
	defer log.Close()
	for i := range 10 {
		_, _ = fmt.Fprintf(log, "%d%s\n", i, strings.Repeat(".", 1<<20))
	}
	if files, _ := os.ReadDir(dir); len(files) != 2 {
		t.Errorf("got %d files, want the log and one older", len(files))
	}
	lines, err := logfile.Tail(filepath.Join(dir, "a.log"), 3)
	kit.Must(t, err)
	for i := range lines {
		lines[i] = lines[i][:1]
	}
	if diff := cmp.Diff([]string{"7", "8", "9"}, lines); diff != "" {
		t.Error(diff)
	}
}

func TestFollowPrintsOnlyWhatIsAdded(t *testing.T) {
	path := kit.Write(t, filepath.Join(t.TempDir(), "a.log"), "old\n")
	log, err := logfile.Open(path)
	kit.Must(t, err)
	defer log.Close()
	var seen logfile.Recent
	var following sync.WaitGroup
	ctx, cancel := context.WithCancel(t.Context())
	end := logfile.End(path)
	_, _ = fmt.Fprintln(log, "meanwhile")
	following.Go(func() { _ = end.Follow(ctx, &seen) })
	kit.Eventually(t, "a line is followed", func() bool { return len(seen.Lines()) > 0 })
	_, _ = fmt.Fprintln(log, "new")
	kit.Eventually(t, "another line is followed", func() bool { return len(seen.Lines()) > 1 })
	cancel()
	following.Wait()
	if diff := cmp.Diff([]string{"meanwhile", "new"}, seen.Lines()); diff != "" {
		t.Error(diff)
	}
}
