package harness

import (
	"context"

	"github.com/eksdrill/eksdrill/harness/internal/boot"
	"github.com/eksdrill/eksdrill/harness/internal/cluster"
	"github.com/eksdrill/eksdrill/harness/internal/trial"
)

// Boot is how an instance differs from a healthy one. It works for both families,
// and on top of the user's own user data; a trial that cannot be combined with that is skipped.
type Boot struct {
	// Before and After are shell lines around the bootstrap, under errexit. On
	// AL2023 kubelet starts after all user data, so both come before it.
	Before, After string
	// Paused holds the user data, after Before, until [Node.Proceed].
	Paused bool
	// ResourceName gives the instance an i-… hostname.
	ResourceName bool
	// CA, in base64, and Endpoint replace the cluster's. On AL2 they may use
	// shell variables that Before has set.
	CA, Endpoint string
	// KubeletFlags are added to kubelet's.
	KubeletFlags []string
	// KubeletConfig is added to kubelet's configuration: JSON members, such as `"maxPods": 58`.
	KubeletConfig string
}

const proceedFile = "/run/eksdrill-proceed"

func (b Boot) changes() boot.Changes {
	changes := boot.Changes{
		Before: b.Before, After: b.After, OtherCA: b.CA, OtherEndpoint: b.Endpoint,
		KubeletFlags: b.KubeletFlags, KubeletConfig: b.KubeletConfig,
	}
	if b.Paused {
		changes.Before += "\nuntil [ -e " + proceedFile + " ]; do sleep 1; done"
	}
	return changes
}

// ClusterName is the name that user data needs for calls to EKS.
func (d *Drill) ClusterName() string { return d.trial.Cluster.API.Name }

func (d *Drill) launch(ctx context.Context, count int) []trial.Node {
	nodes, err := d.trial.Launch(ctx, d.Boot.changes(), cluster.Launch{ResourceName: d.Boot.ResourceName, Count: count})
	d.must(err)
	return nodes
}

// Launch starts an instance with d.Boot, and does not wait for it.
func (d *Drill) Launch(ctx context.Context) *Node { return &Node{d, d.launch(ctx, 1)[0]} }

// LaunchMany starts as many instances at once as --nodes says.
func (d *Drill) LaunchMany(ctx context.Context) *Nodes {
	return &Nodes{d, &trial.Fleet{All: d.launch(ctx, d.settings().Nodes)}}
}

// Control launches a healthy node, and returns it once its probe has passed.
// If that never happens, or its user data fails, the trial has failed otherwise.
func (d *Drill) Control(ctx context.Context) *Node {
	node, err := d.trial.LaunchControl(ctx, d.Boot.changes(), cluster.Launch{ResourceName: d.Boot.ResourceName})
	d.must(err)
	return &Node{d, node}
}

// Join is a whole trial with no fault: one node, timed from launch until it serves
// logs and its DaemonSets are Ready. Its user data must end well, it must serve for
// five more minutes (two on EKS), and each Job of --check must then complete on it.
func (d *Drill) Join(ctx context.Context) {
	d.trial.BeginJoin()
	node := d.launch(ctx, 1)[0]
	node.NeedsDaemonSets = true
	last, err := d.trial.Join(ctx, node)
	d.must(err)
	d.must(d.trial.RunChecks(ctx, node, last))
}
