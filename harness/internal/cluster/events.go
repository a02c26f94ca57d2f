package cluster

import (
	"slices"
	"time"

	"github.com/eksdrill/eksdrill/harness/internal/evidence"
	"github.com/eksdrill/eksdrill/harness/internal/probe"
	"github.com/eksdrill/eksdrill/reports"
)

// An Event is a change in a lane of the timeline, at a moment of the lab's clock.
type Event struct {
	At       time.Time
	Instance string
	Lane     reports.Lane
	State    reports.State
	evidence.Quote
}

// Note puts something that has just happened on the timeline.
func (c *Cluster) Note(instance string, lane reports.Lane, state reports.State, quote evidence.Quote) {
	c.events = append(c.events, Event{c.timeline.Moment(time.Now()), instance, lane, state, quote})
}

// NoteProbe notes a probe's result, if its state differs from the last one's.
func (c *Cluster) NoteProbe(instance string, failure *probe.Failure) {
	state, quote := reports.Up, evidence.Told("passes")
	if failure != nil {
		state, quote = reports.Down, failure.Quote
		if failure.NotYet {
			state = reports.Waiting
		}
	}
	for _, last := range slices.Backward(c.events) {
		if last.Instance == instance && last.Lane == reports.LaneProbe {
			if last.State == state {
				return
			}
			break
		}
	}
	c.Note(instance, reports.LaneProbe, state, quote)
}

// Events returns what has been noted.
func (c *Cluster) Events() []Event { return slices.Clone(c.events) }

// Readiness returns each value that the Node's Ready condition took while the
// instance lived, from its first True.
func (n *Node) Readiness() (values []bool) {
	for _, change := range n.history().ready {
		if !n.terminated() || change.at.Before(n.ended) {
			values = append(values, change.ready)
		}
	}
	return values
}

// Facts returns the versions and the allocatable resources that the Node reported.
func (n *Node) Facts() map[string]string {
	object := n.history().last
	if object == nil {
		return nil
	}
	info := object.Status.NodeInfo
	facts := map[string]string{
		"kernel": info.KernelVersion, "operating system": info.OSImage,
		"container runtime": info.ContainerRuntimeVersion, "kubelet": info.KubeletVersion,
	}
	for resource, quantity := range object.Status.Allocatable {
		if !quantity.IsZero() {
			facts["allocatable "+string(resource)] = quantity.String()
		}
	}
	return facts
}
