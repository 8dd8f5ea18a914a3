package hardware

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/shirou/gopsutil/v4/disk"
)

// Disk is the volume that holds a folder.
type Disk struct {
	Path    string  `json:"path"`
	FreeGB  float64 `json:"free_gb"`
	Warning string  `json:"warning"`
}

// DetectDisk looks at the volume of dir, which need not exist yet.
func DetectDisk(dir string) Disk {
	found := Disk{Path: dir, Warning: wslWarning(os.DirFS("/"), dir)}
	free, err := FreeBytes(dir)
	if err != nil {
		found.Warning = "the free space is unknown: " + err.Error()
	}
	if info, err := os.Stat(dir); err == nil && !info.IsDir() || errors.Is(err, syscall.ENOTDIR) {
		found.Warning = dir + " cannot be a folder, since a file is in its place or on its path; choose another"
	}
	found.FreeGB = GB(free)
	return found
}

// FreeBytes is the space left to this user on the volume of dir, which need not exist yet.
func FreeBytes(dir string) (int64, error) {
	usage, err := disk.Usage(dir)
	if err == nil {
		return int64(usage.Free), nil
	}
	if parent := filepath.Dir(dir); parent != dir {
		return FreeBytes(parent)
	}
	return 0, err
}

func wslWarning(root fs.FS, dir string) string {
	rest, mounted := strings.CutPrefix(dir, "/mnt/")
	drive, _, _ := strings.Cut(rest, "/")
	kernel := strings.ToLower(readString(root, "proc/sys/kernel/osrelease"))
	if !mounted || len(drive) != 1 || !strings.Contains(kernel, "microsoft") && os.Getenv("WSL_DISTRO_NAME") == "" {
		return ""
	}
	return "/mnt/" + drive + " is a Windows drive, which WSL reads many times slower; choose a folder under your Linux home"
}
