package harness

import (
	"context"
	"errors"

	"github.com/eksdrill/eksdrill/harness/internal/fault"
)

// An Event is a moment in a node's life at which a [Fault] can come.
type Event = fault.Event

// The events, in their order.
const (
	BeforeLaunch Event = fault.BeforeLaunch
	OnCSR        Event = fault.OnCSR     // kubelet has made its first CSR
	OnServing    Event = fault.OnServing // logs and exec work
)

// A Fault is one thing that goes wrong, as data for [Drill.Survive]. It brings its own proof.
type Fault = fault.Fault

// Restarts has systemd restart a unit.
func Restarts(unit string, on Event) Fault { return Fault{Kind: fault.Restart, Unit: unit, On: on} }

// IsKilled sends SIGKILL to a unit's main process.
func IsKilled(unit string, on Event) Fault { return Fault{Kind: fault.Kill, Unit: unit, On: on} }

// Reboots reboots the instance.
func Reboots(on Event) Fault { return Fault{Kind: fault.Reboot, On: on} }

// AWSBreaks makes calls to a lab's AWS go wrong, for as long as the fault's For.
func (d *Drill) AWSBreaks(calls AWSFault, on Event) Fault {
	return Fault{Kind: fault.BreakAWS, AWS: d.labFault(calls), On: on}
}

// Survive is a whole trial: a control, and then a node that suffers the faults in
// order and has to serve again by itself. Declare it with [NoHarm] or [HealsWithin].
func (d *Drill) Survive(ctx context.Context, faults ...Fault) {
	if !d.trial.Record.Expected.Heals {
		d.must(errors.New("a trial that calls Survive must expect NoHarm or HealsWithin"))
	}
	d.must(d.trial.RunFaults(ctx, d.Boot.changes(), faults))
}
