package trial

import (
	"context"
	"slices"

	"github.com/eksdrill/eksdrill/harness/internal/boot"
	"github.com/eksdrill/eksdrill/harness/internal/cluster"
	"github.com/eksdrill/eksdrill/harness/internal/fault"
)

// RunFaults is a whole trial from data: a control, then one node that suffers the
// faults in order, each on its event. The node then has to serve again by itself.
func (t *Trial) RunFaults(ctx context.Context, changes boot.Changes, faults []fault.Fault) error {
	if err := fault.Validate(faults); err != nil {
		return err
	}
	control, err := t.LaunchControl(ctx, changes, cluster.Launch{})
	if err != nil {
		return err
	}
	if err := control.Terminate(ctx); err != nil {
		return err
	}
	early := len(faults)
	if index := slices.IndexFunc(faults, func(f fault.Fault) bool { return f.On != fault.BeforeLaunch }); index >= 0 {
		early = index
	}
	site := fault.Site{Cluster: t.Cluster, Lab: t.Lab}
	if err := t.inject(ctx, site, faults[:early]); err != nil {
		return err
	}
	nodes, err := t.Launch(ctx, changes, cluster.Launch{})
	if err != nil {
		return err
	}
	site.Node = nodes[0].Node
	for _, next := range faults[early:] {
		if err := t.Await(ctx, nodes[0], conditionOf(next.On)); err != nil {
			return err
		}
		if err := t.inject(ctx, site, []fault.Fault{next}); err != nil {
			return err
		}
	}
	return t.AwaitRecovery(ctx, nodes[0])
}

// LaunchControl launches a healthy node, and returns it once it serves.
func (t *Trial) LaunchControl(ctx context.Context, changes boot.Changes, launch cluster.Launch) (Node, error) {
	t.Step("control: a healthy node joins")
	nodes, err := t.Launch(ctx, changes, launch)
	if err != nil {
		return Node{}, err
	}
	nodes[0].Control = true
	return nodes[0], t.Control(ctx, nodes[0])
}

// Fault is [Flow.Fault], of which the nodes' evidence learns too.
func (t *Trial) Fault(what string, proof ...*Condition) error {
	if t.Cluster != nil {
		t.Cluster.NoteFault()
	}
	return t.Flow.Fault(what, proof...)
}

func (t *Trial) inject(ctx context.Context, site fault.Site, faults []fault.Fault) error {
	for _, next := range faults {
		var landed fault.Proof
		proof := &Condition{Wanted: "it to have an effect", See: func(ctx context.Context, _ *Look) (Observation, error) {
			if landed == nil {
				return Saw(false, "it was not injected"), nil
			}
			holds, seen, err := landed(ctx)
			return Saw(holds, "%s", seen), err
		}}
		err := t.Fault(next.String(), proof)
		if err == nil && !t.Options.Settings.WithoutFault {
			landed, err = next.Inject(ctx, site)
			if next.StopsTheNode() {
				t.outage.noteUnseen(t.Clock.Now())
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func conditionOf(event fault.Event) *Condition {
	return &Condition{Wanted: "the event " + string(event), See: func(_ context.Context, look *Look) (Observation, error) {
		if event == fault.OnCSR {
			return Saw(len(look.CSRs) > 0, "%d CSRs", len(look.CSRs)), nil
		}
		return Observation{look.Probe == nil, look.ProbeText()}, nil
	}}
}
