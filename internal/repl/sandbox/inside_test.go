package sandbox

import "testing"

func TestOnlyAReadOnlyMountIsASentinel(t *testing.T) {
	const root, readOnly = "1 0 0:1 / / ro - ext4 a ro\n", "2 1 0:2 /x /.opp_sandbox ro,nosuid - tmpfs b rw\n"
	const writable = "3 1 0:2 /x /.opp_sandbox rw,errors=remount-ro - ext4 b ro\n"
	for mounts, want := range map[string]bool{"": false, root: false, root + readOnly: true, root + writable: false, root + readOnly + writable: false} {
		if mountsSentinel(mounts) != want {
			t.Errorf("want %v for:\n%s", want, mounts)
		}
	}
}
