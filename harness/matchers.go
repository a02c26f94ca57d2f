package harness

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/eksdrill/eksdrill/harness/internal/cluster"
	"github.com/eksdrill/eksdrill/harness/internal/evidence"
	"github.com/eksdrill/eksdrill/harness/internal/trial"
)

func nodeMatcher(wanted string, holds func(*corev1.Node) bool) Matcher {
	return lookMatcher(wanted, func(s *State) trial.Observation {
		if s.Node == nil {
			return trial.Saw(holds(nil), "there is no Node")
		}
		return trial.Saw(holds(s.Node), "Node %s has Ready=%t", s.Node.Name, cluster.IsReady(s.Node))
	})
}

// BeReady matches a Node that is Ready.
func BeReady() Matcher { return nodeMatcher("a Ready Node", cluster.IsReady) }

// HaveNoNode matches an instance that has not registered, or whose Node was deleted.
func HaveNoNode() Matcher {
	return nodeMatcher("no Node", func(node *corev1.Node) bool { return node == nil })
}

// HaveName matches a Node whose name starts with prefix.
func HaveName(prefix string) Matcher {
	return nodeMatcher("a Node named "+prefix+"…", func(node *corev1.Node) bool { return node != nil && strings.HasPrefix(node.Name, prefix) })
}

// HavePublicAddress matches a Node that lists an ExternalIP.
func HavePublicAddress() Matcher {
	return lookMatcher("a public address", func(s *State) trial.Observation {
		addresses := cmp.Or(s.Node, &corev1.Node{}).Status.Addresses
		public := slices.ContainsFunc(addresses, func(a corev1.NodeAddress) bool { return a.Type == corev1.NodeExternalIP })
		return trial.Saw(public, "the Node's addresses are %v", addresses)
	})
}

// PassProbe matches a target whose probe passes.
func PassProbe() Matcher {
	return lookMatcher("the probe to pass", func(s *State) trial.Observation {
		return trial.Observation{Holds: s.Probe == nil, Seen: s.look.ProbeText()}
	})
}

// FailProbe matches a target whose probe fails in any way.
func FailProbe() Matcher {
	return lookMatcher("the probe to fail", func(s *State) trial.Observation {
		return trial.Observation{Holds: s.Probe != nil, Seen: s.look.ProbeText()}
	})
}

// FailProbeWith matches a node on which both logs and exec fail with text.
func FailProbeWith(text string) Matcher {
	return lookMatcher(fmt.Sprintf("logs and exec to fail with %q", text), func(s *State) trial.Observation {
		logs, exec := s.look.Probe, s.look.Exec
		if logs != nil && exec != nil && strings.Contains(logs.Text, text) && strings.Contains(exec.Text, text) {
			return trial.Observation{Holds: true, Seen: logs.Quote}
		}
		return trial.Observation{Seen: s.look.ProbeText()}
	})
}

// A CSRState is a CSR's condition, as kubectl prints it.
type CSRState string

// The states of a CSR.
const (
	CSRPending  = CSRState(evidence.Pending)
	CSRApproved = CSRState(evidence.Approved) // and not issued
	CSRIssued   = CSRState(evidence.Issued)
)

// Itself stands for the node's own user name in [HaveCSRFrom].
const Itself = "the node itself"

func newestCSR(wanted string, holds func(evidence.CSR) bool) Matcher {
	return lookMatcher(wanted, func(s *State) trial.Observation {
		csrs := s.look.CSRs
		if len(csrs) == 0 {
			return trial.Saw(false, "there is no CSR")
		}
		return trial.Saw(holds(csrs[len(csrs)-1]), "%s", csrs[len(csrs)-1])
	})
}

// HaveCSR matches a target whose newest CSR is in a state.
func HaveCSR(state CSRState) Matcher {
	return newestCSR("a CSR that is "+string(state), func(csr evidence.CSR) bool { return CSRState(csr.State) == state })
}

// HaveCSRFrom matches a target whose newest CSR was requested by a user, or by [Itself].
func HaveCSRFrom(user string) Matcher {
	return newestCSR("a CSR from "+user, func(csr evidence.CSR) bool {
		return csr.Requester == user || user == Itself && csr.Requester == csr.Subject
	})
}

// HaveCSRs matches a target that has made at least count CSRs.
func HaveCSRs(count int) Matcher {
	return lookMatcher(fmt.Sprintf("%d CSRs or more", count), func(s *State) trial.Observation {
		return trial.Saw(len(s.look.CSRs) >= count, "%d CSRs", len(s.look.CSRs))
	})
}

// HaveCSRPendingFor matches a target whose newest CSR has been Pending for so long.
func HaveCSRPendingFor(d time.Duration) Matcher {
	return pendingFor("a CSR", d, func(csrs []evidence.CSR) evidence.CSR { return csrs[len(csrs)-1] })
}

// HaveFirstCSRPendingFor matches a target whose first CSR has been Pending for so
// long, even if it has made another since.
func HaveFirstCSRPendingFor(d time.Duration) Matcher {
	return pendingFor("a first CSR", d, func(csrs []evidence.CSR) evidence.CSR { return csrs[0] })
}

func pendingFor(which string, d time.Duration, pick func([]evidence.CSR) evidence.CSR) Matcher {
	return lookMatcher(which+" that has been Pending for "+d.String(), func(s *State) trial.Observation {
		if len(s.look.CSRs) == 0 {
			return trial.Saw(false, "there is no CSR")
		}
		csr := pick(s.look.CSRs)
		age := s.look.At - s.trial.Clock.Elapsed(csr.Created)
		return trial.Saw(csr.State == evidence.Pending && age >= d, "%s, after %s", csr, age.Round(time.Second))
	})
}
