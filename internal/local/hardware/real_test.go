//go:build real

package hardware

import (
	"path/filepath"
	"testing"

	"perch/internal/proc"
	kit "perch/internal/testkit"
)

func TestMesasSoftwareDeviceIsNeverChosen(t *testing.T) {
	drivers, _ := filepath.Glob("/usr/share/vulkan/icd.d/lvp_icd*.json")
	if len(drivers) == 0 {
		t.Fatal("Mesa's software driver is missing; install mesa-vulkan-drivers and vulkan-tools")
	}
	t.Setenv("VK_ICD_FILENAMES", drivers[0])
	// A probe has a second, which a cold disk or a busy machine may not meet at first.
	var devices []GPU
	kit.Eventually(t, "vulkaninfo answers", func() bool {
		out, err := probe(t.Context(), proc.BaseEnv(), "vulkaninfo")
		devices = parseVulkan(out)
		return err == nil
	})
	if len(devices) != 1 || devices[0].MemoryGB == 0 {
		t.Fatalf("got %+v", devices)
	}
	_, err := chooseVulkan(devices)
	kit.Fails(t, err, "llvmpipe", "is software")
}
