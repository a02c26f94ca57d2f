package harness

import (
	"context"
	"time"

	"github.com/eksdrill/eksdrill/harness/internal/lab"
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
	if d.cluster.Lab != nil && d.settings.Controller == "reported" {
		d.SetRules(ctx, rules)
	}
}

// SetRules changes the controller's rules in a lab, where they are the fault itself.
func (d *Drill) SetRules(ctx context.Context, rules Rules) {
	d.needLab(ctx, "SetRules")
	model := lab.Rules{PassOverOneIn: rules.PassOverOneIn, Seed: d.settings.Seed, RefuseResourceNames: rules.RefuseResourceNames, HoldRepeat: rules.HoldRepeat}
	d.must(d.cluster.Lab.SetRules(ctx, model))
	d.trial.Modelled = append(d.trial.Modelled, model.Describe()...)
}

// SetClusterStatus changes what DescribeCluster reports in a lab: CREATING or ACTIVE.
func (d *Drill) SetClusterStatus(ctx context.Context, status string) {
	d.needLab(ctx, "SetClusterStatus")
	d.must(d.cluster.Lab.SetClusterStatus(ctx, status))
}

// SetDHCPDomain changes the domain in the host names of a lab's new instances.
func (d *Drill) SetDHCPDomain(ctx context.Context, domain string) {
	d.needLab(ctx, "SetDHCPDomain")
	d.must(d.cluster.Lab.SetDomainName(ctx, domain))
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

// BreakAWS starts a fault.
func (d *Drill) BreakAWS(ctx context.Context, fault *AWSFault) {
	d.needLab(ctx, "BreakAWS")
	caller := map[Caller]string{NodeRole: d.settings.NodeRole, ClusterRole: lab.ClusterRole}[fault.Caller]
	number, err := d.cluster.Lab.Inject(ctx, lab.Fault{
		Call:   lab.Call{Caller: caller, Service: fault.Service, Action: fault.Action},
		Effect: lab.Effect(fault.Effect), Delay: fault.Delay, Fields: fault.Fields, For: fault.For,
	})
	d.must(err)
	fault.drill, fault.number = d, number
}

// Lift ends the fault, if it was started.
func (f *AWSFault) Lift(ctx context.Context) {
	if f.drill != nil {
		f.drill.must(f.drill.cluster.Lab.Lift(ctx, f.number))
	}
}

// Strike matches once the fault has struck a call.
func (f *AWSFault) Strike() Matcher {
	return matcher{"the fault to strike a call to " + f.Service, func(s *State) testimony {
		if f.drill == nil {
			return saw(false, "it was not started")
		}
		hits, err := f.drill.cluster.Lab.Hits(s.ctx, f.number)
		f.drill.must(err)
		return saw(hits > 0, "it has struck %d calls to %s", hits, f.Service)
	}}
}
