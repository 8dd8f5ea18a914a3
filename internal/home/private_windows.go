package home

import "os"

// MakePrivate creates dir if need be. It inherits the access list of the
// user's profile.
func MakePrivate(dir string) error {
	return os.MkdirAll(dir, 0o700)
}
