package replay

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksdrill/eksdrill/harness/internal/awsauth"
	"github.com/eksdrill/eksdrill/harness/internal/backend"
	"github.com/eksdrill/eksdrill/harness/internal/causes"
	"github.com/eksdrill/eksdrill/harness/internal/drive"
	"github.com/eksdrill/eksdrill/harness/internal/eks"
	"github.com/eksdrill/eksdrill/harness/internal/image"
	"github.com/eksdrill/eksdrill/harness/internal/settings"
	"github.com/eksdrill/eksdrill/internal/userdata"
	"github.com/eksdrill/eksdrill/reports"
)

const authenticator = "aws-iam-authenticator"

// A Session is a finished replay, whose lab is still up if it needed one.
type Session struct {
	Result  Result
	Cluster *drive.Cluster

	input *Input
	began time.Time
	// joinedIn is how long the first node took, if it joined.
	joinedIn time.Duration
}

var clusterName = regexp.MustCompile(`^[0-9A-Za-z][\w-]{0,99}$`)

// Run replays the input. Its caller closes the Session.
func Run(ctx context.Context, s settings.Settings, in *Input, progress io.Writer) (_ *Session, err error) {
	session := &Session{input: in, began: time.Now(), Result: Result{NotChecked: in.notChecked()}}
	options := drive.Options{Settings: s}
	reference := cmp.Or(s.Image, image.Default)
	if document := in.userData; document != nil {
		if reference = cmp.Or(s.Image, string(document.Family)); s.Image == "" && document.Foreign == "" {
			session.note("The image %s was chosen from the user data; --image overrides it.", reference)
		}
		options.LabName = clusterName.FindString(document.Cluster)
	}
	if options.Image, err = image.Load(reference); err != nil {
		return nil, err
	}
	session.Result.Image = options.Image.Name
	if finding, out := in.beyondALab(); out {
		session.conclude(finding)
		return session, nil
	}
	if err := backend.PrepareLab(ctx, &options.Settings, []image.Image{options.Image}, nil, progress); err != nil {
		return nil, err
	}
	if session.Cluster, err = drive.Open(ctx, options); err != nil {
		return nil, err
	}
	if err := cmp.Or(session.replay(ctx), session.Cluster.Sound(ctx)); err != nil {
		return nil, errors.Join(err, session.Close(context.WithoutCancel(ctx)))
	}
	return session, nil
}

// Close ends the lab.
func (s *Session) Close(ctx context.Context) error {
	if s.Cluster == nil {
		return nil
	}
	return s.Cluster.Close(ctx)
}

func (s *Session) note(format string, args ...any) {
	s.Result.Notes = append(s.Result.Notes, fmt.Sprintf(format, args...))
}

func (s *Session) replay(ctx context.Context) error {
	c, in := s.Cluster, s.input
	if err := s.applyAWSAuth(ctx); err != nil {
		return err
	}
	s.Result.NotChecked = append(s.Result.NotChecked, "any other kubelet than "+strings.TrimPrefix(c.Describe(c.Image.Kubelet), "kubelet "))
	own := c.Script()
	own.KubeletFlags = nil
	parts := own.Parts(c.Plan.Family)
	if in.userData != nil {
		var replaced []string
		parts, replaced = in.userData.For(own, c.Plan.Family, in.ca)
		for _, what := range replaced {
			if in.userData.Fragment {
				s.note("T%s.", what[1:])
			} else if !strings.Contains(what, " CA ") || in.ca == nil {
				s.Result.NotChecked = append(s.Result.NotChecked, what+", for which the lab stood in with its own")
			}
		}
	}
	var nodes []*drive.Node
	for _, role := range in.roles {
		node, err := s.launch(ctx, role, parts)
		if err != nil {
			return err
		}
		nodes = append(nodes, node)
	}
	var findings []Finding
	for i, node := range nodes {
		finding, err := s.judge(ctx, node, in.roles[i], parts)
		if err != nil && s.poweredOff(ctx, node) { // it took its trace with it
			finding = newFinding(Inconclusive, causes.Named("powered-off"), "EC2 no longer shows the instance as running", findLine(parts, powerOff))
			finding.Stage = reports.StageUserData
		} else if err != nil {
			return err
		}
		finding.NodeRole = in.roles[i]
		findings = append(findings, finding)
	}
	s.conclude(findings...)
	return nil
}

func (s *Session) poweredOff(ctx context.Context, node *drive.Node) bool {
	found, err := s.Cluster.EC2.DescribeInstances(ctx, &ec2.DescribeInstancesInput{InstanceIds: []string{node.ID}})
	return err == nil && found.Reservations[0].Instances[0].State.Name != ec2types.InstanceStateNameRunning
}

func (s *Session) applyAWSAuth(ctx context.Context) error {
	c := s.Cluster
	if s.input.awsAuth == nil {
		role := asSTSReports(s.input.roles[0])
		return cmp.Or(c.Admit(ctx, c.Owner, role), c.AllowFor(ctx, s.input.userData, role))
	}
	configMap := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: awsauth.Name}, Data: s.input.awsAuth}
	if _, err := c.Kube.CoreV1().ConfigMaps(awsauth.Namespace).Create(ctx, configMap, metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("the API server refuses the aws-auth in %s: %w", s.input.AWSAuth, err)
	}
	seen, err := c.Until(ctx, time.Minute, func() (bool, error) {
		line, err := c.Lab.Find(ctx, authenticator, "Received aws-auth watch event")
		return line != "", err
	})
	if err == nil && !seen {
		err = errors.New("the authenticator did not read aws-auth; is --authentication-mode API?")
	}
	return err
}

func (s *Session) launch(ctx context.Context, role string, parts []userdata.Part) (*drive.Node, error) {
	c := s.Cluster
	plan, err := c.Cluster.Plan(ctx, eks.Request{Image: c.Plan.AMI, Profile: strings.Replace(role, ":role/", ":instance-profile/", 1)})
	if err != nil {
		return nil, err
	}
	nodes, err := c.Launch(ctx, drive.Launch{UserData: parts, Plan: &plan})
	if err != nil {
		return nil, err
	}
	return nodes[0], nil
}

func (s *Session) conclude(findings ...Finding) {
	for i := range findings {
		if findings[i].Verdict == Inconclusive && s.input.userData != nil && s.input.userData.Foreign == "" {
			findings[i].Fix += " To settle it on EKS: eksdrill run healthy-join --backend eks --cluster NAME --image AMI --user-data " + userdata.Quote(s.input.UserData)
		}
	}
	s.Result.Finding = slices.MaxFunc(findings, func(a, b Finding) int { return a.Verdict.severity() - b.Verdict.severity() })
	if len(findings) > 1 {
		s.Result.Roles = findings
	}
	for i, item := range s.Result.NotChecked {
		s.Result.NotChecked[i] = reports.Redact(item)
	}
}

// Save writes replay.json into dir and, if a lab ran, its record, reports and logs.
func (s *Session) Save(ctx context.Context, dir, command string) error {
	encoded, err := json.MarshalIndent(s.Result, "", "  ")
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, "replay.json"), append(encoded, '\n'), 0o644)
	}
	if err != nil || s.Cluster == nil {
		return err
	}
	r := s.Result
	trial := reports.Trial{
		Scenario: "replay", Remedy: "none", Outcome: reports.FailedOtherwise, Stage: r.Stage, Symptom: r.Evidence, Detail: r.String(),
		DeadlineSeconds: loopLimit.Seconds(), WallSeconds: drive.Seconds(time.Since(s.began)), Logs: filepath.Join(dir, "logs", "replay.none"),
	}
	switch r.Verdict {
	case Healthy, Warning:
		trial.Outcome, trial.RecoverySeconds, trial.Notes = reports.Recovered, new(drive.Seconds(s.joinedIn)), []string{trial.Detail}
	case Inconclusive:
		trial.Outcome = reports.Skipped
	case Broken:
	}
	s.Cluster.Record(ctx, &trial)
	trial.Redact()
	run := reports.Run{Command: command, Started: s.began.UTC(), Trials: []reports.Trial{trial}}
	return errors.Join(s.Cluster.SaveLogs(ctx, trial.Logs), run.Save(filepath.Join(dir, "run.json")), reports.Render(dir, run))
}
