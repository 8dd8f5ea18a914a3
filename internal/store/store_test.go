package store_test

import (
	"os"
	"path/filepath"
	"testing"

	"perch/internal/store"
	kit "perch/internal/testkit"
)

func TestANewerDatabaseIsRefusedUntouched(t *testing.T) {
	path := filepath.Join(t.TempDir(), "odd ?#% name.db")
	db, err := store.Open(t.Context(), path)
	kit.Must(t, err)
	_, err = db.Exec("PRAGMA user_version = 99")
	kit.Must(t, err)
	kit.Must(t, db.Close())
	if info, _ := os.Stat(path); info.Size() == 0 || info.Mode().Perm() != 0o600 {
		t.Fatalf("the database has size %d and mode %v", info.Size(), info.Mode())
	}

	before := kit.Read(path)
	_, err = store.Open(t.Context(), path)
	kit.Fails(t, err, "newer perch", "format 99")
	if kit.Read(path) != before {
		t.Error("the database was changed")
	}
}

func TestADamagedDatabaseGivesAdvice(t *testing.T) {
	path := kit.Write(t, filepath.Join(t.TempDir(), "perch.db"), string(kit.Noise(1, 8192)))
	_, err := store.Open(t.Context(), path)
	kit.Fails(t, err, path, "move the file away")
}
