package trial

import (
	"context"

	"github.com/eksdrill/eksdrill/harness/internal/cluster"
)

// A Node is an instance as a target.
type Node struct {
	*cluster.Node
	Cluster *cluster.Cluster
	// NeedsDaemonSets makes its probe fail until its DaemonSets are Ready.
	NeedsDaemonSets bool
}

// Look implements Target.
func (n Node) Look(ctx context.Context) (*Look, error) {
	result, err := n.Probe(ctx)
	if err != nil {
		return nil, err
	}
	look := &Look{
		Subject: n.ID, Probe: result.Failure(), Exec: result.Exec,
		Object: n.Object(), CSRs: n.Cluster.CSRs(n.ID), Machine: n.Node,
	}
	if n.NeedsDaemonSets && look.Probe == nil && look.Object != nil {
		look.Probe, err = n.Prober().DaemonSets(ctx, look.Object.Name)
		look.Workload = look.Probe != nil
	}
	return look, err
}

// A Fleet is instances launched together. Its probe passes when every node's does,
// and a look shows the first that fails.
type Fleet struct {
	All []Node
	// Failing holds those that failed at the last look. While there are any, the
	// others are not probed again, so a look costs no more than the fault is wide.
	Failing []Node

	// lastFailed is the node that a look shows once all pass, as its stall was the longest.
	lastFailed string
}

// Look implements Target.
func (f *Fleet) Look(ctx context.Context) (*Look, error) {
	if len(f.Failing) > 0 {
		if look, err := f.lookAt(ctx, f.Failing); err != nil || look.Probe != nil {
			return look, err
		}
	}
	return f.lookAt(ctx, f.All)
}

func (f *Fleet) lookAt(ctx context.Context, nodes []Node) (shown *Look, err error) {
	f.Failing = nil
	for _, node := range nodes {
		look, err := node.Look(ctx)
		if err != nil {
			return nil, err
		}
		if shown == nil || shown.Probe == nil && (look.Probe != nil || node.ID == f.lastFailed) {
			shown = look
		}
		if look.Probe != nil {
			f.Failing = append(f.Failing, node)
		}
	}
	if shown.Probe != nil {
		f.lastFailed = shown.Subject
	}
	return shown, nil
}

// A Group is an Auto Scaling group as a target. Its probe is that of whichever instance it has.
type Group struct {
	*cluster.Group
	Cluster *cluster.Cluster
}

// Node is the instance that the group has now, or had last.
func (g Group) Node(ctx context.Context) (Node, error) {
	member, err := g.Member(ctx)
	return Node{Node: member, Cluster: g.Cluster}, err
}

// Look implements Target.
func (g Group) Look(ctx context.Context) (*Look, error) {
	node, err := g.Node(ctx)
	if err != nil {
		return nil, err
	}
	return node.Look(ctx)
}
