package fault

import (
	"context"
	"errors"
	"fmt"

	"github.com/eksdrill/eksdrill/harness/internal/cluster"
	"github.com/eksdrill/eksdrill/harness/internal/evidence"
	"github.com/eksdrill/eksdrill/harness/internal/lab"
	"github.com/eksdrill/eksdrill/internal/userdata"
)

// A Site is where a fault is injected.
type Site struct {
	Cluster *cluster.Cluster
	// Lab is nil on EKS, and Node before the launch.
	Lab  *lab.Client
	Node *cluster.Node
}

// A Proof reports whether a fault has landed by now, and tells what it saw.
type Proof func(ctx context.Context) (landed bool, seen string, err error)

// Inject starts the fault, which must have passed Validate.
func (f Fault) Inject(ctx context.Context, site Site) (Proof, error) {
	if f.Kind == BreakAWS {
		if site.Lab == nil {
			return nil, errors.New("a fault in AWS needs a lab: give the scenario the trait NeedsLab")
		}
		number, err := site.Lab.Inject(ctx, f.AWS)
		return Struck(site.Lab, number), err
	}
	before, err := site.Node.Collect(ctx)
	if err != nil {
		return nil, err
	}
	unit, change := f.Unit, evidence.Stopped
	switch f.Kind {
	case Restart:
		_, err = site.Node.Run(ctx, "systemctl restart "+userdata.Quote(unit))
	case Kill:
		change = evidence.Failed
		_, err = site.Node.Run(ctx, `kill -KILL "$(systemctl show --property MainPID --value `+userdata.Quote(unit)+` | grep -vx 0)"`)
	default:
		unit, change = "cloud-init", evidence.Starting // as it does at every boot
		err = site.Node.Reboot(ctx)
	}
	return f.changed(site.Node, unit, change, len(before.Journal.Changes(unit, change))), err
}

// changed proves a fault by systemd's journal. One meant for a CSR's window must have come within it.
func (f Fault) changed(node *cluster.Node, unit string, change evidence.Change, earlier int) Proof {
	return func(ctx context.Context) (bool, string, error) {
		e, err := node.Glance(ctx)
		changes := e.Journal.Changes(unit, change)
		if err != nil || len(changes) <= earlier {
			return false, fmt.Sprintf("the journal does not show %s as %s", unit, change), err
		}
		seen := fmt.Sprintf("the journal shows %s as %s again", unit, change)
		if f.On != OnCSR {
			return true, seen, nil
		}
		first := e.Kubernetes.CSRs[0]
		if !first.UnissuedAt(changes[earlier].At) {
			return false, seen + ", after " + first.Name + " was issued", nil
		}
		return true, seen + ", before " + first.Name + " was issued", nil
	}
}

// Struck proves a fault in AWS by the calls that it has changed.
func Struck(client *lab.Client, number int) Proof {
	return func(ctx context.Context) (bool, string, error) {
		hits, err := client.Hits(ctx, number)
		return hits > 0, fmt.Sprintf("it has struck %d calls", hits), err
	}
}
