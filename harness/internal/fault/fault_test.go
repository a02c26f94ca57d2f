package fault

import (
	"fmt"
	"strings"
	"testing"
)

func TestAFaultThatCanHaveNoEffectIsRefused(t *testing.T) {
	reboot := Fault{Kind: Reboot, On: OnServing}
	for says, faults := range map[string][]Fault{
		"<nil>":          {{Kind: Kill, Unit: "kubelet", On: OnCSR}, reboot},
		"no fault":       nil,
		"no kind":        {{Kind: "melt", On: OnCSR}},
		"its event":      {{Kind: Reboot}},
		"needs a unit":   {{Kind: Restart, On: OnCSR}},
		"which it ends":  {{Kind: BreakAWS, On: OnCSR}},
		"no node before": {{Kind: Reboot, On: BeforeLaunch}},
		"fault 2":        {reboot, {Kind: Reboot, On: OnCSR}},
	} {
		if err := Validate(faults); !strings.Contains(fmt.Sprint(err), says) {
			t.Errorf("want %q, got %v", says, err)
		}
	}
}
