package cloud

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws/arn"

	"github.com/eksdrill/eksdrill/fakes/node"
)

const (
	ipName       = "ip-name"
	resourceName = "resource-name"
)

type state struct {
	Code int    `xml:"code"`
	Name string `xml:"name"`
}

var (
	running      = state{16, "running"}
	shuttingDown = state{32, "shutting-down"}
	terminated   = state{48, "terminated"}
	stopped      = state{80, "stopped"}
)

// launchSpec is what RunInstances, a launch template or both say about an instance.
type launchSpec struct {
	imageID, instanceType, subnetID string
	profile                         string // a name or an ARN
	hostnameType                    string
	userData                        string // base64
	shutdownBehavior                string
	tags                            map[string]string
}

// over fills what s leaves open from base.
func (s launchSpec) over(base launchSpec) launchSpec {
	tags := map[string]string{}
	maps.Copy(tags, base.tags)
	maps.Copy(tags, s.tags)
	return launchSpec{
		cmp.Or(s.imageID, base.imageID), cmp.Or(s.instanceType, base.instanceType), cmp.Or(s.subnetID, base.subnetID),
		cmp.Or(s.profile, base.profile), cmp.Or(s.hostnameType, base.hostnameType), cmp.Or(s.userData, base.userData),
		cmp.Or(s.shutdownBehavior, base.shutdownBehavior), tags,
	}
}

type instance struct {
	launchSpec
	id, clientToken string
	ip, publicIP    netip.Addr
	dnsName         string
	hostname        string
	role            arn.ARN
	state           state
	// reason is why it left the state running.
	reason         string
	gone           chan struct{} // closed once its machine is
	launchTime     time.Time
	launchedAt     time.Duration // on the clock
	powerOff       context.CancelFunc
	metadataTokens map[string]bool
	agent          string // names the run of the SSM agent that last called
	taken          []node.Command
	inbox          chan node.Command
}

const (
	firstHost = 10
	lastHost  = 250
)

func (c *Cloud) launch(spec launchSpec) (*instance, *apiError) {
	spec = spec.over(launchSpec{instanceType: "m5.large", subnetID: SubnetID, shutdownBehavior: "stop"})
	if failed := c.findSubnet(spec.subnetID); failed != nil {
		return nil, failed
	}
	image, failed := c.image(spec.imageID)
	if failed != nil {
		return nil, failed
	}
	if architectureOf(spec.instanceType) != image.Architecture {
		return nil, badRequest("InvalidParameterValue", "The architecture '%s' of the specified instance type does not match the architecture '%s' of the specified AMI.", architectureOf(spec.instanceType), image.Architecture)
	}
	if firstHost+len(c.instances) > lastHost {
		return nil, badRequest("InsufficientFreeAddressesInSubnet", "There are not enough free addresses in subnet '%s'.", spec.subnetID)
	}
	address := c.config.Subnet.Addr().As4()
	address[3] = byte(firstHost + len(c.instances))
	spec.hostnameType = cmp.Or(spec.hostnameType, c.subnet.HostnameType)
	launched := &instance{
		launchSpec: spec, id: newID("i"), ip: netip.AddrFrom4(address), role: c.roleOf(spec.profile),
		state: running, launchTime: c.config.Clock.Date().UTC(), launchedAt: c.config.Clock.Now(),
		metadataTokens: map[string]bool{}, inbox: make(chan node.Command, 64), gone: make(chan struct{}),
	}
	name := "ip-" + strings.ReplaceAll(launched.ip.String(), ".", "-")
	if spec.hostnameType == resourceName {
		name = launched.id
	}
	domain := c.config.Region + ".compute.internal"
	launched.dnsName, launched.hostname = name+"."+domain, name+"."+cmp.Or(c.domainName, domain)
	c.instances = append(c.instances, launched)
	c.powerOn(launched)
	return launched, nil
}

// roleOf takes an instance profile to hold the role of the same name and path.
func (c *Cloud) roleOf(profile string) arn.ARN {
	role, err := arn.Parse(profile)
	if err != nil {
		return c.iamARN("role/" + profile)
	}
	role.Resource = strings.Replace(role.Resource, "instance-profile/", "role/", 1)
	return role
}

func (c *Cloud) powerOn(i *instance) {
	var power context.Context
	power, i.powerOff = context.WithCancel(c.lifetime)
	c.running.Go(func() {
		c.config.Machines.Run(power, Machine{i.id, i.imageID, i.hostname, i.ip}, c.metadataHandler(i))
		c.mu.Lock()
		defer c.mu.Unlock()
		i.powerOff()
		close(i.gone)
		i.reason = cmp.Or(i.reason, "Client.InstanceInitiatedShutdown")
		if i.state == running && i.shutdownBehavior != "terminate" {
			i.state = stopped
		} else {
			i.state = terminated
		}
		if i.tags[groupTag] != "" {
			c.reconcileGroupsAfter(GroupHealthCheck, "to notice an instance that has ended")
		}
	})
}

func (i *instance) terminate() {
	switch i.state {
	case running:
		i.state, i.reason = shuttingDown, "Client.UserInitiatedShutdown"
		i.powerOff()
	case stopped:
		i.state = terminated
	}
}

// visible leaves out the instances that eventual consistency still hides.
func (c *Cloud) visible() []*instance {
	return slices.DeleteFunc(slices.Clone(c.instances), func(i *instance) bool {
		return c.config.Clock.Now() < i.launchedAt+c.config.Quirks.Consistency
	})
}

// find fails as a whole if one id is unknown, as EC2 does.
func (c *Cloud) find(ids ...string) ([]*instance, *apiError) {
	visible := c.visible()
	var found []*instance
	for _, id := range ids {
		index := slices.IndexFunc(visible, func(i *instance) bool { return i.id == id })
		if index < 0 {
			return nil, badRequest("InvalidInstanceID.NotFound", "The instance ID '%s' does not exist", id)
		}
		found = append(found, visible[index])
	}
	return found, nil
}

// SetDomainName sets the domain that DHCP gives to instances launched from now on.
func (c *Cloud) SetDomainName(domain string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.domainName = domain
}

// AssignPublicIP gives an instance a public address, from a range kept for documentation.
func (c *Cloud) AssignPublicIP(id string) (netip.Addr, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	found, failed := c.find(id)
	if failed != nil {
		return netip.Addr{}, fmt.Errorf("%s: %s", failed.code, failed.message)
	}
	found[0].publicIP = netip.AddrFrom4([4]byte{203, 0, 113, found[0].ip.As4()[3]})
	return found[0].publicIP, nil
}
