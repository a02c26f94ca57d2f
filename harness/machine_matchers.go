package harness

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/eksdrill/eksdrill/harness/internal/diagnose"
	"github.com/eksdrill/eksdrill/harness/internal/eks"
	"github.com/eksdrill/eksdrill/harness/internal/evidence"
	"github.com/eksdrill/eksdrill/harness/internal/lab"
	"github.com/eksdrill/eksdrill/harness/internal/trial"
	"github.com/eksdrill/eksdrill/reports"
)

// HaveLogged matches once a program has logged a line with text. The program is
// one on the node, by its name in the journal, such as kubelet, containerd,
// cloud-init or nodeadm; or, in a lab, one of the control plane's.
func HaveLogged(program, text string) Matcher {
	wanted := fmt.Sprintf("%s to log %q", program, text)
	if slices.Contains([]string{"aws-iam-authenticator", "aws-cloud-controller-manager", lab.Webhook}, program) {
		return newMatcher(wanted, func(s *State) (trial.Observation, error) {
			if s.trial.Lab == nil {
				return trial.Observation{}, errNeedsLab("HaveLogged(" + program + ")")
			}
			line, err := s.trial.Lab.Find(s.ctx, program, text)
			if line == "" {
				return trial.Saw(false, "no such line"), err
			}
			return trial.Observation{Holds: true, Seen: evidence.Quote{Text: line, Origin: reports.FromUpstream}}, nil
		})
	}
	return machineMatcher(wanted, func(e evidence.Node) trial.Observation {
		switch line := e.Journal.Find(program, text).Last(); line.Origin {
		case "":
			return trial.Saw(false, "no such line")
		case reports.FromScript: // the rest of the line may be the user's
			return trial.Saw(true, "a script printed %q", text)
		default:
			return trial.Observation{Holds: true, Seen: line.Quote}
		}
	})
}

// CrashLoopWith matches once kubelet has logged one of the texts and systemd has
// restarted it three times. Give a text for each release that words it differently.
func CrashLoopWith(texts ...string) Matcher {
	const restarts = 3
	m := machineMatcher(fmt.Sprintf("kubelet to crash-loop with %q", texts), func(e evidence.Node) trial.Observation {
		failures := diagnose.CrashLoop(e, "kubelet")
		if len(failures) > restarts {
			// The error must be that of the latest failure, and not of an earlier loop.
			latest := e.Journal.Since(failures[len(failures)-2].At)
			for _, text := range texts {
				if lines := latest.Find("kubelet", text); len(lines) > 0 {
					return trial.Observation{Holds: true, Seen: lines.Last().Quote}
				}
			}
		}
		return trial.Saw(false, "kubelet is %s after %d failures in a row", cmp.Or(e.Unit("kubelet").State, "unknown"), len(failures))
	})
	m.Lasting = true
	return m
}

// HaveUnit matches a node on which a unit of the join is in a state, as
// `systemctl is-active` prints it.
func HaveUnit(unit, state string) Matcher {
	return machineMatcher(unit+".service to be "+state, func(e evidence.Node) trial.Observation {
		actual := e.Unit(unit).State
		return trial.Saw(actual == state, "%s.service is %s", unit, cmp.Or(actual, "unknown"))
	})
}

// HaveStarted matches a node on which systemd has started a unit at least so many times.
func HaveStarted(unit string, times int) Matcher {
	return machineMatcher(fmt.Sprintf("%s to have been started %d times", unit, times), func(e evidence.Node) trial.Observation {
		starts := len(e.Journal.Changes(unit, evidence.Started))
		return trial.Saw(starts >= times, "systemd has started %s %d times", unit, starts)
	})
}

// RestartedDuringCSR matches if systemd stopped a unit after the node's
// first CSR was made and before it was issued, and has started it again.
func (*Node) RestartedDuringCSR(unit string) Matcher {
	return machineMatcher(unit+" to restart while the first CSR is unissued", func(e evidence.Node) trial.Observation {
		if e.Kubernetes == nil || len(e.Kubernetes.CSRs) == 0 {
			return trial.Saw(false, "there is no CSR")
		}
		first := e.Kubernetes.CSRs[0]
		stops := e.Journal.Changes(unit, evidence.Stopped).Where(func(stop evidence.Entry) bool { return first.UnissuedAt(stop.At) })
		if len(stops) == 0 || len(e.Journal.Since(stops[0].At).Changes(unit, evidence.Started)) == 0 {
			return trial.Saw(false, "it was not restarted then")
		}
		return trial.Saw(true, "%s restarted %s after %s was made, and before that was issued",
			unit, stops[0].At.Sub(first.Created).Round(100*time.Millisecond), first.Name)
	})
}

// HaveCAOfSize matches a node whose ca.crt has so many bytes.
func HaveCAOfSize(bytes int) Matcher {
	return caMatcher(fmt.Sprintf("a ca.crt of %d bytes", bytes), bytes)
}

// HaveNoCA matches a node that has no ca.crt.
func HaveNoCA() Matcher { return caMatcher("no ca.crt", -1) }

func caMatcher(wanted string, bytes int) Matcher {
	return machineMatcher(wanted, func(e evidence.Node) trial.Observation {
		switch {
		case !e.Machine.Answers():
			return trial.Saw(false, "the node does not answer")
		case e.Machine.CABytes < 0:
			return trial.Saw(bytes < 0, "there is no ca.crt")
		}
		return trial.Saw(e.Machine.CABytes == bytes, "ca.crt has %d bytes", e.Machine.CABytes)
	})
}

// SucceedAt matches a node on which a shell command exits with 0.
func SucceedAt(command string) Matcher {
	return newMatcher("`"+command+"` to succeed", func(s *State) (trial.Observation, error) {
		output, err := s.trial.Cluster.API.Run(s.ctx, s.look.Subject, command)
		if errors.Is(err, eks.ErrNoAgent) {
			return trial.Saw(false, "the node does not answer"), nil
		}
		printed := s.trial.Filter.Quote(evidence.Quote{Text: strings.TrimSpace(output.Stdout), Origin: reports.FromScript})
		return trial.Saw(output.ExitCode == 0, "`%s` exits with %d: %.100s", command, output.ExitCode, printed.Text), err
	})
}
