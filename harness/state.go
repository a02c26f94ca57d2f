package harness

import (
	"context"
	"fmt"

	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksdrill/eksdrill/harness/internal/evidence"
	"github.com/eksdrill/eksdrill/harness/internal/trial"
)

// A Target is something that can be probed: a [Node], [Nodes], a [Group] or a [Webhook].
type Target interface {
	target() trial.Target
}

// A State is one look at a target. Matchers are given a *State, and each of the
// harness's own gives the same answer about it every time.
type State struct {
	// Node is the Kubernetes Node, or nil.
	Node *corev1.Node
	// Probe is how the probe failed, or nil if it passed.
	Probe error

	look *trial.Look
	// A Gomega matcher is given neither of these.
	ctx   context.Context //nolint:containedctx // see above
	trial *trial.Trial
}

// GomegaString keeps Gomega's own matchers from printing the whole Node.
func (s *State) GomegaString() string { return s.trial.Filter.Quote(s.look.ProbeText()).Text }

// A Matcher is any Gomega matcher of a *[State]. Those here also tell what they
// saw, which goes into the record.
type Matcher = types.GomegaMatcher

// A matcher is a trial's condition, as Gomega takes it.
type matcher struct{ *trial.Condition }

// trialKey finds, in a context, the trial that a matcher is asked in.
type trialKey struct{}

func newMatcher(wanted string, see func(*State) (trial.Observation, error)) matcher {
	return matcher{&trial.Condition{Wanted: wanted, See: func(ctx context.Context, look *trial.Look) (trial.Observation, error) {
		state := &State{Node: look.Object, look: look, ctx: ctx, trial: ctx.Value(trialKey{}).(*trial.Trial)}
		if look.Probe != nil {
			state.Probe = look.Probe
		}
		return see(state)
	}}}
}

// lookMatcher is for what a look shows by itself.
func lookMatcher(wanted string, see func(*State) trial.Observation) matcher {
	return newMatcher(wanted, func(s *State) (trial.Observation, error) { return see(s), nil })
}

// machineMatcher is for what a person would see after logging in to the node.
func machineMatcher(wanted string, see func(evidence.Node) trial.Observation) matcher {
	return newMatcher(wanted, func(s *State) (trial.Observation, error) {
		e, err := s.look.Evidence(s.ctx)
		return see(e), err
	})
}

func (m matcher) String() string { return m.Wanted }

func (m matcher) Match(actual any) (bool, error) {
	state, ok := actual.(*State)
	if !ok {
		return false, fmt.Errorf("expected a *harness.State, got %T", actual)
	}
	answer, err := state.look.Ask(state.ctx, m.Condition)
	return answer.Holds, err
}

func (m matcher) FailureMessage(actual any) string {
	state := actual.(*State)
	answer, _ := state.look.Ask(state.ctx, m.Condition) // Match has reported any error
	return fmt.Sprintf("expected %s, but saw: %s", m.Wanted, state.trial.Filter.Quote(answer.Seen).Text)
}

func (m matcher) NegatedFailureMessage(any) string { return "did not expect " + m.Wanted }

func conditions(matchers []Matcher) (all []*trial.Condition) {
	for _, m := range matchers {
		own, isOwn := m.(matcher)
		if !isOwn {
			own = newMatcher("", func(s *State) (trial.Observation, error) {
				holds, err := m.Match(s)
				if holds || err != nil {
					return trial.Saw(holds, "the spec's own matcher holds"), err
				}
				return trial.Saw(false, "%s", m.FailureMessage(s)), nil
			})
		}
		all = append(all, own.Condition)
	}
	return all
}
