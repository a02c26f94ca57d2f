package harness

import (
	"cmp"
	"context"
	"time"

	"github.com/eksdrill/eksdrill/harness/internal/boot"
	"github.com/eksdrill/eksdrill/harness/internal/drive"
)

// Boot is how an instance differs from a healthy one. It works for both families.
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

func (d *Drill) userData() boot.Parts {
	script := d.cluster.Script()
	script.Before, script.After, script.KubeletConfig = d.Boot.Before, d.Boot.After, d.Boot.KubeletConfig
	script.CA, script.Endpoint = cmp.Or(d.Boot.CA, script.CA), cmp.Or(d.Boot.Endpoint, script.Endpoint)
	script.KubeletFlags = append(script.KubeletFlags, d.Boot.KubeletFlags...)
	if d.Boot.Paused {
		script.Before += "\nuntil [ -e " + proceedFile + " ]; do sleep 1; done"
	}
	return script.Parts(d.cluster.Plan.Family)
}

// ClusterName is the name that user data needs for calls to EKS.
func (d *Drill) ClusterName() string { return d.cluster.Name }

func (d *Drill) launch(ctx context.Context, parts boot.Parts, count int) []*Node {
	launched, err := d.cluster.Launch(ctx, drive.Launch{UserData: parts, ResourceName: d.Boot.ResourceName, Count: count})
	d.must(err)
	var nodes []*Node
	for _, node := range launched {
		nodes = append(nodes, &Node{drill: d, node: node})
	}
	return nodes
}

// Launch starts an instance with d.Boot, and does not wait for it.
func (d *Drill) Launch(ctx context.Context) *Node { return d.launch(ctx, d.userData(), 1)[0] }

// LaunchMany starts as many instances at once as --nodes says.
func (d *Drill) LaunchMany(ctx context.Context) *Nodes {
	return &Nodes{all: d.launch(ctx, d.userData(), d.settings.Nodes)}
}

// Control launches a healthy node, and returns it once its probe has passed.
// If that never happens, the trial has failed otherwise.
func (d *Drill) Control(ctx context.Context) *Node {
	d.step("control: a healthy node joins")
	node := d.Launch(ctx)
	node.node.Control = true
	last := d.watch(ctx, node, waitTimeout, func(s *State) bool { return s.Probe == nil || d.hopeless(ctx, node) })
	if last.Probe != nil {
		d.failOtherwise(ctx, last, "the control does not join, before any fault")
	}
	d.controlled = true
	return node
}

func (d *Drill) hopeless(ctx context.Context, node *Node) bool {
	hopeless, err := node.node.Hopeless(ctx, crashLoop, joinGrace)
	d.must(err)
	return hopeless
}

// Join is a whole trial with no fault: one node, with the user's own user data
// if they gave any, timed from launch until it serves logs and its DaemonSets are
// Ready. The Job of --check must then complete on it.
func (d *Drill) Join(ctx context.Context) {
	d.step("a healthy node joins")
	d.since = d.cluster.Now()
	node := d.launch(ctx, d.ownUserData(ctx), 1)[0]
	last, joined := d.awaitPassing(ctx, withDaemonSets{node}, func(s *State) bool { return !s.workload && d.hopeless(ctx, node) })
	if !joined {
		d.failOtherwise(ctx, last, "the node does not join")
	}
	if check := d.settings.Check.Content; check != nil {
		d.step("running " + d.settings.Check.Path)
		job, err := drive.ParseJob(check)
		d.must(err)
		last.Probe, err = node.node.RunJob(ctx, job, 5*time.Minute)
		if d.must(err); last.Probe != nil {
			last.workload = true
			d.failOtherwise(ctx, last, "the node joins, and fails "+d.settings.Check.Path)
		}
	}
}

func (d *Drill) ownUserData(ctx context.Context) boot.Parts {
	document, err := boot.Choose(d.settings.UserData.Content, d.cluster.Plan.UserData)
	if d.must(err); document == nil {
		return d.userData()
	}
	d.must(d.cluster.AllowFor(ctx, document, d.cluster.NodeRole()))
	parts, replaced := document.For(d.cluster.Script(), d.cluster.Plan.Family, nil)
	d.trial.Replaced = append(d.trial.Replaced, replaced...)
	if d.settings.UserData.Content != nil && len(d.cluster.Plan.UserData) > 0 {
		d.trial.Replaced = append(d.trial.Replaced, "the launch template's user data, by "+d.settings.UserData.Path)
	}
	return parts
}

// withDaemonSets is a node whose probe also needs its DaemonSets to be Ready.
type withDaemonSets struct{ *Node }

func (n withDaemonSets) observe(ctx context.Context) *State {
	state := n.Node.observe(ctx)
	if state.Probe == nil {
		var err error
		state.Probe, err = n.node.DaemonSets(ctx)
		n.drill.must(err)
		state.workload = state.Probe != nil
	}
	return state
}
