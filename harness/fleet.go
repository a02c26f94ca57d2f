package harness

import (
	"context"
	"slices"

	"github.com/eksdrill/eksdrill/harness/internal/drive"
)

// Nodes are instances launched together. Their probe passes when every node's
// does, and matchers are shown the first that fails.
type Nodes struct {
	all []*Node
	// failing holds those that failed at the last look. While there are any, the
	// others are not probed again, so a look costs no more than the fault is wide.
	failing []*Node
}

func (n *Nodes) observe(ctx context.Context) *State {
	var first *State
	for _, nodes := range [][]*Node{n.failing, n.all} {
		n.failing, first = nil, nil
		for _, node := range nodes {
			state := node.observe(ctx)
			if first == nil || first.Probe == nil && state.Probe != nil {
				first = state
			}
			if state.Probe != nil {
				n.failing = append(n.failing, node)
			}
		}
		if n.failing != nil {
			break
		}
	}
	return first
}

// Len is the number of nodes.
func (n *Nodes) Len() int { return len(n.all) }

// Failing returns the nodes whose probe failed at the last look.
func (n *Nodes) Failing() []*Node { return slices.Clone(n.failing) }

// A Group is an Auto Scaling group of one instance, in a lab. Its probe is that
// of whichever instance it has.
type Group struct {
	drill *Drill
	group *drive.Group
}

// LaunchGroup creates a group, whose instances boot with d.Boot as it is now.
func (d *Drill) LaunchGroup(ctx context.Context) *Group {
	d.needLab(ctx, "LaunchGroup")
	group, err := d.cluster.CreateGroup(ctx, d.userData())
	d.must(err)
	return &Group{d, group}
}

// Member is the instance that the group has now.
func (g *Group) Member(ctx context.Context) *Node {
	member, err := g.group.Member(ctx)
	g.drill.must(err)
	return &Node{drill: g.drill, node: member}
}

func (g *Group) observe(ctx context.Context) *State { return g.Member(ctx).observe(ctx) }

// MarkUnhealthy has the group replace its instance.
func (g *Group) MarkUnhealthy(ctx context.Context) {
	g.Member(ctx)
	g.drill.must(g.group.MarkUnhealthy(ctx))
}

// Keep matches while the group's instance is still node.
func (g *Group) Keep(node *Node) Matcher {
	return matcher{"the group to keep " + node.ID(), func(s *State) testimony {
		return saw(s.node == node.node, "the group's instance is %s", s.node.ID)
	}}
}
