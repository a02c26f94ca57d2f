package harness

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/onsi/gomega/types"
	corev1 "k8s.io/api/core/v1"

	"github.com/eksdrill/eksdrill/harness/internal/drive"
	"github.com/eksdrill/eksdrill/harness/internal/eks"
	"github.com/eksdrill/eksdrill/harness/internal/lab"
)

// A Matcher is any Gomega matcher of a *[State]. Those here also tell what they
// saw, which goes into the record.
type Matcher = types.GomegaMatcher

// testimony is what a matcher found.
type testimony struct {
	holds bool
	seen  string
	// quoted is set if seen is a real program's own words.
	quoted bool
}

type witness interface{ testify(*State) testimony }

type matcher struct {
	wanted string
	look   func(*State) testimony
}

func (m matcher) testify(s *State) testimony { return m.look(s) }

func (m matcher) String() string { return m.wanted }

func (m matcher) Match(actual any) (bool, error) {
	state, ok := actual.(*State)
	if !ok {
		return false, fmt.Errorf("expected a *harness.State, got %T", actual)
	}
	return m.look(state).holds, nil
}

func (m matcher) FailureMessage(actual any) string {
	return fmt.Sprintf("expected %s, but saw: %s", m.wanted, m.look(actual.(*State)).seen)
}

func (m matcher) NegatedFailureMessage(any) string { return "did not expect " + m.wanted }

func saw(holds bool, format string, args ...any) testimony {
	return testimony{holds: holds, seen: fmt.Sprintf(format, args...)}
}

func nodeText(node *corev1.Node) string {
	if node == nil {
		return "there is no Node"
	}
	return fmt.Sprintf("Node %s has Ready=%t", node.Name, drive.IsReady(node))
}

// BeReady matches a Node that is Ready.
func BeReady() Matcher {
	return matcher{"a Ready Node", func(s *State) testimony { return saw(drive.IsReady(s.Node), "%s", nodeText(s.Node)) }}
}

// HaveNoNode matches an instance that has not registered, or whose Node was deleted.
func HaveNoNode() Matcher {
	return matcher{"no Node", func(s *State) testimony { return saw(s.Node == nil, "%s", nodeText(s.Node)) }}
}

// HaveName matches a Node whose name starts with prefix.
func HaveName(prefix string) Matcher {
	return matcher{"a Node named " + prefix + "…", func(s *State) testimony {
		return saw(s.Node != nil && strings.HasPrefix(s.Node.Name, prefix), "%s", nodeText(s.Node))
	}}
}

// HavePublicAddress matches a Node that lists an ExternalIP.
func HavePublicAddress() Matcher {
	return matcher{"a public address", func(s *State) testimony {
		addresses := cmp.Or(s.Node, &corev1.Node{}).Status.Addresses
		return saw(slices.ContainsFunc(addresses, func(a corev1.NodeAddress) bool { return a.Type == corev1.NodeExternalIP }), "the Node's addresses are %v", addresses)
	}}
}

// PassProbe matches a target whose probe passes.
func PassProbe() Matcher {
	return matcher{"the probe to pass", func(s *State) testimony { return saw(s.Probe == nil, "%s", s.probeText()) }}
}

// FailProbe matches a target whose probe fails in any way.
func FailProbe() Matcher {
	return matcher{"the probe to fail", func(s *State) testimony { return saw(s.Probe != nil, "%s", s.probeText()) }}
}

// FailProbeWith matches a node on which both logs and exec fail with text.
func FailProbeWith(text string) Matcher {
	return matcher{fmt.Sprintf("logs and exec to fail with %q", text), func(s *State) testimony {
		if s.Probe != nil && s.exec != nil && strings.Contains(s.Probe.Error(), text) && strings.Contains(s.exec.Error(), text) {
			return testimony{true, s.Probe.Error(), true}
		}
		return saw(false, "%s", s.probeText())
	}}
}

// A CSRState is a CSR's condition, as kubectl prints it.
type CSRState string

// The states of a CSR.
const (
	CSRPending  CSRState = drive.Pending
	CSRApproved CSRState = drive.Approved // and not issued
	CSRIssued   CSRState = drive.Issued
)

// Itself stands for the node's own user name in [HaveCSRFrom].
const Itself = "the node itself"

func newestCSR(wanted string, holds func(drive.CSR) bool) Matcher {
	return matcher{wanted, func(s *State) testimony {
		if len(s.csrs) == 0 {
			return saw(false, "there is no CSR")
		}
		newest := s.csrs[len(s.csrs)-1]
		return saw(holds(newest), "%s", newest)
	}}
}

// HaveCSR matches a target whose newest CSR is in a state.
func HaveCSR(state CSRState) Matcher {
	return newestCSR("a CSR that is "+string(state), func(csr drive.CSR) bool { return csr.State == string(state) })
}

// HaveCSRFrom matches a target whose newest CSR was requested by a user, or by [Itself].
func HaveCSRFrom(user string) Matcher {
	return newestCSR("a CSR from "+user, func(csr drive.CSR) bool {
		return csr.Requester == user || user == Itself && csr.Requester == csr.Subject
	})
}

// HaveCSRs matches a target that has made at least count CSRs.
func HaveCSRs(count int) Matcher {
	return matcher{fmt.Sprintf("%d CSRs or more", count), func(s *State) testimony { return saw(len(s.csrs) >= count, "%d CSRs", len(s.csrs)) }}
}

// HaveCSRPendingFor matches a target whose newest CSR has been Pending for so long.
func HaveCSRPendingFor(d time.Duration) Matcher {
	return matcher{"a CSR that has been Pending for " + d.String(), func(s *State) testimony {
		pending := HaveCSR(CSRPending).(witness).testify(s)
		if !pending.holds {
			return pending
		}
		age := s.at - s.drill.cluster.CreatedAt(s.csrs[len(s.csrs)-1])
		return saw(age >= d, "%s, after %s", pending.seen, age.Round(time.Second))
	}}
}

// HaveLogged matches once a program has logged a line with text. The program is
// kubelet, containerd, cloud-init or nodeadm on the node, where only errors are
// kept of the first two; or, in a lab, one of the control plane's.
func HaveLogged(program, text string) Matcher {
	return matcher{fmt.Sprintf("%s to log %q", program, text), func(s *State) testimony {
		if !slices.Contains([]string{"aws-iam-authenticator", "aws-cloud-controller-manager", lab.Webhook}, program) {
			if lines := s.host().Find(program, text); len(lines) > 0 {
				return testimony{true, lines[len(lines)-1].Text, true}
			}
			return saw(false, "no such line")
		}
		s.drill.needLab(s.ctx, "HaveLogged("+program+")")
		line, err := s.drill.cluster.Lab.Find(s.ctx, program, text)
		s.drill.must(err)
		return testimony{line != "", cmp.Or(line, "no such line"), true}
	}}
}

type crashMatcher struct{ matcher }

// CrashLoopWith matches once kubelet has logged one of the texts and systemd has
// restarted it three times. Give a text for each release that words it differently.
func CrashLoopWith(texts ...string) Matcher {
	return crashMatcher{matcher{fmt.Sprintf("kubelet to crash-loop with %q", texts), func(s *State) testimony {
		host := s.host()
		kubelet, starts := host.Units["kubelet"], host.Starts("kubelet")
		for _, text := range texts {
			// The same loop still: the error is no older than the last start but one.
			if lines := host.Find("kubelet", text); kubelet.Restarts >= crashLoop && len(lines) > 0 && len(starts) > 1 && lines[len(lines)-1].At.After(starts[len(starts)-2].At) {
				return testimony{true, lines[len(lines)-1].Text, true}
			}
		}
		return saw(false, "kubelet is %s after %d restarts", kubelet.State, kubelet.Restarts)
	}}}
}

// HaveUnit matches a node on which a unit of the join is in a state, as
// `systemctl is-active` prints it.
func HaveUnit(unit, state string) Matcher {
	return matcher{unit + ".service to be " + state, func(s *State) testimony {
		actual := s.host().Units[unit].State
		return saw(actual == state, "%s.service is %s", unit, cmp.Or(actual, "unknown"))
	}}
}

// HaveStarted matches a node on which systemd has started a unit at least so many times.
func HaveStarted(unit string, times int) Matcher {
	return matcher{fmt.Sprintf("%s to have been started %d times", unit, times), func(s *State) testimony {
		starts := len(s.host().Starts(unit))
		return saw(starts >= times, "systemd has started %s %d times", unit, starts)
	}}
}

// HaveCAOfSize matches a node whose ca.crt has so many bytes.
func HaveCAOfSize(bytes int) Matcher {
	return matcher{fmt.Sprintf("a ca.crt of %d bytes", bytes), func(s *State) testimony { return caTestimony(s.host(), bytes) }}
}

// HaveNoCA matches a node that has no ca.crt.
func HaveNoCA() Matcher {
	return matcher{"no ca.crt", func(s *State) testimony { return caTestimony(s.host(), -1) }}
}

func caTestimony(host drive.Host, wanted int) testimony {
	switch {
	case host.Units == nil:
		return saw(false, "the node does not answer")
	case host.CABytes < 0:
		return saw(wanted < 0, "there is no ca.crt")
	}
	return saw(host.CABytes == wanted, "ca.crt has %d bytes", host.CABytes)
}

// SucceedAt matches a node on which a shell command exits with 0.
func SucceedAt(command string) Matcher {
	return matcher{"`" + command + "` to succeed", func(s *State) testimony {
		output, err := s.drill.cluster.Run(s.ctx, s.node.ID, command)
		if errors.Is(err, eks.ErrNoAgent) {
			return saw(false, "the node does not answer")
		}
		s.drill.must(err)
		return saw(output.ExitCode == 0, "`%s` exits with %d: %.100s", command, output.ExitCode, strings.TrimSpace(output.Stdout))
	}}
}
