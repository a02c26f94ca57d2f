// An instance reboots while its first CSR is pending, as user data that changes the
// kernel often has it do. The key is lost, kubelet asks again, and the node heals
// by itself. Modelled: the reboot, which boots no kernel, and the approver.

package scenarios

import (
	"context"
	"time"

	. "github.com/eksdrill/eksdrill/harness"
)

var _ = Scenario("reboot-during-csr", "a node reboots while its CSR is pending, and heals", Traits{NeedsLab("a-reboot-within-seconds"), Extra}, func() {
	Trial("none", HealsWithin(time.Minute), func(ctx context.Context, d *Drill) {
		d.Survive(ctx, Reboots(OnCSR))
	})
})
