//go:build unix

package statefile

import (
	"errors"
	"syscall"
)

// DiskFull reports whether err comes from a disk or quota with no room left.
func DiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}
