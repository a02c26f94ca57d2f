package harness

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/eksdrill/eksdrill/harness/internal/fault"
	"github.com/eksdrill/eksdrill/harness/internal/lab"
	"github.com/eksdrill/eksdrill/harness/internal/trial"
)

// Rules are the ways in which EKS's certificate controller was reported to
// behave. The zero value is EKS as it is today.
type Rules struct {
	// PassOverOneIn leaves the first CSR of one node in so many Pending for good.
	PassOverOneIn int
	// RefuseResourceNames withholds certificates from nodes named i-…, as in 2022.
	RefuseResourceNames bool
	// HoldRepeat withholds for so long a CSR made while the node's last was unissued.
	HoldRepeat time.Duration
}

// AsReported sets the rules under which the failure was reported. It does nothing
// on EKS, where the real controller decides, or under --controller today.
func (d *Drill) AsReported(ctx context.Context, rules Rules) {
	if d.trial.Lab != nil && d.settings().Controller == "reported" {
		d.reportedRules = rules
		d.SetRules(ctx, d.ownRules)
	}
}

// SetRules changes the controller's rules in a lab, where they are the fault itself.
// Those of [Drill.AsReported] stay in force beside them.
func (d *Drill) SetRules(ctx context.Context, rules Rules) {
	d.needLab(ctx, "SetRules")
	d.ownRules = rules
	model := lab.Rules{
		Seed:                d.settings().Seed,
		PassOverOneIn:       cmp.Or(rules.PassOverOneIn, d.reportedRules.PassOverOneIn),
		RefuseResourceNames: rules.RefuseResourceNames || d.reportedRules.RefuseResourceNames,
		HoldRepeat:          cmp.Or(rules.HoldRepeat, d.reportedRules.HoldRepeat),
	}
	d.must(d.trial.Lab.SetRules(ctx, model))
	d.trial.Record.Modelled = append(d.trial.Record.Modelled, model.Describe()...)
}

// SetClusterStatus changes what DescribeCluster reports in a lab: CREATING or ACTIVE.
func (d *Drill) SetClusterStatus(ctx context.Context, status string) {
	d.needLab(ctx, "SetClusterStatus")
	d.must(d.trial.Lab.SetClusterStatus(ctx, status))
}

// SetDHCPDomain changes the domain in the host names of a lab's new instances.
func (d *Drill) SetDHCPDomain(ctx context.Context, domain string) {
	d.needLab(ctx, "SetDHCPDomain")
	d.must(d.trial.Lab.SetDomainName(ctx, domain))
}

// AnotherClustersCA makes a valid CA that this cluster has nothing to do with, in base64.
func (d *Drill) AnotherClustersCA() string {
	ca, err := lab.AnotherCA()
	d.must(err)
	return ca
}

// A Caller is who calls AWS.
type Caller int

// The callers whose calls can be made to go wrong.
const (
	// NodeRole is the instances: their boot programs, and their tokens at STS.
	NodeRole Caller = iota
	// ClusterRole is the control plane: authenticator, cloud controller and signer.
	ClusterRole
)

// An Effect is what an [AWSFault] does to a call.
type Effect string

// The effects.
const (
	Fails     Effect = "fail"     // an internal error, which clients retry
	Denies    Effect = "deny"     // the caller lacks the permission
	Throttles Effect = "throttle" // the service's own throttling error
	Hangs     Effect = "hang"     // no answer until the fault is over
	Delays    Effect = "delay"    // the usual answer, after Delay
	Blanks    Effect = "blank"    // the usual answer, with Fields empty
)

// An AWSFault scripts calls to a lab's AWS to go wrong.
type AWSFault struct {
	Caller Caller
	// Service is ec2, sts, eks, autoscaling, ssm or imds. Without Action, all its calls are struck.
	Service, Action string
	Effect          Effect
	Delay           time.Duration
	// Fields are text fields of the reply, by their names on the wire.
	Fields []string
	// For ends the fault after so much lab time. Without it, the fault lasts until Lift.
	For time.Duration

	drill  *Drill
	number int
}

// BreakAWS starts a fault. One that could have no effect ends the trial as an error.
func (d *Drill) BreakAWS(ctx context.Context, fault *AWSFault) {
	d.needLab(ctx, "BreakAWS")
	number, err := d.trial.Lab.Inject(ctx, d.labFault(*fault))
	d.must(err)
	fault.drill, fault.number = d, number
}

func (d *Drill) labFault(f AWSFault) lab.Fault {
	caller, known := map[Caller]string{NodeRole: d.settings().NodeRole, ClusterRole: lab.ClusterRole}[f.Caller]
	if !known {
		d.must(errors.New("an AWSFault's Caller must be NodeRole or ClusterRole"))
	}
	return lab.Fault{
		Call:   lab.Call{Caller: caller, Service: f.Service, Action: f.Action},
		Effect: lab.Effect(f.Effect), Delay: f.Delay, Fields: f.Fields, For: f.For,
	}
}

// Lift ends the fault, if it was started.
func (f *AWSFault) Lift(ctx context.Context) {
	if f.drill != nil {
		f.drill.must(f.drill.trial.Lab.Lift(ctx, f.number))
	}
}

// Strike matches once the fault has changed a call.
func (f *AWSFault) Strike() Matcher {
	return newMatcher("the fault to strike a call to "+f.Service, func(s *State) (trial.Observation, error) {
		if f.drill == nil {
			return trial.Saw(false, "it was not started"), nil
		}
		struck, seen, err := fault.Struck(f.drill.trial.Lab, f.number)(s.ctx)
		return trial.Saw(struck, "%s to %s", seen, f.Service), err
	})
}
