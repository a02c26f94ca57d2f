// Nothing goes wrong. Each stage of the join is timed, as the measure for the
// failures and for comparing images. Modelled: the 15 seconds that a CSR takes.

package scenarios

import (
	"context"
	"time"

	. "github.com/eksdrill/eksdrill/harness"
)

var _ = Scenario("healthy-join", "a new node joins and serves logs", nil, func() {
	Trial("none", Within(time.Minute), func(ctx context.Context, d *Drill) {
		d.Join(ctx)
	}, ImageSensitive, TakesUserData)
})
