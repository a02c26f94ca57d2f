package reports

import (
	"cmp"
	"fmt"
	"slices"
)

// A timeline is one trial, drawn as lanes of states.
type timeline struct {
	Trial
	Side, Why string
	// Facts are its counts, and what it rests on.
	Facts  string
	Status Status
	Axis   axis
	// Shade spans the fault, up to the remedy, the recovery or the end.
	Shade   *span
	Remedy  float64 // percent, or 0
	Tracks  []track
	Omitted int
	Lines   []Event
}

type track struct {
	Name  string
	Lanes []laneView
}

type laneView struct {
	Lane  Lane
	Spans []span
}

type span struct {
	Left, Width float64
	State       State
	Title       string
}

// These keep a page of thousands of trials, or of fifty nodes each, in proportion.
const (
	maxTracks = 3
	maxLines  = 6
)

func newTimeline(side string, trial Trial) timeline {
	view := timeline{Trial: trial, Side: side, Facts: trial.facts()}
	view.Status, view.Why = trial.Judge()
	events := slices.SortedStableFunc(slices.Values(trial.Events), func(a, b Event) int { return cmp.Compare(a.At, b.At) })
	if len(events) == 0 {
		return view
	}
	end := max(events[len(events)-1].At, trial.LabSeconds)
	view.Axis = newAxis(end)
	if trial.Fault != nil {
		view.Shade = view.span(trial.Fault.At, *cmp.Or(trial.RemedyAt, trial.RecoveredAt, &end), Event{})
	}
	if trial.RemedyAt != nil {
		view.Remedy = view.Axis.percent(*trial.RemedyAt)
	}
	// The control is shown only where it is all there is; "" holds the webhook.
	nodes := slices.DeleteFunc(slices.Clone(trial.Nodes), func(n Node) bool { return n.Control && trial.Fault != nil && len(trial.Nodes) > 1 })
	view.Omitted = max(0, len(nodes)-maxTracks)
	for _, node := range append(nodes[:len(nodes)-view.Omitted], Node{}) {
		view.addTrack(node, slices.DeleteFunc(slices.Clone(events), func(e Event) bool { return e.Instance != node.Instance }), end)
	}
	return view
}

func (t *timeline) addTrack(node Node, events []Event, end float64) {
	if gone := slices.IndexFunc(events, func(e Event) bool { return e.Lane == LaneInstance && e.State == Gone }); gone >= 0 {
		end = events[gone].At
	}
	drawn := track{Name: cmp.Or(node.Name, node.Instance)}
	for _, lane := range []Lane{LaneInstance, LaneContainerd, LaneKubelet, LaneCSRs, LaneWebhook, LaneProbe} {
		changes := slices.DeleteFunc(slices.Clone(events), func(e Event) bool { return e.Lane != lane || e.State == "" || e.At > end })
		view := laneView{Lane: lane}
		for i, change := range changes {
			until := end
			if i+1 < len(changes) {
				until = changes[i+1].At
			}
			if change.State != Gone {
				view.Spans = append(view.Spans, *t.span(change.At, until, change))
			}
		}
		if len(changes) > 0 || node.Instance != "" && lane != LaneWebhook {
			drawn.Lanes = append(drawn.Lanes, view)
		}
	}
	if drawn.Lanes != nil {
		t.Tracks = append(t.Tracks, drawn)
	}
	for _, event := range events {
		if event.State == "" && len(t.Lines) < maxLines {
			t.Lines = append(t.Lines, event)
		}
	}
}

func (t *timeline) span(from, to float64, event Event) *span {
	left := t.Axis.percent(from)
	return &span{left, t.Axis.percent(to - from), event.State, fmt.Sprintf("%s: %s", Duration(from), event.Text)}
}
