package main

import (
	"context"
	"time"

	. "github.com/eksdrill/eksdrill/harness"
)

var _ = Scenario("stopped-kubelet", "a patch job stops kubelet and forgets it", nil, func() {
	Trial("start-kubelet", Within(time.Minute), func(ctx context.Context, d *Drill) {
		node := d.Control(ctx)

		d.Fault("kubelet is stopped", func() {
			node.Run(ctx, "systemctl stop kubelet")
		}, HaveUnit("kubelet", "inactive"))
		d.AwaitSymptom(ctx, node, FailProbeWith("connection refused"))

		d.Remedy("start kubelet", func() {
			node.Run(ctx, "systemctl start kubelet")
		})
		d.AwaitRecovery(ctx, node)
	})
})
