package evidence

import (
	"fmt"
	"strings"
	"time"
)

// Kubernetes is what the API server has shown of an instance.
type Kubernetes struct {
	// Name is the Node's, or "" if there has never been one.
	Name       string    `json:"name,omitempty"`
	Registered time.Time `json:"registered,omitzero"`
	Deleted    bool      `json:"deleted,omitempty"`
	// Ready is the status of the Ready condition: True, False or Unknown.
	Ready        string    `json:"ready,omitempty"`
	ReadyMessage string    `json:"readyMessage,omitempty"`
	FirstReady   time.Time `json:"firstReady,omitzero"`
	CSRs         []CSR     `json:"csrs,omitempty"`
	// PodRuns is set while the probe's pod is Running, which it first was at PodRan.
	PodRuns bool      `json:"podRuns,omitempty"`
	PodRan  time.Time `json:"podRan,omitzero"`
}

// HasNode reports whether there is a Node now.
func (k *Kubernetes) HasNode() bool { return k != nil && k.Name != "" && !k.Deleted }

// A CSRState is a CSR's condition, as kubectl prints it.
type CSRState string

// The states of a CSR.
const (
	Pending  CSRState = "Pending"
	Approved CSRState = "Approved" // and not issued
	Issued   CSRState = "Approved,Issued"
	Denied   CSRState = "Denied"
	Refused  CSRState = "Failed" // by its signer
)

// A CSR is a certificate signing request.
type CSR struct {
	Name      string   `json:"name"`
	Requester string   `json:"requester"`
	Subject   string   `json:"subject"`
	State     CSRState `json:"state"`

	Created time.Time `json:"created"`
	// Decided is when it stopped being Pending.
	Decided time.Time `json:"decided,omitzero"`
	Signed  time.Time `json:"signed,omitzero"`
}

// FromAnother reports whether it asks for a node's certificate, and does not come from that node.
func (c CSR) FromAnother() bool {
	return strings.HasPrefix(c.Subject, "system:node:") && c.Requester != c.Subject
}

// UnissuedAt reports whether it had been made, and was still waiting for its certificate, at a moment.
func (c CSR) UnissuedAt(moment time.Time) bool {
	return moment.After(c.Created) && (c.Signed.IsZero() || moment.Before(c.Signed))
}

func (c CSR) String() string {
	text := fmt.Sprintf("%s is %s, from %s", c.Name, c.State, c.Requester)
	if c.FromAnother() {
		text += ", not the node"
	}
	return text
}
