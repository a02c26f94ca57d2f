package harness

import (
	"context"
	"fmt"

	"github.com/aws/aws-sdk-go-v2/aws"
	"k8s.io/client-go/kubernetes"

	"github.com/eksdrill/eksdrill/harness/internal/settings"
	"github.com/eksdrill/eksdrill/harness/internal/suite"
	"github.com/eksdrill/eksdrill/harness/internal/trial"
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

	session *suite.Session
	spec    suite.Spec
	trial   *trial.Trial

	reportedRules, ownRules Rules
}

// Family is that of the image under test.
func (d *Drill) Family() Family { return Family(d.trial.Cluster.Plan.Family) }

// Kubernetes is a client with full rights.
func (d *Drill) Kubernetes() kubernetes.Interface { return d.trial.Cluster.API.Kube }

// AWS configures clients of aws-sdk-go-v2. What a spec creates with them on EKS,
// it must delete itself.
func (d *Drill) AWS() aws.Config { return d.trial.Cluster.API.AWS }

// Fault breaks something, by calling inject. A trial may have several. The proof of
// each has to hold at some moment of the AwaitSymptom or AwaitRecovery that follows,
// or the trial is an error: a fault that missed says nothing about the image.
func (d *Drill) Fault(what string, inject func(), proof Matcher, more ...Matcher) {
	d.must(d.trial.Fault(what, conditions(append([]Matcher{proof}, more...))...))
	if !d.settings().WithoutFault {
		inject()
	}
}

// Remedy fixes it, by calling fix. Recovery counts from the start of that call.
func (d *Drill) Remedy(what string, fix func()) {
	d.must(d.trial.Remedy(what))
	if !d.settings().WithoutRemedy {
		fix()
	}
}

// Note adds a line to the trial's record and reports.
func (d *Drill) Note(format string, args ...any) {
	d.trial.Record.Notes = append(d.trial.Record.Notes, fmt.Sprintf(format, args...))
}

// TimeIsModelled says that a setting of the spec's own, and not a real program,
// decides this trial's recovery time in a lab. The lab's own delays are labelled without it.
func (d *Drill) TimeIsModelled(setting string) {
	if d.trial.Lab != nil {
		d.trial.Record.ModelInput = setting
	}
}

func (d *Drill) settings() settings.Settings { return d.trial.Options.Settings }

// needLab guards the faults that only a lab can make.
func (d *Drill) needLab(ctx context.Context, method string) {
	d.must(context.Cause(ctx))
	if d.trial.Lab == nil {
		d.must(errNeedsLab(method))
	}
}

func errNeedsLab(method string) error {
	return fmt.Errorf("%s needs a lab: give the scenario the trait NeedsLab", method)
}
