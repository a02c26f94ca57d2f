package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksdrill/eksdrill/harness/internal/awsauth"
	"github.com/eksdrill/eksdrill/harness/internal/backend"
	"github.com/eksdrill/eksdrill/harness/internal/boot"
	"github.com/eksdrill/eksdrill/harness/internal/cluster"
	"github.com/eksdrill/eksdrill/harness/internal/diagnose"
	"github.com/eksdrill/eksdrill/harness/internal/eks"
	"github.com/eksdrill/eksdrill/harness/internal/evidence"
	"github.com/eksdrill/eksdrill/harness/internal/image"
	"github.com/eksdrill/eksdrill/harness/internal/lab"
	"github.com/eksdrill/eksdrill/harness/internal/privacy"
	"github.com/eksdrill/eksdrill/harness/internal/settings"
	"github.com/eksdrill/eksdrill/harness/internal/trial"
	"github.com/eksdrill/eksdrill/internal/userdata"
	"github.com/eksdrill/eksdrill/reports"
)

// deadline is how long a node may take to join, in lab time.
const deadline = 20 * time.Minute

// A Session is a finished replay, whose lab is still up if it needed one.
type Session struct {
	Result Result
	// Trial has no cluster if the files were judged without a lab.
	Trial *trial.Trial

	input *Input
	began time.Time
}

// Run replays the input. Its caller closes the Session.
func Run(ctx context.Context, s settings.Settings, in *Input, progress io.Writer) (_ *Session, err error) {
	session := &Session{input: in, began: time.Now(), Result: Result{NotChecked: in.notChecked()}}
	options := trial.Options{
		Settings: s, Document: in.userData, ClusterCA: in.ca,
		Record: reports.Trial{Scenario: "replay", Remedy: "none", DeadlineSeconds: deadline.Seconds()},
	}
	reference := cmp.Or(s.Image, image.Default)
	if document := in.userData; document != nil && s.Image == "" {
		reference = string(document.Family)
		if document.Foreign == "" {
			session.note("The image %s was chosen from the user data; --image overrides it.", reference)
		}
	}
	if options.Image, err = image.Load(reference); err != nil {
		return nil, err
	}
	session.Result.Image = options.Image.Name
	if diagnosis, beyond := in.beyondALab(s.ShowSecrets); beyond {
		session.Trial = trial.New(options)
		session.conclude(findingOf(diagnosis, ""))
		return session, nil
	}
	if err := backend.PrepareLab(ctx, &options.Settings, []image.Image{options.Image}, nil, progress); err != nil {
		return nil, err
	}
	session.Trial = trial.New(options)
	if err := session.replay(ctx); err != nil {
		return nil, errors.Join(err, session.Close(context.WithoutCancel(ctx)))
	}
	return session, nil
}

// Close ends the lab.
func (s *Session) Close(ctx context.Context) error { return s.Trial.TakeDown(ctx) }

func (s *Session) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(s.Result.Notes, note) {
		s.Result.Notes = append(s.Result.Notes, note)
	}
}

func (s *Session) notChecked(item string) {
	if !slices.Contains(s.Result.NotChecked, item) {
		s.Result.NotChecked = append(s.Result.NotChecked, item)
	}
}

func (s *Session) replay(ctx context.Context) error {
	t, in := s.Trial, s.input
	if err := t.Open(ctx); err != nil {
		return err
	}
	if err := s.applyAWSAuth(ctx); err != nil {
		return err
	}
	s.notChecked("any other kubelet than " + strings.TrimPrefix(t.DescribeProgram(t.Options.Image.Kubelet), "kubelet "))
	var findings []Finding
	for _, role := range in.roles {
		finding, err := s.tryRole(ctx, role)
		if err != nil {
			return cmp.Or(t.Cluster.Sound(ctx), err)
		}
		findings = append(findings, finding)
	}
	s.conclude(findings...)
	if err := t.Cluster.Sound(ctx); err != nil || s.Result.Verdict == diagnose.Healthy {
		return err
	}
	return t.Cluster.Disturbed(ctx)
}

func (s *Session) tryRole(ctx context.Context, role string) (Finding, error) {
	t := s.Trial
	t.BeginJoin()
	node, err := s.launch(ctx, role)
	if err != nil {
		return Finding{}, err
	}
	last, err := t.WatchJoin(ctx, node)
	if err != nil {
		return Finding{}, err
	}
	diagnosis, err := t.Diagnose(ctx, last)
	if err != nil {
		return Finding{}, err
	}
	s.noteWhatWasAssumed(t.Filter.Evidence(node.Known()))
	finding := findingOf(diagnosis, role)
	if finding.RestsOn, err = t.RestsOn(ctx); err != nil {
		return Finding{}, err
	}
	if last.Probe == nil {
		finding.WatchedSeconds = t.Record.WatchedSeconds
	}
	switch {
	case diagnosis.Cause.ID == "lab-lacks" && last.Probe == nil:
		s.note("The node joined without it.")
	case diagnosis.Cause.ID == "kubelet-restarted":
		err = s.noteCostOfRestart(ctx, role)
	}
	return finding, err
}

func (s *Session) noteWhatWasAssumed(e evidence.Node) {
	for _, request := range e.Trace.Unchecked {
		s.notChecked(request + ", which the lab accepted without effect")
	}
	if document := s.input.userData; document != nil && document.Fragment {
		s.note("The user data has no bootstrap of its own, so one was added, as a managed node group or Karpenter does.")
	}
	for _, detail := range slices.Concat(s.Trial.StoodIn, e.Trace.StoodIn) {
		if detail != boot.CAKey || s.input.ca == nil {
			s.notChecked("the cluster's " + detail + " in the user data, for which the lab stood in with its own")
		}
	}
}

func (s *Session) applyAWSAuth(ctx context.Context) error {
	t := s.Trial
	if s.input.awsAuth == nil {
		for _, role := range s.input.roles {
			if err := t.Admit(ctx, awsauth.WithoutPath(role)); err != nil {
				return err
			}
		}
		return nil
	}
	configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: awsauth.Name}, Data: s.input.awsAuth}
	if _, err := t.Cluster.API.Kube.CoreV1().ConfigMaps(awsauth.Namespace).Create(ctx, configMap, metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("the API server refuses the aws-auth in %s: %w", s.input.AWSAuth, err)
	}
	seen, err := t.Clock.Until(ctx, time.Minute, func() (bool, error) {
		line, err := t.Lab.Find(ctx, "aws-iam-authenticator", "Received aws-auth watch event")
		return line != "", err
	})
	if err == nil && !seen {
		err = errors.New("the authenticator did not read aws-auth; is --authentication-mode API?")
	}
	return err
}

func (s *Session) launch(ctx context.Context, role string) (trial.Node, error) {
	c := s.Trial.Cluster
	plan, err := c.API.Plan(ctx, eks.Request{Image: c.Plan.AMI, Profile: strings.Replace(role, ":role/", ":instance-profile/", 1)})
	if err != nil {
		return trial.Node{}, err
	}
	nodes, err := s.Trial.Launch(ctx, boot.Changes{}, cluster.Launch{Plan: &plan})
	if err != nil {
		return trial.Node{}, err
	}
	if s.input.awsAuth != nil {
		nodes[0].AWSAuth = evidence.ReadAWSAuth(s.input.awsAuth, role)
	}
	return nodes[0], nil
}

// reportedHold is how long EKS was once reported to withhold a second CSR.
const reportedHold = 10 * time.Minute

// noteCostOfRestart boots the same user data again, and restarts kubelet inside the CSR window.
func (s *Session) noteCostOfRestart(ctx context.Context, role string) error {
	t := s.Trial
	if err := t.Lab.SetRules(ctx, lab.Rules{HoldRepeat: reportedHold}); err != nil {
		return err
	}
	node, err := s.launch(ctx, role)
	if err != nil {
		return err
	}
	asked, err := t.Clock.Until(ctx, diagnose.BootLimit, func() (bool, error) { return len(t.Cluster.CSRs(node.ID)) > 0, nil })
	if err != nil || !asked {
		return errors.Join(err, t.Lab.SetRules(ctx, lab.Rules{}))
	}
	if _, err := node.Run(ctx, "systemctl restart kubelet"); err != nil {
		return err
	}
	from := t.Clock.Now()
	served, err := t.Clock.Until(ctx, 2*reportedHold, func() (bool, error) {
		result, err := node.Probe(ctx)
		return result.Failure() == nil, err
	})
	cost := "failed for " + reports.Duration((t.Clock.Now() - from).Seconds())
	if !served {
		cost = "still " + strings.Replace(cost, "for", "after", 1)
	}
	s.note("With that restart forced into the CSR window, logs and exec %s. That time is the model's input: "+
		"EKS was reported to hold a second CSR for %s.", cost, reports.Duration(reportedHold.Seconds()))
	return errors.Join(err, t.Lab.SetRules(ctx, lab.Rules{}))
}

func (s *Session) conclude(findings ...Finding) {
	for i := range findings {
		if findings[i].Verdict == diagnose.Inconclusive && s.input.userData != nil && s.input.userData.Foreign == "" {
			findings[i].Fix += " To settle it on EKS: eksdrill run healthy-join --backend eks --cluster NAME --image AMI --user-data " +
				userdata.Quote(s.input.UserData)
		}
	}
	s.Result.Finding = slices.MaxFunc(findings, func(a, b Finding) int { return a.Verdict.Severity() - b.Verdict.Severity() })
	if len(findings) > 1 {
		s.Result.Roles = findings
	}
	if s.Result.Line != "" && !s.Trial.Options.Settings.ShowSecrets {
		s.note("The values in your files, and what your scripts print, are withheld; %s.", privacy.Hint)
	}
}
