package harness

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksdrill/eksdrill/harness/internal/drive"
)

// A Target is something that can be probed: a [Node], [Nodes], a [Group] or a [Webhook].
type Target interface {
	observe(ctx context.Context) *State
}

// A State is one look at a target. Matchers are given a *State.
type State struct {
	// Node is the Kubernetes Node, or nil.
	Node *corev1.Node
	// Probe is how the probe failed, or nil if it passed.
	Probe error

	exec error
	// workload is set if the node works, and what fails is a pod that it should run.
	workload bool
	csrs     []drive.CSR
	node     *drive.Node
	drill    *Drill
	ctx      context.Context //nolint:containedctx // a Gomega matcher is given none
	at       time.Duration
}

// host is looked at only if a matcher asks.
func (s *State) host() drive.Host {
	if s.node == nil {
		return drive.Host{}
	}
	host, err := s.node.Host(s.ctx)
	s.drill.must(err)
	return host
}

// crashing ends a wait that would otherwise run at 1x, behind systemd's RestartSec.
func (s *State) crashing() bool {
	if s.node == nil || s.Node != nil {
		return false
	}
	hopeless, err := s.node.Hopeless(s.ctx, 2*crashLoop, waitTimeout)
	s.drill.must(err)
	return hopeless
}

func (s *State) holds(m Matcher) bool {
	matched, err := m.Match(s)
	s.drill.must(err)
	return matched
}

func (s *State) matches(matchers []Matcher) bool {
	for _, m := range matchers {
		if !s.holds(m) {
			return false
		}
	}
	return true
}

// mismatch tells what was expected and what was seen, for each matcher that fails.
func (s *State) mismatch(matchers []Matcher) string {
	var failures []string
	for _, m := range matchers {
		if !s.holds(m) {
			failures = append(failures, m.FailureMessage(s))
		}
	}
	return strings.Join(failures, "; ")
}

// describe tells what the matchers see.
func (s *State) describe(matchers []Matcher) string {
	var seen []string
	for _, m := range matchers {
		text := "the spec's own matcher holds"
		if own, ok := m.(witness); ok {
			text = own.testify(s).seen
		}
		seen = append(seen, text)
	}
	return strings.Join(seen, "; ")
}

// quote returns the first thing that the matchers saw a real program print.
func (s *State) quote(matchers []Matcher) string {
	for _, m := range matchers {
		if own, ok := m.(witness); ok && own.testify(s).quoted {
			return own.testify(s).seen
		}
	}
	return s.describe(matchers)
}

func (s *State) probeText() string {
	if s.Probe == nil {
		return "the probe passes"
	}
	return fmt.Sprint("the probe fails: ", s.Probe)
}

// GomegaString keeps Gomega's own matchers from printing the whole Node.
func (s *State) GomegaString() string { return s.probeText() }
