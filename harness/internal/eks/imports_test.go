package eks

import (
	"os/exec"
	"strings"
	"testing"
)

// The linter sees only direct imports.
func TestWhatTalksToRealAWSNeedsNoFake(t *testing.T) {
	packages, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".", "../cluster", "../probe").Output()
	if err != nil || !strings.Contains(string(packages), "internal/eks\n") || strings.Contains(string(packages), "eksdrill/fakes") {
		t.Errorf("%v: they import\n%s", err, packages)
	}
}
