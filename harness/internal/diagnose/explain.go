package diagnose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/eksdrill/eksdrill/harness/internal/awsauth"
	"github.com/eksdrill/eksdrill/harness/internal/evidence"
	"github.com/eksdrill/eksdrill/reports"
)

// explain finds the cause of a stop at a stage.
func explain(e evidence.Node, stage reports.Stage) Diagnosis {
	switch stage {
	case reports.StageLaunch:
		return explainLaunch(e)
	case reports.StageUserData:
		return explainUserData(e)
	case reports.StageRuntime:
		return explainDaemon(e, daemon{"containerd", stage})
	case reports.StageKubelet:
		return explainDaemon(e, daemon{"kubelet", stage})
	case reports.StageAuthenticate:
		return explainAuthentication(e)
	case reports.StageRegister:
		return matchOrUnknown(stage, recentKubelet(e))
	case reports.StageReady:
		return explainReadiness(e.Kubernetes)
	case reports.StageCertificate:
		return explainCertificate(e)
	case reports.StagePod:
		return explainPod(e)
	}
	return found(Broken, "logs-failed", e.Probe.Failure)
}

func matchOrUnknown(stage reports.Stage, lines evidence.Journal) Diagnosis {
	if d, matched := match(stage, lines); matched {
		return d
	}
	return found(Broken, "unknown", lastError(lines))
}

var errorLine = regexp.MustCompile(`^[EF]\d{4} |level=(error|fatal)|(?i)^(error|panic)`)

// lastError is the best line to show when no cause is known.
func lastError(lines evidence.Journal) evidence.Quote {
	errors := lines.Where(func(line evidence.Entry) bool { return errorLine.MatchString(line.Text) })
	if len(errors) == 0 {
		return evidence.Told("no error was logged")
	}
	return errors.Last().Line()
}

func explainLaunch(e evidence.Node) Diagnosis {
	switch {
	case e.EC2.PoweredOff():
		return poweredOff(e)
	case e.EC2.Ended():
		return found(Inconclusive, "instance-ended", evidence.Told("EC2 shows the instance as %s: %s", e.EC2.State, e.EC2.Reason))
	}
	return found(Broken, "no-agent", evidence.Told("SSM does not accept commands for %s", e.Instance))
}

// explainDaemon reads the daemon's last two runs, as the newest may not have got to its error yet.
func explainDaemon(e evidence.Node, d daemon) Diagnosis {
	if wasStopped(e, d.unit) {
		stop := e.Journal.Changes(d.unit, evidence.Stopped).Last()
		line := evidence.Told("%s.service is inactive", d.unit)
		if stop.Text != "" {
			line = stop.Line()
		}
		return found(Broken, d.unit+"-stopped", line)
	}
	failures := e.Journal.Changes(d.unit, evidence.Failed)
	var from time.Time
	if len(failures) > 1 {
		from = failures[len(failures)-2].At
	}
	// A daemon that ran well for long has logged errors that did not end it.
	if last := failures.Last().At; last.Sub(from) > crashGap {
		from = last.Add(-crashGap)
	}
	lines := e.Journal.Since(from).Where(func(line evidence.Entry) bool { return line.Source == d.unit || line.Unit == d.unit })
	return matchOrUnknown(d.stage, lines)
}

func explainAuthentication(e evidence.Node) Diagnosis {
	denials := e.Authenticator.Where(func(line evidence.Entry) bool { return strings.Contains(line.Text, "access denied") })
	d := matchOrUnknown(reports.StageAuthenticate, recentKubelet(e))
	if d.Cause.ID != "unauthorized" {
		return d
	}
	// Only the authenticator knows why it said 401, and only its last word is the present one.
	if why, matched := match(reports.StageAuthenticate, denials[max(0, len(denials)-1):]); matched && why.Cause.ID != d.Cause.ID {
		if why.Cause.ID != "unmapped" {
			return why
		}
		return whyUnmapped(e, d.Evidence)
	}
	return d
}

// whyUnmapped looks in aws-auth for the reason that the authenticator does not give.
func whyUnmapped(e evidence.Node, line evidence.Quote) Diagnosis {
	auth := e.AWSAuth
	if auth == nil {
		return found(Broken, "unmapped", line)
	}
	if auth.Key != "" && auth.Key != "mapRoles" {
		return found(Broken, "miscased-key", line)
	}
	if logged, has := parseError(e); auth.Unparsed && has {
		return found(Broken, "aws-auth-unparsed", logged)
	}
	for _, entry := range auth.Entries {
		switch {
		case strings.Contains(entry.RoleARN, ":instance-profile/"):
			return found(Broken, "instance-profile", line)
		case strings.Count(entry.RoleARN, "/") > 1:
			return found(Broken, "role-path", line)
		}
	}
	return found(Broken, "unmapped", line)
}

func parseError(e evidence.Node) (evidence.Quote, bool) {
	lines := e.Authenticator.Find(evidence.Authenticator, "Errors parsing configmap")
	return lines.Last().Line(), len(lines) > 0
}

// entriesForRole returns the entries of aws-auth that the authenticator matches with the node's role.
func entriesForRole(auth *evidence.AWSAuth) []awsauth.Entry {
	if auth == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(auth.Entries), func(entry awsauth.Entry) bool {
		return !strings.EqualFold(entry.RoleARN, awsauth.WithoutPath(auth.Role))
	})
}

func explainReadiness(k *evidence.Kubernetes) Diagnosis {
	line := evidence.Quote{Text: fmt.Sprintf("Ready=%s: %s", k.Ready, k.ReadyMessage), Origin: reports.FromUpstream}
	switch {
	case k.Ready == "Unknown":
		return found(Broken, "kubelet-silent", line)
	case strings.Contains(k.ReadyMessage, "NetworkPluginNotReady"):
		return found(Broken, "no-cni", line)
	}
	return found(Broken, "unknown", line)
}

func explainCertificate(e evidence.Node) Diagnosis {
	id, told := "no-csr", "the node has made no CSR"
	if csrs := e.Kubernetes.CSRs; len(csrs) > 0 {
		newest := csrs[len(csrs)-1]
		id, told = causeOfCSR(newest), newest.String()
	}
	line := evidence.Told("%s", told)
	if e.Probe != nil && e.Probe.Failure.Origin == reports.FromUpstream {
		line = evidence.Quote{Text: e.Probe.Failure.Text + " (" + told + ")", Origin: reports.FromUpstream}
	}
	return found(Broken, id, line)
}

func causeOfCSR(csr evidence.CSR) string {
	switch {
	case csr.State == evidence.Denied || csr.State == evidence.Refused:
		return "csr-denied"
	case csr.State == evidence.Approved:
		return "csr-not-issued"
	case csr.FromAnother():
		return "csr-wrong-requester"
	}
	return "csr-pending"
}

func explainPod(e evidence.Node) Diagnosis {
	if e.Probe.Workload {
		return found(Broken, "workload-failed", e.Probe.Failure)
	}
	if d, matched := match(reports.StagePod, runningKubelet(e)); matched {
		return d
	}
	return found(Broken, "unknown", e.Probe.Failure)
}
