package cloud

import (
	"regexp"
	"slices"
)

// An Image is an AMI.
type Image struct {
	ID           string `xml:"imageId"`
	Name         string `xml:"name"`
	Architecture string `xml:"architecture"`
	// Parameter is the SSM parameter that holds its id, if any.
	Parameter string `xml:"-"`
}

func (c *Cloud) image(id string) (Image, *apiError) {
	index := slices.IndexFunc(c.config.Images, func(image Image) bool { return image.ID == id })
	if index < 0 {
		return Image{}, badRequest("InvalidAMIID.NotFound", "The image id '[%s]' does not exist", id)
	}
	return c.config.Images[index], nil
}

func describeImages(c *Cloud, r *request) (reply, *apiError) {
	var images []Image
	for _, id := range r.params.list("ImageId") {
		image, failed := c.image(id)
		if failed != nil {
			return nil, failed
		}
		images = append(images, image)
	}
	if images == nil {
		images = c.config.Images
	}
	images, failed := filter(images, r.params, func(image Image, name string) ([]string, bool) {
		value, known := map[string]string{"image-id": image.ID, "name": image.Name, "architecture": image.Architecture}[name]
		return []string{value}, known
	})
	return struct {
		Images []Image `xml:"imagesSet>item"`
	}{images}, failed
}

type subnet struct {
	ID           string `xml:"subnetId"`
	VPCID        string `xml:"vpcId"`
	Zone         string `xml:"availabilityZone"`
	CIDR         string `xml:"cidrBlock"`
	HostnameType string `xml:"privateDnsNameOptionsOnLaunch>hostnameType"`
}

func (c *Cloud) findSubnet(id string) *apiError {
	if id != c.subnet.ID {
		return badRequest("InvalidSubnetID.NotFound", "The subnet ID '%s' does not exist", id)
	}
	return nil
}

func describeSubnets(c *Cloud, r *request) (reply, *apiError) {
	for _, id := range r.params.list("SubnetId") {
		if failed := c.findSubnet(id); failed != nil {
			return nil, failed
		}
	}
	return struct {
		Subnet subnet `xml:"subnetSet>item"`
	}{c.subnet}, nil
}

func modifySubnetAttribute(c *Cloud, r *request) (reply, *apiError) {
	if failed := c.findSubnet(r.params.get("SubnetId")); failed != nil {
		return nil, failed
	}
	hostnameType := r.params.get("PrivateDnsHostnameTypeOnLaunch")
	if hostnameType != ipName && hostnameType != resourceName {
		return nil, badRequest("InvalidParameterValue", "Only PrivateDnsHostnameTypeOnLaunch can be set, to %s or %s.", ipName, resourceName)
	}
	c.subnet.HostnameType = hostnameType
	return empty{}, nil
}

func describeAvailabilityZones(c *Cloud, _ *request) (reply, *apiError) {
	return struct {
		Name string `xml:"availabilityZoneInfo>item>zoneName"`
		ID   string `xml:"availabilityZoneInfo>item>zoneId"`
		Type string `xml:"availabilityZoneInfo>item>zoneType"`
	}{c.zone(), "lab-az1", "availability-zone"}, nil
}

// Graviton types have a g after their generation: m7g, c6gd.
var graviton = regexp.MustCompile(`^[a-z]+\d+g`)

func architectureOf(instanceType string) string {
	if graviton.MatchString(instanceType) {
		return "arm64"
	}
	return "x86_64"
}

func describeInstanceTypes(_ *Cloud, r *request) (reply, *apiError) {
	type description struct {
		Name         string `xml:"instanceType"`
		Architecture string `xml:"processorInfo>supportedArchitectures>item"`
	}
	var answer struct {
		Types []description `xml:"instanceTypeSet>item"`
	}
	for _, name := range r.params.list("InstanceType") {
		answer.Types = append(answer.Types, description{name, architectureOf(name)})
	}
	return answer, nil
}
