package harness

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"k8s.io/client-go/kubernetes"

	"github.com/eksdrill/eksdrill/harness/internal/drive"
	"github.com/eksdrill/eksdrill/harness/internal/settings"
	"github.com/eksdrill/eksdrill/harness/internal/suite"
	"github.com/eksdrill/eksdrill/reports"
)

// A Family is a way of joining a cluster.
type Family string

// The families of images.
const (
	AL2    Family = "al2"    // user data calls /etc/eks/bootstrap.sh
	AL2023 Family = "al2023" // nodeadm reads a NodeConfig from the user data
)

// A Drill is one trial in progress.
type Drill struct {
	// Boot applies to every instance launched from now on, as a launch template would.
	Boot Boot

	session  *suite.Session
	settings settings.Settings
	spec     suite.Spec
	cluster  *drive.Cluster
	webhook  *drive.Webhook
	began    time.Time
	trial    reports.Trial

	controlled bool
	proof      []Matcher
	symptom    []Matcher
	// since is the lab time from which recovery counts.
	since time.Duration
}

// Family is that of the image under test.
func (d *Drill) Family() Family { return Family(d.cluster.Plan.Family) }

// Kubernetes is a client with full rights.
func (d *Drill) Kubernetes() kubernetes.Interface { return d.cluster.Kube }

// AWS configures clients of aws-sdk-go-v2. What a spec creates with them on EKS,
// it must delete itself.
func (d *Drill) AWS() aws.Config { return d.cluster.AWS }

// Fault breaks something, by calling inject. The proof has to hold at some
// moment of the AwaitSymptom that follows, or the trial is an error: a fault
// that missed says nothing about the image.
func (d *Drill) Fault(what string, inject func(), proof Matcher, more ...Matcher) {
	if !d.controlled {
		d.must(errors.New("a fault needs a control first: call Control or ControlWebhook"))
	}
	d.step("fault: " + what)
	d.since, d.proof = d.cluster.Now(), append([]Matcher{proof}, more...)
	d.trial.Fault = &reports.Fault{What: what, At: drive.Seconds(d.since)}
	if !d.settings.WithoutFault {
		inject()
	}
}

// Remedy mends it, by calling mend. Recovery counts from the start of that call.
func (d *Drill) Remedy(what string, mend func()) {
	if d.symptom == nil {
		d.must(errors.New("a remedy needs a symptom first: call AwaitSymptom"))
	}
	d.step("remedy: " + what)
	d.since = d.cluster.Now()
	d.trial.RemedyAt = new(drive.Seconds(d.since))
	mend()
}

// Note adds a line to the trial's record and reports.
func (d *Drill) Note(format string, args ...any) {
	d.trial.Notes = append(d.trial.Notes, fmt.Sprintf(format, args...))
}

// TimeIsModelled says that a setting of the model, and not a real program,
// decides this trial's recovery time in a lab. Reports label it so.
func (d *Drill) TimeIsModelled(setting string) {
	if d.cluster.Lab != nil {
		d.trial.ModelInput = setting
	}
}

// needLab guards the faults that only a lab can make.
func (d *Drill) needLab(ctx context.Context, method string) {
	d.must(context.Cause(ctx))
	if d.cluster.Lab == nil {
		d.must(fmt.Errorf("%s needs a lab: give the scenario the trait NeedsLab", method))
	}
}
