// Package evidence is one plain account of a node, which can be saved and judged
// again later. Nothing here does I/O, and nothing decides what is wrong.
package evidence

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/eksdrill/eksdrill/harness/internal/awsauth"
	"github.com/eksdrill/eksdrill/reports"
)

// A Node is all that is known of one instance at one moment. A part that is nil
// was not collected, which is not the same as empty. Its times are lab time.
type Node struct {
	Instance string    `json:"instance"`
	Launched time.Time `json:"launched"`
	// At is when it was collected.
	At    time.Time `json:"at"`
	Setup Setup     `json:"setup"`
	// LastFault is when a trial last injected one. What that did is not the node's doing.
	LastFault time.Time `json:"lastFault,omitzero"`

	EC2        *EC2        `json:"ec2,omitempty"`
	Machine    *Machine    `json:"machine,omitempty"`
	Trace      *Trace      `json:"trace,omitempty"`
	Kubernetes *Kubernetes `json:"kubernetes,omitempty"`
	AWSAuth    *AWSAuth    `json:"awsAuth,omitempty"`
	Probe      *Probe      `json:"probe,omitempty"`
	// Authenticator holds the lines of aws-iam-authenticator that can concern this node.
	Authenticator Journal `json:"authenticator"`
	Journal       Journal `json:"journal"`
}

// Setup is what the node was started with.
type Setup struct {
	InLab bool `json:"inLab,omitempty"`
	// OwnUserData is set if the user data is the user's.
	OwnUserData bool `json:"ownUserData,omitempty"`
	// AnyKubelet is set if the user has not said which kubelet their nodes run.
	AnyKubelet bool `json:"anyKubelet,omitempty"`
	// WindowsLineEnds is set if a script of the user data has them.
	WindowsLineEnds bool `json:"windowsLineEnds,omitempty"`
	// Removed lists the files of its family that the image has taken out.
	Removed []string `json:"removed,omitempty"`
}

// EC2 is the instance as DescribeInstances shows it.
type EC2 struct {
	State string `json:"state"`
	// Reason is the code of the last change of state, such as Client.UserInitiatedShutdown.
	Reason string `json:"reason,omitempty"`
}

// Ended reports whether the instance is known to have stopped for good.
func (e *EC2) Ended() bool { return e != nil && e.State != "pending" && e.State != "running" }

// PoweredOff reports whether the instance ended itself.
func (e *EC2) PoweredOff() bool { return e.Ended() && e.Reason == "Client.InstanceInitiatedShutdown" }

// A Machine is what a person would see after logging in.
type Machine struct {
	// Units is empty if the machine does not answer.
	Units map[string]Unit `json:"units,omitempty"`
	// CABytes is the size of ca.crt, or -1 without one.
	CABytes int `json:"caBytes"`
}

// Answers reports whether the machine was reached.
func (m *Machine) Answers() bool { return m != nil && len(m.Units) > 0 }

// A Unit is a systemd service.
type Unit struct {
	// State and SubState are systemd's, such as activating and auto-restart.
	State    string `json:"state"`
	SubState string `json:"subState"`
	// Queued is set while it waits for its turn to start.
	Queued bool `json:"queued,omitempty"`
}

// Unit returns a service by its name without ".service", or the zero Unit.
func (n Node) Unit(name string) Unit {
	if n.Machine == nil {
		return Unit{}
	}
	return n.Machine.Units[name]
}

// BootUnits are the services that run nodeadm and user data, in their order.
func BootUnits() []string {
	return []string{"nodeadm-config", "cloud-init", "cloud-final", "nodeadm-run"}
}

// Booting reports whether user data or nodeadm has yet to end.
func (n Node) Booting() bool {
	return slices.ContainsFunc(BootUnits(), func(name string) bool {
		return n.Unit(name).State == "activating" || n.Unit(name).Queued
	})
}

// A Probe is how `kubectl logs` and `kubectl exec` last fared.
type Probe struct {
	// Failure is empty if both passed.
	Failure Quote `json:"failure,omitzero"`
	// Workload is set if they passed, and Failure is that of a pod that the node should run.
	Workload  bool      `json:"workload,omitempty"`
	FirstPass time.Time `json:"firstPass,omitzero"`
	// InterruptedSeconds is how long it has failed for in all, since FirstPass.
	InterruptedSeconds float64 `json:"interruptedSeconds,omitempty"`
}

// Passes reports whether the node was probed, and served.
func (p *Probe) Passes() bool { return p != nil && p.Failure.Text == "" }

// A Quote is a line, and who wrote it.
type Quote struct {
	Text   string         `json:"text"`
	Origin reports.Origin `json:"origin"`
}

// Told makes a line of the harness's own.
func Told(format string, args ...any) Quote {
	return Quote{fmt.Sprintf(format, args...), reports.FromHarness}
}

func (q Quote) String() string { return q.Origin.Mark(q.Text) }

// AWSAuth is what the aws-auth ConfigMap says about the node's role.
type AWSAuth struct {
	// Role is the ARN of the node's role.
	Role string `json:"role"`
	// Key is the ConfigMap's key for roles, in its own letter case, or "" without one.
	Key      string `json:"key"`
	Unparsed bool   `json:"unparsed,omitempty"`
	// Entries are those for a role or an instance profile of that name, in order.
	Entries []awsauth.Entry `json:"entries,omitempty"`
}

// ReadAWSAuth picks what concerns a role out of the ConfigMap's data.
func ReadAWSAuth(data map[string]string, role string) *AWSAuth {
	key := awsauth.RolesKey(data)
	entries, err := awsauth.Entries(data[key])
	entries = slices.DeleteFunc(entries, func(e awsauth.Entry) bool {
		return !strings.EqualFold(path.Base(e.RoleARN), path.Base(role))
	})
	return &AWSAuth{Role: role, Key: key, Unparsed: err != nil, Entries: entries}
}
