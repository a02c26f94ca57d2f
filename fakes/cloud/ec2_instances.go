package cloud

import (
	"cmp"
	"encoding/base64"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/eksdrill/eksdrill/fakes/node"
	"github.com/eksdrill/eksdrill/internal/userdata"
)

func ec2Actions() map[string]handler {
	return map[string]handler{
		"RunInstances":                   runInstances,
		"DescribeInstances":              describeInstances,
		"TerminateInstances":             terminateInstances,
		"RebootInstances":                rebootInstances,
		"DescribeImages":                 describeImages,
		"DescribeSubnets":                describeSubnets,
		"ModifySubnetAttribute":          modifySubnetAttribute,
		"DescribeAvailabilityZones":      describeAvailabilityZones,
		"DescribeInstanceTypes":          describeInstanceTypes,
		"DescribeInstanceTopology":       func(*Cloud, *request) (reply, *apiError) { return empty{}, nil },
		"CreateLaunchTemplate":           createLaunchTemplate,
		"DescribeLaunchTemplateVersions": describeLaunchTemplateVersions,
	}
}

func parseLaunchSpec(p params) (launchSpec, *apiError) {
	spec := launchSpec{
		imageID:          p.get("ImageId"),
		instanceType:     p.get("InstanceType"),
		subnetID:         cmp.Or(p.get("SubnetId"), p.get("NetworkInterface.1.SubnetId")),
		profile:          cmp.Or(p.get("IamInstanceProfile.Arn"), p.get("IamInstanceProfile.Name")),
		hostnameType:     p.get("PrivateDnsNameOptions.HostnameType"),
		userData:         p.get("UserData"),
		shutdownBehavior: p.get("InstanceInitiatedShutdownBehavior"),
		tags:             map[string]string{},
	}
	for _, specification := range p.items("TagSpecification") {
		if specification.get("ResourceType") == "instance" {
			for _, tag := range specification.items("Tag") {
				spec.tags[tag.get("Key")] = tag.get("Value")
			}
		}
	}
	switch data, err := base64.StdEncoding.DecodeString(spec.userData); {
	case err != nil:
		return spec, badRequest("InvalidParameterValue", "Invalid BASE64 encoding of user data.")
	case len(data) > userdata.MaxSize:
		return spec, badRequest("InvalidParameterValue", "User data is limited to %d bytes", userdata.MaxSize)
	}
	return spec, nil
}

func runInstances(c *Cloud, r *request) (reply, *apiError) {
	spec, failed := parseLaunchSpec(r.params)
	if failed != nil {
		return nil, failed
	}
	if reference := r.params.under("LaunchTemplate"); len(reference) > 0 {
		template, failed := c.template(reference)
		if failed != nil {
			return nil, failed
		}
		spec = spec.over(template.spec)
	}
	if spec.profile != "" {
		c.requires(r, "iam", "PassRole")
	}
	if len(spec.tags) > 0 {
		c.requires(r, "ec2", "CreateTags")
	}
	count, err := strconv.Atoi(r.params.get("MaxCount"))
	if err != nil || count < 1 {
		return nil, badRequest("MissingParameter", "The request must contain the parameter MaxCount")
	}
	token := r.params.get("ClientToken")
	launched := slices.DeleteFunc(slices.Clone(c.instances), func(i *instance) bool { return token == "" || i.clientToken != token })
	for len(launched) < count {
		next, failed := c.launch(spec)
		if failed != nil {
			return nil, failed
		}
		next.clientToken = token
		launched = append(launched, next)
	}
	return c.reservation(launched...), nil
}

func describeInstances(c *Cloud, r *request) (reply, *apiError) {
	instances := c.visible()
	if ids := r.params.list("InstanceId"); ids != nil {
		if r.params.get("MaxResults") != "" {
			return nil, badRequest("InvalidParameterCombination", "The parameter instancesSet cannot be used with the parameter maxResults")
		}
		var failed *apiError
		if instances, failed = c.find(ids...); failed != nil {
			return nil, failed
		}
	}
	instances, failed := filter(instances, r.params, (*instance).attribute)
	if failed != nil {
		return nil, failed
	}
	var answer struct {
		Reservations []reservationXML `xml:"reservationSet>item"`
		NextToken    string           `xml:"nextToken,omitempty"`
	}
	if r.params.get("InstanceId.1") == "" {
		limit, _ := strconv.Atoi(r.params.get("MaxResults"))
		instances, answer.NextToken, failed = page(c, instances, r.params.get("NextToken"), limit)
	}
	for _, found := range instances {
		answer.Reservations = append(answer.Reservations, c.reservation(found))
	}
	return answer, failed
}

func (i *instance) attribute(name string) (values []string, known bool) {
	if key, isTag := strings.CutPrefix(name, "tag:"); isTag {
		if value, has := i.tags[key]; has {
			return []string{value}, true
		}
		return nil, true
	}
	values, known = map[string][]string{
		"instance-id":         {i.id},
		"instance-state-name": {i.state.Name},
		"image-id":            {i.imageID},
		"subnet-id":           {i.subnetID},
		"vpc-id":              {VPCID},
		"private-dns-name":    {i.dnsName},
		"private-ip-address":  {i.ip.String()},
		"tag-key":             slices.Collect(maps.Keys(i.tags)),
	}[name]
	return values, known
}

// filter keeps the items that have one of the values of every filter.
func filter[T any](items []T, p params, attribute func(T, string) ([]string, bool)) ([]T, *apiError) {
	var failed *apiError
	for _, f := range p.items("Filter") {
		patterns := f.list("Value")
		for i, pattern := range patterns {
			patterns[i] = strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(pattern))
		}
		wanted, err := regexp.Compile("^(" + strings.Join(patterns, "|") + ")$")
		items = slices.DeleteFunc(slices.Clone(items), func(item T) bool {
			values, known := attribute(item, f.get("Name"))
			if !known || err != nil {
				failed = badRequest("InvalidParameterValue", "The filter '%s' is invalid", f.get("Name"))
				return true
			}
			return !slices.ContainsFunc(values, wanted.MatchString)
		})
	}
	return items, failed
}

func terminateInstances(c *Cloud, r *request) (reply, *apiError) {
	type change struct {
		ID       string `xml:"instanceId"`
		Previous state  `xml:"previousState"`
		Current  state  `xml:"currentState"`
	}
	var answer struct {
		Changes []change `xml:"instancesSet>item"`
	}
	instances, failed := c.find(r.params.list("InstanceId")...)
	for _, found := range instances {
		previous := found.state
		found.terminate()
		answer.Changes = append(answer.Changes, change{found.id, previous, found.state})
	}
	return answer, failed
}

func rebootInstances(c *Cloud, r *request) (reply, *apiError) {
	instances, failed := c.find(r.params.list("InstanceId")...)
	for _, found := range instances {
		found.deliver(node.Command{Script: "reboot"})
	}
	return empty{}, failed
}

type tagXML struct {
	Key   string `xml:"key"`
	Value string `xml:"value"`
}

type reservationXML struct {
	ID        string        `xml:"reservationId"`
	Owner     string        `xml:"ownerId"`
	Instances []instanceXML `xml:"instancesSet>item"`
}

type instanceXML struct {
	ID           string         `xml:"instanceId"`
	ImageID      string         `xml:"imageId"`
	Type         string         `xml:"instanceType"`
	State        state          `xml:"instanceState"`
	Reason       string         `xml:"stateReason>code,omitempty"`
	Zone         string         `xml:"placement>availabilityZone"`
	LaunchTime   time.Time      `xml:"launchTime"`
	Profile      string         `xml:"iamInstanceProfile>arn"`
	HostnameType string         `xml:"privateDnsNameOptions>hostnameType"`
	Tags         []tagXML       `xml:"tagSet>item"`
	DNSName      string         `xml:"privateDnsName"`
	IP           string         `xml:"privateIpAddress,omitempty"`
	PublicIP     string         `xml:"ipAddress,omitempty"`
	VPCID        string         `xml:"vpcId,omitempty"`
	SubnetID     string         `xml:"subnetId,omitempty"`
	Interfaces   []interfaceXML `xml:"networkInterfaceSet>item"`
}

type interfaceXML struct {
	Status      string `xml:"status"`
	DeviceIndex int    `xml:"attachment>deviceIndex"`
	IP          string `xml:"privateIpAddressesSet>item>privateIpAddress"`
}

func (c *Cloud) reservation(instances ...*instance) reservationXML {
	reservation := reservationXML{ID: "r" + instances[0].id[1:], Owner: c.config.Account}
	for _, i := range instances {
		described := instanceXML{
			ID: i.id, ImageID: i.imageID, Type: i.instanceType, State: i.state, Reason: i.reason, Zone: c.zone(), LaunchTime: i.launchTime,
			Profile: strings.Replace(i.role.String(), ":role/", ":instance-profile/", 1), HostnameType: i.hostnameType,
		}
		for _, key := range slices.Sorted(maps.Keys(i.tags)) {
			described.Tags = append(described.Tags, tagXML{key, i.tags[key]})
		}
		if i.state != terminated {
			described.DNSName, described.IP, described.VPCID, described.SubnetID = i.dnsName, i.ip.String(), VPCID, i.subnetID
			described.Interfaces = []interfaceXML{{Status: "in-use", IP: i.ip.String()}}
			if i.publicIP.IsValid() {
				described.PublicIP = i.publicIP.String()
			}
		}
		reservation.Instances = append(reservation.Instances, described)
	}
	return reservation
}
