package cloud

import "slices"

// A launchTemplate has one version.
type launchTemplate struct {
	id, name string
	spec     launchSpec
}

func (c *Cloud) template(reference params) (*launchTemplate, *apiError) {
	id, name := reference.get("LaunchTemplateId"), reference.get("LaunchTemplateName")
	index := slices.IndexFunc(c.templates, func(t *launchTemplate) bool { return t.id == id || t.name == name })
	if index < 0 {
		return nil, badRequest("InvalidLaunchTemplateName.NotFoundException", "The specified launch template, %s%s, does not exist.", id, name)
	}
	return c.templates[index], nil
}

func createLaunchTemplate(c *Cloud, r *request) (reply, *apiError) {
	spec, failed := parseLaunchSpec(r.params.under("LaunchTemplateData"))
	if failed != nil {
		return nil, failed
	}
	name := r.params.get("LaunchTemplateName")
	if existing, _ := c.template(r.params); existing != nil || name == "" {
		return nil, badRequest("InvalidLaunchTemplateName.AlreadyExistsException", "Launch template name %q is empty or already in use.", name)
	}
	created := &launchTemplate{newID("lt"), name, spec}
	c.templates = append(c.templates, created)
	return struct {
		ID      string `xml:"launchTemplate>launchTemplateId"`
		Name    string `xml:"launchTemplate>launchTemplateName"`
		Version int    `xml:"launchTemplate>latestVersionNumber"`
	}{created.id, created.name, 1}, nil
}

func describeLaunchTemplateVersions(c *Cloud, r *request) (reply, *apiError) {
	template, failed := c.template(r.params)
	if failed != nil {
		return nil, failed
	}
	type profile struct {
		Name string `xml:"name"`
	}
	type networkInterface struct {
		SubnetID string `xml:"subnetId"`
	}
	type version struct {
		ID         string             `xml:"launchTemplateId"`
		Name       string             `xml:"launchTemplateName"`
		Number     int                `xml:"versionNumber"`
		ImageID    string             `xml:"launchTemplateData>imageId,omitempty"`
		Type       string             `xml:"launchTemplateData>instanceType,omitempty"`
		UserData   string             `xml:"launchTemplateData>userData,omitempty"`
		Profile    *profile           `xml:"launchTemplateData>iamInstanceProfile"`
		Interfaces []networkInterface `xml:"launchTemplateData>networkInterfaceSet>item"`
	}
	spec := template.spec
	only := version{ID: template.id, Name: template.name, Number: 1, ImageID: spec.imageID, Type: spec.instanceType, UserData: spec.userData}
	if spec.profile != "" {
		only.Profile = &profile{spec.profile}
	}
	if spec.subnetID != "" {
		only.Interfaces = []networkInterface{{spec.subnetID}}
	}
	return struct {
		Version version `xml:"launchTemplateVersionSet>item"`
	}{only}, nil
}
