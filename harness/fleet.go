package harness

import (
	"context"

	"github.com/eksdrill/eksdrill/harness/internal/trial"
)

// Nodes are instances launched together. Their probe passes when every node's
// does, and matchers are shown the first that fails.
type Nodes struct {
	drill *Drill
	fleet *trial.Fleet
}

func (n *Nodes) target() trial.Target { return n.fleet }

// Len is the number of nodes.
func (n *Nodes) Len() int { return len(n.fleet.All) }

// Failing returns the nodes whose probe failed at the last look.
func (n *Nodes) Failing() (failing []*Node) {
	for _, node := range n.fleet.Failing {
		failing = append(failing, &Node{n.drill, node})
	}
	return failing
}

// A Group is an Auto Scaling group of one instance, in a lab. Its probe is that
// of whichever instance it has.
type Group struct {
	drill *Drill
	group trial.Group
}

func (g *Group) target() trial.Target { return g.group }

// LaunchGroup creates a group, whose instances boot with d.Boot as it is now.
func (d *Drill) LaunchGroup(ctx context.Context) *Group {
	d.needLab(ctx, "LaunchGroup")
	userData, err := d.trial.UserData(d.Boot.changes())
	d.must(err)
	group, err := d.trial.Cluster.CreateGroup(ctx, userData)
	d.must(err)
	return &Group{d, trial.Group{Group: group, Cluster: d.trial.Cluster}}
}

// Member is the instance that the group has now.
func (g *Group) Member(ctx context.Context) *Node {
	member, err := g.group.Node(ctx)
	g.drill.must(err)
	return &Node{g.drill, member}
}

// MarkUnhealthy has the group replace its instance.
func (g *Group) MarkUnhealthy(ctx context.Context) {
	g.Member(ctx)
	g.drill.must(g.group.MarkUnhealthy(ctx))
}

// Keep matches while the group's instance is still node.
func (g *Group) Keep(node *Node) Matcher {
	return lookMatcher("the group to keep "+node.ID(), func(s *State) trial.Observation {
		return trial.Saw(s.look.Subject == node.ID(), "the group's instance is %s", s.look.Subject)
	})
}
