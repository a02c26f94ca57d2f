// Package fault holds faults as data: what goes wrong, on which event, and how to
// prove that it did.
package fault

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/eksdrill/eksdrill/harness/internal/lab"
)

// A Kind is a way of going wrong.
type Kind string

// The kinds.
const (
	Restart  Kind = "restart" // systemd restarts Unit
	Kill     Kind = "kill"    // Unit's main process gets SIGKILL
	Reboot   Kind = "reboot"
	BreakAWS Kind = "aws" // calls to a lab's AWS go wrong
)

// An Event is a moment in a node's life.
type Event string

// The events, in their order.
const (
	BeforeLaunch Event = "launch"
	OnCSR        Event = "csr"     // kubelet has made its first CSR
	OnServing    Event = "serving" // logs and exec work
)

// A Fault is one thing that goes wrong.
type Fault struct {
	Kind Kind  `json:"kind"`
	On   Event `json:"on"`
	// Unit is for Restart and Kill.
	Unit string `json:"unit,omitempty"`
	// AWS is for BreakAWS, and must end by itself.
	AWS lab.Fault `json:"aws,omitzero"`
}

func (f Fault) String() string {
	what := map[Kind]string{
		Restart:  f.Unit + " restarts",
		Kill:     f.Unit + " is killed",
		Reboot:   "the instance reboots",
		BreakAWS: f.AWS.Describe(),
	}[f.Kind]
	when := map[Event]string{BeforeLaunch: "as the node launches", OnCSR: "once it has made a CSR", OnServing: "while it serves"}[f.On]
	return what + ", " + when
}

// StopsTheNode reports whether a node cannot serve until Inject has returned.
func (f Fault) StopsTheNode() bool {
	return f.Kind == Reboot || slices.Contains([]string{"kubelet", "containerd"}, strings.TrimSuffix(f.Unit, ".service"))
}

// Validate refuses faults that could have no effect.
func Validate(faults []Fault) error {
	if len(faults) == 0 {
		return errors.New("there is no fault")
	}
	events := []Event{BeforeLaunch, OnCSR, OnServing}
	for i, f := range faults {
		var problem string
		switch takesUnit := f.Kind == Restart || f.Kind == Kill; {
		case !slices.Contains([]Kind{Restart, Kill, Reboot, BreakAWS}, f.Kind):
			problem = fmt.Sprintf("there is no kind %q", f.Kind)
		case !slices.Contains(events, f.On):
			problem = fmt.Sprintf("its event is %q, and must be one of %v", f.On, events)
		case takesUnit != (f.Unit != ""):
			problem = "a restart or a kill needs a unit, and no other kind takes one"
		case f.Kind == BreakAWS && f.AWS.For <= 0:
			problem = "a fault in AWS needs a time after which it ends"
		case f.Kind != BreakAWS && f.On == BeforeLaunch:
			problem = "there is no node before the launch"
		case i > 0 && slices.Index(events, f.On) < slices.Index(events, faults[i-1].On):
			problem = "its event comes before that of the fault above it"
		default:
			continue
		}
		return fmt.Errorf("fault %d: %s", i+1, problem)
	}
	return nil
}
