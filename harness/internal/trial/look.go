package trial

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksdrill/eksdrill/harness/internal/evidence"
	"github.com/eksdrill/eksdrill/harness/internal/probe"
	"github.com/eksdrill/eksdrill/reports"
)

// A Target is something that can be probed: a node, several nodes, or the webhook.
type Target interface {
	Look(ctx context.Context) (*Look, error)
}

// A Machine gives evidence of a node.
type Machine interface {
	// Glance is cheap, and may be a few seconds old.
	Glance(ctx context.Context) (evidence.Node, error)
	// Collect is all that there is, as of now.
	Collect(ctx context.Context) (evidence.Node, error)
}

// A Look is one sight of a target.
type Look struct {
	// Subject is the instance's id, or the webhook's name.
	Subject string
	At      time.Duration
	// Probe is how the probe failed, and Exec how its exec did; nil is a pass.
	Probe, Exec *probe.Failure
	// Workload is set if the node works, and what fails is a pod that it should run.
	Workload bool
	Object   *corev1.Node
	CSRs     []evidence.CSR
	// Machine is nil for the webhook.
	Machine Machine

	answers map[*Condition]Observation
}

// A Condition is something that may hold of a target.
type Condition struct {
	// Lasting marks one that has shown by itself that it lasts, such as a crash loop.
	Lasting bool
	// Wanted says what would make it hold.
	Wanted string
	See    func(ctx context.Context, look *Look) (Observation, error)
}

// An Observation is what a Condition found.
type Observation struct {
	Holds bool
	Seen  evidence.Quote
}

// Saw makes an Observation in the harness's words.
func Saw(holds bool, format string, args ...any) Observation {
	return Observation{holds, evidence.Told(format, args...)}
}

// Ask evaluates a condition once for each Look, so that an answer never changes afterwards.
func (l *Look) Ask(ctx context.Context, condition *Condition) (Observation, error) {
	if answer, asked := l.answers[condition]; asked {
		return answer, nil
	}
	answer, err := condition.See(ctx, l)
	if l.answers == nil {
		l.answers = map[*Condition]Observation{}
	}
	l.answers[condition] = answer
	return answer, err
}

// Evidence is that of the look's node, or none for the webhook.
func (l *Look) Evidence(ctx context.Context) (evidence.Node, error) {
	if l.Machine == nil {
		return evidence.Node{}, nil
	}
	return l.Machine.Glance(ctx)
}

// ProbeText tells how the probe fared.
func (l *Look) ProbeText() evidence.Quote {
	if l.Probe == nil {
		return evidence.Told("the probe passes")
	}
	return evidence.Quote{Text: "the probe fails: " + l.Probe.Text, Origin: l.Probe.Origin}
}

func (l *Look) matches(ctx context.Context, conditions []*Condition) (bool, error) {
	for _, condition := range conditions {
		if answer, err := l.Ask(ctx, condition); err != nil || !answer.Holds {
			return false, err
		}
	}
	return true, nil
}

// mismatch tells what was expected and what was seen, for each condition that does not hold.
func (f *Flow) mismatch(ctx context.Context, look *Look, conditions []*Condition) string {
	var failures []string
	for _, condition := range conditions {
		answer, err := look.Ask(ctx, condition)
		switch seen := f.Filter.Quote(answer.Seen).Text; {
		case err != nil:
			failures = append(failures, err.Error())
		case answer.Holds:
		case condition.Wanted == "":
			failures = append(failures, seen)
		default:
			failures = append(failures, fmt.Sprintf("expected %s, but saw: %s", condition.Wanted, seen))
		}
	}
	return strings.Join(failures, "; ")
}

// quote returns the first line of a program's that the conditions saw. Without
// one, it tells all that they saw. They must have been asked.
func (f *Flow) quote(look *Look, conditions []*Condition) evidence.Quote {
	var told []string
	for _, condition := range conditions {
		seen := f.Filter.Quote(look.answers[condition].Seen)
		if seen.Origin != reports.FromHarness {
			return seen
		}
		told = append(told, seen.Text)
	}
	return evidence.Told("%s", strings.Join(told, "; "))
}
