package replay

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/eksdrill/eksdrill/fakes/certs"
	"github.com/eksdrill/eksdrill/harness/internal/awsauth"
	"github.com/eksdrill/eksdrill/harness/internal/causes"
	"github.com/eksdrill/eksdrill/harness/internal/drive"
	"github.com/eksdrill/eksdrill/internal/userdata"
	"github.com/eksdrill/eksdrill/reports"
)

const (
	// loopLimit is how long user data may run, in lab time.
	loopLimit = 10 * time.Minute
	// blockLimit is how long it may keep the clock at 1x, before the bootstrap.
	blockLimit = 8 * time.Second
	// grace is how long a running kubelet gets to join: five times what a CSR takes.
	grace = 5 * certs.Latency
	// reportedHold is how long EKS was once reported to withhold a second CSR.
	reportedHold = 10 * time.Minute
)

// await returns once the node has joined and its user data has ended, or there is no more to learn.
func (s *Session) await(ctx context.Context, node *drive.Node) (joined bool, err error) {
	c := s.Cluster
	var stuck struct {
		wall time.Time
		lab  time.Duration
	}
	_, err = c.Until(ctx, loopLimit+2*grace, func() (bool, error) {
		probe, err := node.Probe(ctx)
		if err != nil {
			return false, err
		}
		if probe.Err() == nil && !joined && s.joinedIn == 0 {
			s.joinedIn = c.Now() - node.LaunchedAt()
		}
		joined = probe.Err() == nil
		if hopeless, err := node.Hopeless(ctx, 1, grace); err != nil || hopeless && !joined {
			return true, err
		}
		host, err := node.Host(ctx)
		if err != nil || !host.Booting() {
			return joined, err
		}
		// Lab time that keeps pace with the wall means a step that cannot be skipped.
		if host.Units["cloud-init"].State == "inactive" || c.Now()-stuck.lab > 2*time.Since(stuck.wall) || stuck.wall.IsZero() {
			stuck.wall, stuck.lab = time.Now(), c.Now()
		}
		if inScript := host.Units["cloud-init"].State == "activating" || host.Units["cloud-final"].State == "activating"; inScript && time.Since(stuck.wall) > blockLimit && (joined || len(host.Starts("kubelet")) == 0) {
			trace, err := s.readTrace(ctx, node.ID)
			return !strings.Contains(s.quote(ctx, node.ID, trace.current), "bootstrap.sh") && trace.current != place{}, err
		}
		return c.Now()-node.LaunchedAt() > loopLimit && len(host.Starts("kubelet")) == 0, nil
	})
	return joined, err
}

func (s *Session) judge(ctx context.Context, node *drive.Node, role string, parts []userdata.Part) (Finding, error) {
	joined, err := s.await(ctx, node)
	if err != nil {
		return Finding{}, err
	}
	diagnosis, err := node.Diagnose(ctx)
	if err != nil {
		return Finding{}, err
	}
	v := verdicts{Session: s, node: node, role: role, parts: parts}
	if v.host, err = node.Host(ctx); err != nil {
		return Finding{}, err
	}
	if v.trace, err = s.readTrace(ctx, node.ID); err != nil {
		return Finding{}, err
	}
	if v.parseError, err = s.Cluster.Lab.Find(ctx, authenticator, "Errors parsing configmap"); err != nil {
		return Finding{}, err
	}
	for _, setting := range v.trace.unchecked {
		if item := setting + ", which the lab accepted without effect"; !slices.Contains(s.Result.NotChecked, item) {
			s.Result.NotChecked = append(s.Result.NotChecked, item)
		}
	}
	if joined {
		return v.ofJoined(ctx)
	}
	finding := v.ofFailed(ctx, diagnosis)
	finding.Stage = diagnosis.Stage
	return finding, nil
}

// verdicts holds all that is known of one node.
type verdicts struct {
	*Session
	node       *drive.Node
	role       string
	parts      []userdata.Part
	host       drive.Host
	trace      trace
	parseError string
}

func (v verdicts) finding(ctx context.Context, verdict Verdict, cause causes.Cause, evidence string, at place) Finding {
	if cause.Lab {
		verdict = Inconclusive
	}
	return newFinding(verdict, cause, evidence, v.quote(ctx, v.node.ID, at))
}

func (v verdicts) lacking(ctx context.Context) Finding {
	return v.finding(ctx, Inconclusive, causes.Named("lab-lacks"), "a lab has no "+v.trace.lacks, v.trace.lackedAt)
}

// unfinished judges user data that is still running.
func (v verdicts) unfinished(ctx context.Context, verdict Verdict) Finding {
	ran := v.Cluster.Now() - v.node.LaunchedAt()
	if v.trace.visits > 2 && ran >= loopLimit {
		return v.finding(ctx, verdict, causes.Named("endless-loop"), fmt.Sprintf("ran %d times in %s", v.trace.visits, reports.Duration(ran.Seconds())), v.trace.current)
	}
	return v.finding(ctx, Inconclusive, causes.Named("blocked"), "still running after "+reports.Duration(ran.Seconds()), v.trace.current)
}

func (v verdicts) ofFailed(ctx context.Context, d causes.Diagnosis) Finding {
	if d.ID == "unmapped" {
		d.Cause, d.Evidence = v.whyUnmapped(d.Evidence)
	}
	if d.ID == "kubelet-flag" && v.Cluster.Settings.Image == "" {
		d.Cause = causes.Named("other-kubelet")
	}
	var at place
	if d.Stage == reports.StageUserData {
		at = v.trace.failed
	}
	boot := causes.Diagnose(reports.StageUserData, v.host.BootOutput())
	switch {
	case d.Certain || d.ID == "other-kubelet":
	case v.trace.lacks != "":
		return v.lacking(ctx)
	case boot.Lab:
		return v.finding(ctx, Inconclusive, boot.Cause, boot.Evidence, v.trace.failed)
	case d.Stage == reports.StageUserData && v.host.Booting():
		return v.unfinished(ctx, Broken)
	}
	return v.finding(ctx, Broken, d.Cause, d.Evidence, at)
}

// whyUnmapped looks in the file for the reason that the authenticator does not give.
func (v verdicts) whyUnmapped(evidence string) (causes.Cause, string) {
	if v.input.rolesKey() != "mapRoles" {
		return causes.Named("miscased-key"), evidence
	}
	entries, err := awsauth.Entries(v.input.awsAuth["mapRoles"])
	if err != nil && v.parseError != "" {
		return causes.Named("aws-auth-unparsed"), v.parseError
	}
	for _, entry := range entries {
		switch {
		case !strings.EqualFold(path.Base(entry.RoleARN), path.Base(v.role)):
		case strings.Contains(entry.RoleARN, ":instance-profile/"):
			return causes.Named("instance-profile"), evidence
		case strings.Count(entry.RoleARN, "/") > 1:
			return causes.Named("role-path"), evidence
		}
	}
	return causes.Named("unmapped"), evidence
}

func (v verdicts) ofJoined(ctx context.Context) (Finding, error) {
	boot := causes.Diagnose(reports.StageUserData, v.host.BootOutput())
	entries, _ := awsauth.Entries(v.input.awsAuth["mapRoles"]) // it has parsed, as the node is in
	entries = slices.DeleteFunc(entries, func(e awsauth.Entry) bool { return !strings.EqualFold(e.RoleARN, asSTSReports(v.role)) })
	warn := func(id, evidence string, at place) (Finding, error) {
		return v.finding(ctx, Warning, causes.Named(id), evidence, at), nil
	}
	switch {
	case v.trace.lacks != "":
		v.note("The node joined without it.")
		return v.lacking(ctx), nil
	case boot.Lab:
		v.note("The node joined without it.")
		return v.finding(ctx, Inconclusive, boot.Cause, boot.Evidence, v.trace.failed), nil
	case v.host.Booting():
		return v.unfinished(ctx, Warning), nil
	case len(v.host.Starts("kubelet")) > 1:
		cost, err := v.costOfRestart(ctx)
		v.note("%s", cost)
		finding, _ := warn("kubelet-restarted", fmt.Sprintf("systemd started kubelet %d times", len(v.host.Starts("kubelet"))), place{})
		return finding, err
	case len(entries) > 1:
		return warn("shadowed-entry", fmt.Sprintf("mapRoles has %d entries for %s; the first is %s in %v", len(entries), v.role, entries[0].Username, entries[0].Groups), place{})
	case v.parseError != "":
		return warn("section-unparsed", v.parseError, place{})
	case v.host.BootFailed():
		return warn("step-failed", boot.Evidence, v.trace.failed)
	case v.input.userData != nil && v.input.userData.WindowsLineEnds():
		return warn("windows-line-ends", "the script's first line ends in \\r\\n", place{})
	}
	return Finding{Verdict: Healthy}, nil
}

// costOfRestart boots the same user data again, and restarts kubelet inside the CSR window.
func (v verdicts) costOfRestart(ctx context.Context) (string, error) {
	c := v.Cluster
	if err := c.Lab.SetRules(ctx, certs.Rules{HoldRepeat: reportedHold}); err != nil {
		return "", err
	}
	node, err := v.launch(ctx, v.role, v.parts)
	if err != nil {
		return "", err
	}
	if _, err := c.Until(ctx, loopLimit, func() (bool, error) { return len(c.CSRs(node.ID)) > 0, nil }); err != nil {
		return "", err
	}
	if _, err := node.Run(ctx, "systemctl restart kubelet"); err != nil {
		return "", err
	}
	from := c.Now()
	_, err = c.Until(ctx, 2*reportedHold, func() (bool, error) {
		probe, err := node.Probe(ctx)
		return probe.Err() == nil, err
	})
	return fmt.Sprintf("With that restart forced into the CSR window, logs and exec failed for %s. That time is the model's input: EKS was reported to hold a second CSR for %s.",
		reports.Duration((c.Now() - from).Seconds()), reports.Duration(reportedHold.Seconds())), errors.Join(err, c.Lab.SetRules(ctx, certs.Rules{}))
}
