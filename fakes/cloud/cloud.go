// Package cloud is a fake of the AWS APIs that an EKS node and its cluster use,
// served over their wire protocols. It decides from each request and its own
// state alone.
package cloud

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/netip"
	"sync"
	"time"
)

// Clock is the time that the fake's delays run on.
type Clock interface {
	Now() time.Duration
	Date() time.Time
	Sleep(ctx context.Context, d time.Duration) error
	// Hold keeps the clock from skipping until release is called.
	Hold() (release func())
}

// Machines gives instances something to run on.
type Machines interface {
	// Run boots a machine, serves metadata inside it, and returns when it has
	// powered off or ctx has ended and the machine is gone.
	Run(ctx context.Context, machine Machine, metadata http.Handler)
}

// A Machine is what Machines needs to know of an instance.
type Machine struct {
	InstanceID string
	ImageID    string
	Hostname   string
	IP         netip.Addr
}

// Config describes the one account, network and cluster that the fake holds.
type Config struct {
	Account, Region string
	// Subnet is a /24. Instances get its addresses from the tenth on.
	Subnet   netip.Prefix
	Images   []Image
	Cluster  Cluster
	Quirks   Quirks
	Clock    Clock
	Machines Machines
	// Note is told of each thing that the model decides, or has delayed for so long.
	Note func(what string, took time.Duration)
	// AccessEntriesChanged is told of every access entry, whenever one changes.
	AccessEntriesChanged func([]AccessEntry)
}

// Quirks are the habits of real AWS that a client has to allow for.
type Quirks struct {
	// Consistency is how long a new instance or command stays unknown to reads.
	Consistency time.Duration
	// AgentDelay is how long after launch SSM starts to accept an instance.
	AgentDelay time.Duration
	// ThrottleEvery throttles each nth call of each action by an IAM user.
	ThrottleEvery int
	// PageSize cuts every listing into pages of at most this many items.
	PageSize int
}

// Cloud is the fake. It is an http.Handler for all its services at once.
type Cloud struct {
	config   Config
	lifetime context.Context //nolint:containedctx // bounds the machines, which outlive the requests that launch them
	running  sync.WaitGroup

	mu            sync.Mutex
	identities    map[string]identity // by access key
	faults        []*activeFault
	calls         map[Call]int
	cluster       Cluster
	accessEntries []AccessEntry
	subnet        subnet
	instances     []*instance
	templates     []*launchTemplate
	groups        []*group
	commands      map[string]*command
	domainName    string
}

// New returns a fake whose machines run until ctx ends.
func New(ctx context.Context, config Config) *Cloud {
	return &Cloud{
		config:     config,
		lifetime:   ctx,
		identities: map[string]identity{},
		calls:      map[Call]int{},
		cluster:    config.Cluster,
		subnet:     subnet{SubnetID, VPCID, config.Region + "a", config.Subnet.String(), ipName},
		commands:   map[string]*command{},
	}
}

// Wait returns once every machine is gone, which follows the end of New's context.
func (c *Cloud) Wait() { c.running.Wait() }

// The fixed resources of the fake's network.
const (
	VPCID           = "vpc-0123456789abcdef0"
	SubnetID        = "subnet-0123456789abcdef0"
	SecurityGroupID = "sg-0123456789abcdef0"
)

func (c *Cloud) zone() string { return c.subnet.Zone }

// newID returns an identifier in EC2's style, such as i-0123456789abcdef0.
func newID(prefix string) string {
	random := make([]byte, 8)
	rand.Read(random)
	return fmt.Sprintf("%s-0%x", prefix, random)
}

// after runs act under the lock once d has passed on the clock.
func (c *Cloud) after(d time.Duration, act func()) {
	c.running.Go(func() {
		if c.config.Clock.Sleep(c.lifetime, d) == nil {
			c.mu.Lock()
			defer c.mu.Unlock()
			act()
		}
	})
}
