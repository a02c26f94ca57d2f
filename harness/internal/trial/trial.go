package trial

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"

	"github.com/eksdrill/eksdrill/harness/internal/awsauth"
	"github.com/eksdrill/eksdrill/harness/internal/backend"
	"github.com/eksdrill/eksdrill/harness/internal/boot"
	"github.com/eksdrill/eksdrill/harness/internal/cluster"
	"github.com/eksdrill/eksdrill/harness/internal/eks"
	"github.com/eksdrill/eksdrill/harness/internal/evidence"
	"github.com/eksdrill/eksdrill/harness/internal/image"
	"github.com/eksdrill/eksdrill/harness/internal/lab"
	"github.com/eksdrill/eksdrill/harness/internal/privacy"
	"github.com/eksdrill/eksdrill/harness/internal/probe"
	"github.com/eksdrill/eksdrill/harness/internal/settings"
	"github.com/eksdrill/eksdrill/harness/internal/textfile"
	"github.com/eksdrill/eksdrill/reports"
)

// Options describe a trial before it starts.
type Options struct {
	Settings settings.Settings
	// Image is for a lab. On EKS the settings name it.
	Image image.Image
	// Document is the user's own user data, if they gave any.
	Document *boot.Document
	// ClusterCA is the only CA of the user's for which the lab stands in, if it is set.
	ClusterCA []*x509.Certificate
	// Record has the trial's name, expectation and deadline.
	Record reports.Trial
	// Step is told of each step, if it is set.
	Step func(string)
}

// A Trial is a Flow on a cluster. It is for one goroutine.
type Trial struct {
	Flow
	Options Options
	Cluster *cluster.Cluster
	// Lab is nil on EKS.
	Lab *lab.Client
	// Denied is set if AWS refused a call, as it would in any other trial.
	Denied bool
	// StoodIn lists the details of the user's cluster that were replaced before the launch.
	StoodIn []string

	webhook *Webhook
	began   time.Time
	opened  time.Time
}

// New returns a trial that has a record, and no cluster until Open.
func New(options Options) *Trial {
	t := &Trial{Options: options, began: time.Now(), Flow: Flow{Record: options.Record, Watch: WatchInLab, Step: options.Step}}
	if t.Step == nil {
		t.Step = func(string) {}
	}
	return t
}

// Open starts a lab, or connects to EKS. Whatever it returns, Close must follow.
func (t *Trial) Open(ctx context.Context) error {
	s := t.Options.Settings
	api, err := t.connect(ctx)
	if err != nil {
		return err
	}
	request := backend.RequestOf(s)
	if t.Lab != nil {
		request.Image = lab.ImageID(t.Options.Image)
	}
	config := cluster.Config{
		API: api, Owner: eks.NewOwner(cmp.Or(s.Run, eks.NewID()), s.Expiry),
		NodeRole: s.NodeRole, ProbeImage: s.ProbeImage, MaxInstances: s.MaxInstances,
	}
	if config.Plan, err = api.Plan(ctx, request); err != nil {
		return err
	}
	if err := t.adoptTemplateUserData(config.Plan); err != nil {
		return err
	}
	if t.Lab != nil {
		config.Lab, config.Plan.Family = t.Lab, t.Options.Image.Family
	}
	config.Setup, t.Filter = t.setup(), t.newFilter(api)
	if t.Cluster, err = cluster.Open(ctx, config); err != nil {
		return err
	}
	t.Clock, t.opened = t.Cluster, time.Now()
	return nil
}

func (t *Trial) connect(ctx context.Context) (*eks.Cluster, error) {
	o := t.Options
	if o.Settings.Backend == settings.EKS {
		t.Watch = WatchOnEKS
		connection, err := backend.OpenEKS(ctx, o.Settings)
		return connection.Cluster, err
	}
	config := lab.Config{Images: []image.Image{o.Image}}
	if o.Document != nil {
		config.Cluster, config.StandsIn = o.Document.ValidCluster(), true
		for _, certificate := range o.ClusterCA {
			config.StandsInOnlyFor = append(config.StandsInOnlyFor, certificate.Raw)
		}
	}
	connection, err := backend.StartLab(ctx, o.Settings, config)
	t.Lab = connection.Lab
	return connection.Cluster, err
}

func (t *Trial) adoptTemplateUserData(plan eks.Plan) (err error) {
	switch {
	case len(plan.UserData) == 0:
	case t.Options.Document != nil:
		t.Record.Replaced = append(t.Record.Replaced, "the launch template's user data, by "+t.Options.Settings.UserData.Path)
	default:
		t.Options.Document, err = boot.Choose(nil, plan.UserData)
	}
	return err
}

func (t *Trial) setup() evidence.Setup {
	o := t.Options
	return evidence.Setup{
		InLab: t.Lab != nil, Removed: o.Image.Removed,
		OwnUserData:     o.Document != nil,
		AnyKubelet:      o.Document != nil && o.Settings.Image == "",
		WindowsLineEnds: o.Document != nil && o.Document.WindowsLineEnds(),
	}
}

func (t *Trial) newFilter(api *eks.Cluster) privacy.Filter {
	o := t.Options
	private := o.Image.OwnTexts()
	if o.Document != nil {
		private = append(private, o.Document.Texts()...)
	}
	if check := o.Settings.Check.Content; check != nil {
		private = append(private, string(textfile.Decode(check)))
	}
	// On EKS even the AMI may be the user's own.
	if o.Settings.ShowSecrets || t.Lab != nil && private == nil && !o.Image.IsOwn() {
		return privacy.Filter{}
	}
	return privacy.New(private, append(image.PublicTexts(), api.Name, api.RoleARN(o.Settings.NodeRole)))
}

// Admit maps the node role as a healthy cluster would for the trial's user data.
func (t *Trial) Admit(ctx context.Context, roleARN string) error {
	c, document := t.Cluster, t.Options.Document
	if document == nil || !document.NamesNodeByID() {
		return c.API.Admit(ctx, c.Owner, roleARN)
	}
	if t.Lab == nil || !c.API.UsesAWSAuth() {
		return errors.New("user data with InstanceIdNodeName needs a mapping of its own, which only a lab that reads aws-auth can give it")
	}
	return c.API.MapRole(ctx, c.Owner, t.NodeEntry(roleARN), false)
}

// NodeEntry is the entry of aws-auth that lets the trial's nodes join.
func (t *Trial) NodeEntry(roleARN string) awsauth.Entry {
	entry := awsauth.NodeEntry(roleARN)
	if document := t.Options.Document; document != nil && document.NamesNodeByID() {
		entry.Username = "system:node:{{SessionName}}"
	}
	return entry
}

// Script is eksdrill's own user data, with changes.
func (t *Trial) Script(changes boot.Changes) boot.Script {
	return boot.Script{Cluster: t.Cluster.API.Details(), Taint: cluster.Taint, Changes: changes}
}

// UserData is the user's own user data, or else eksdrill's, with a scenario's changes on top.
// If they cannot be combined, the trial is skipped.
func (t *Trial) UserData(changes boot.Changes) (boot.Parts, error) {
	own, family, document := t.Script(changes), t.Cluster.Plan.Family, t.Options.Document
	if document == nil {
		return own.Parts(family), nil
	}
	parts, replaced := document.For(own, boot.Target{
		Family: family, OnlyCA: t.Options.ClusterCA, AtRunTime: t.Lab != nil && t.Options.Image.BootsWithStandIns(),
	})
	t.StoodIn = replaced
	if document.Fragment {
		t.noteReplaced(boot.BootstrapAdded)
		return parts, nil
	}
	parts, err := changes.OnTopOf(parts, family)
	if err != nil {
		return nil, t.End(reports.Skipped, "its fault cannot be combined with your user data: "+err.Error())
	}
	return parts, nil
}

func (t *Trial) noteReplaced(what string) {
	if !slices.Contains(t.Record.Replaced, what) {
		t.Record.Replaced = append(t.Record.Replaced, what)
	}
}

// Launch starts instances with the trial's user data and these changes.
func (t *Trial) Launch(ctx context.Context, changes boot.Changes, launch cluster.Launch) ([]Node, error) {
	var err error
	if launch.UserData, err = t.UserData(changes); err != nil {
		return nil, err
	}
	launched, err := t.Cluster.Launch(ctx, launch)
	var nodes []Node
	for _, node := range launched {
		nodes = append(nodes, Node{Node: node, Cluster: t.Cluster})
	}
	return nodes, err
}

// Run runs a script on a node. One that fails is a finding about the image.
func (t *Trial) Run(ctx context.Context, node Node, script string) (string, error) {
	output, err := node.Run(ctx, script)
	failed, ran := errors.AsType[*cluster.ScriptError](err)
	if !ran {
		return output, err
	}
	look, err := t.Look(ctx, node)
	if err != nil {
		return "", err
	}
	printed := t.Filter.Quote(evidence.Quote{Text: strings.TrimSpace(failed.Stderr), Origin: reports.FromScript})
	return "", t.FailOtherwise(ctx, look, fmt.Sprintf("%v: %s", failed, printed.Text))
}

// jobTimeout is how long a Job of --check may take.
const jobTimeout = 5 * time.Minute

// RunChecks runs each Job of --check on a node that has joined.
func (t *Trial) RunChecks(ctx context.Context, node Node, last *Look) error {
	check := t.Options.Settings.Check
	if check.Content == nil {
		return nil
	}
	t.Step("running " + check.Path)
	jobs, err := probe.ParseJobs(check.Content)
	for _, job := range jobs {
		failure, output, err := t.runJob(ctx, node.Prober(), job, last.Object.Name)
		if err != nil {
			return err
		}
		if failure != nil {
			last.Probe, last.Workload = failure, true
			printed := t.Filter.Quote(evidence.Quote{Text: output, Origin: reports.FromScript})
			return t.FailOtherwise(ctx, last, fmt.Sprintf("the node joins, and fails %s\n%s", check.Path, printed.Text))
		}
	}
	return err
}

func (t *Trial) runJob(ctx context.Context, prober probe.Prober, job *batchv1.Job, nodeName string) (*probe.Failure, string, error) {
	job, err := prober.StartJob(ctx, job, nodeName)
	if err != nil {
		return nil, "", err
	}
	var completed bool
	_, err = t.Clock.Until(ctx, jobTimeout, func() (ended bool, err error) {
		ended, completed, err = prober.JobState(ctx, job)
		return ended, err
	})
	if err != nil || completed {
		return nil, "", err
	}
	return prober.WhyJobFailed(ctx, job)
}
