// Package harness is for writing drills: Ginkgo specs that break an EKS node, or
// the pod-identity webhook, and measure how long it takes to recover.
//
// A [Scenario] holds a [Trial] for each remedy. A trial's body goes through the
// same steps, each a method of [Drill]:
//
//	d.Control(ctx).Terminate(ctx)
//	d.Fault("what goes wrong", inject, proof...)
//	node := d.Launch(ctx)
//	d.AwaitSymptom(ctx, node, symptom...)
//	d.Remedy("what fixes it", fix)
//	d.AwaitRecovery(ctx, node)
//
// No method returns an error. One that cannot go on ends the trial with the
// outcome that fits, and the rest of the body does not run.
//
// Wait only through a Drill: it alone moves the lab's clock. A bare Eventually
// waits in wall time.
package harness
