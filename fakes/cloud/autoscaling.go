package cloud

import (
	"fmt"
	"slices"
	"strconv"
	"time"
)

// How long a group takes to act on what it is told, and to notice by itself that
// an instance has ended.
const (
	GroupReaction    = 10 * time.Second
	GroupHealthCheck = 3 * time.Minute
)

const groupTag = "aws:autoscaling:groupName"

// A group checks only EC2's view of an instance, and so keeps one whose kubelet has failed.
type group struct {
	name      string
	spec      launchSpec
	desired   int
	members   []*instance
	unhealthy map[*instance]bool
}

func autoScalingActions() map[string]handler {
	return map[string]handler{
		"CreateAutoScalingGroup":              createGroup,
		"DescribeAutoScalingGroups":           describeGroups,
		"SetDesiredCapacity":                  setDesiredCapacity,
		"SetInstanceHealth":                   setInstanceHealth,
		"TerminateInstanceInAutoScalingGroup": terminateInGroup,
	}
}

func (c *Cloud) reconcileGroupsAfter(delay time.Duration, purpose string) {
	c.after(delay, func() {
		before := len(c.instances)
		for _, g := range c.groups {
			_ = c.reconcile(g) // as on AWS, a launch that fails leaves the group short
		}
		if len(c.instances) > before {
			c.config.Note(fmt.Sprintf("the Auto Scaling group takes %.0fs %s", delay.Seconds(), purpose), delay)
		}
	})
}

func (c *Cloud) reconcile(g *group) *apiError {
	var kept []*instance
	for _, member := range g.members {
		if member.state == running && !g.unhealthy[member] && len(kept) < g.desired {
			kept = append(kept, member)
		} else {
			member.terminate()
		}
	}
	for g.members = kept; len(g.members) < g.desired; {
		launched, failed := c.launch(g.spec)
		if failed != nil {
			return failed
		}
		g.members = append(g.members, launched)
	}
	return nil
}

func createGroup(c *Cloud, r *request) (reply, *apiError) {
	name := r.params.get("AutoScalingGroupName")
	if slices.ContainsFunc(c.groups, func(g *group) bool { return g.name == name }) {
		return nil, badRequest("AlreadyExists", "AutoScalingGroup by this name already exists - A group with the name %s already exists", name)
	}
	template, failed := c.template(r.params.under("LaunchTemplate"))
	if failed != nil {
		return nil, badRequest("ValidationError", "%s", failed.message)
	}
	desired, err := strconv.Atoi(r.params.get("DesiredCapacity"))
	if err != nil {
		desired, _ = strconv.Atoi(r.params.get("MinSize"))
	}
	own := launchSpec{subnetID: r.params.get("VPCZoneIdentifier"), tags: map[string]string{groupTag: name}}
	created := &group{name: name, spec: own.over(template.spec), desired: desired, unhealthy: map[*instance]bool{}}
	c.groups = append(c.groups, created)
	return empty{}, c.reconcile(created)
}

func describeGroups(c *Cloud, r *request) (reply, *apiError) {
	type member struct {
		ID                           string `xml:"InstanceId"`
		HealthStatus, LifecycleState string
	}
	type description struct {
		AutoScalingGroupName string
		DesiredCapacity      int
		Instances            []member `xml:"Instances>member"`
	}
	var all []description
	names := r.params.list("AutoScalingGroupNames.member")
	for _, g := range c.groups {
		if names != nil && !slices.Contains(names, g.name) {
			continue
		}
		described := description{AutoScalingGroupName: g.name, DesiredCapacity: g.desired}
		for _, i := range g.members {
			health := "Healthy"
			if g.unhealthy[i] || i.state != running {
				health = "Unhealthy"
			}
			described.Instances = append(described.Instances, member{i.id, health, "InService"})
		}
		all = append(all, described)
	}
	limit, _ := strconv.Atoi(r.params.get("MaxRecords"))
	groups, next, failed := page(c, all, r.params.get("NextToken"), limit)
	return struct {
		Groups    []description `xml:"AutoScalingGroups>member"`
		NextToken string        `xml:",omitempty"`
	}{groups, next}, failed
}

func setDesiredCapacity(c *Cloud, r *request) (reply, *apiError) {
	index := slices.IndexFunc(c.groups, func(g *group) bool { return g.name == r.params.get("AutoScalingGroupName") })
	desired, err := strconv.Atoi(r.params.get("DesiredCapacity"))
	if index < 0 || err != nil {
		return nil, badRequest("ValidationError", "AutoScalingGroup name not found, or no DesiredCapacity")
	}
	c.groups[index].desired = desired
	c.reconcileGroupsAfter(GroupReaction, "to act")
	return empty{}, nil
}

// withMember changes the group of the request's instance, which then reacts.
func (c *Cloud) withMember(r *request, change func(*group, *instance)) (reply, *apiError) {
	for _, g := range c.groups {
		for _, member := range g.members {
			if member.id == r.params.get("InstanceId") {
				change(g, member)
				c.reconcileGroupsAfter(GroupReaction, "to act")
				return empty{}, nil
			}
		}
	}
	return nil, badRequest("ValidationError", "Instance Id not found - No managed instance found for instance ID: %s", r.params.get("InstanceId"))
}

func setInstanceHealth(c *Cloud, r *request) (reply, *apiError) {
	return c.withMember(r, func(g *group, i *instance) { g.unhealthy[i] = r.params.get("HealthStatus") == "Unhealthy" })
}

func terminateInGroup(c *Cloud, r *request) (reply, *apiError) {
	return c.withMember(r, func(g *group, i *instance) {
		i.terminate()
		if r.params.get("ShouldDecrementDesiredCapacity") == "true" {
			g.desired--
		}
	})
}
