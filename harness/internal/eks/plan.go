package eks

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/eksdrill/eksdrill/internal/eksami"
)

// A Request is what the user asks of a drill's instances. All but Profile may be empty.
type Request struct {
	Image, LaunchTemplate, InstanceType, Subnet string
	// Profile is an instance profile's name or ARN.
	Profile string
}

// A Plan is a Request with everything looked up.
type Plan struct {
	AMI, AMIName         string
	Family               eksami.Family
	InstanceType, Subnet string
	// UserData is the launch template's, if it has any.
	UserData []byte
	// Replaced lists the launch template's settings that are overridden.
	Replaced []string

	input ec2.RunInstancesInput
}

// Plan resolves a request, and changes nothing.
func (c *Cluster) Plan(ctx context.Context, request Request) (Plan, error) {
	var plan Plan
	template, err := c.readTemplate(ctx, request.LaunchTemplate, &plan)
	if err != nil {
		return plan, Explain(err)
	}
	plan.InstanceType = cmp.Or(request.InstanceType, string(template.InstanceType))
	if err := c.chooseImage(ctx, cmp.Or(request.Image, "recommended"), &plan); err != nil {
		return plan, Explain(err)
	}
	c.chooseNetwork(request.Subnet, template, &plan)

	input := &plan.input
	input.ImageId, input.InstanceType = &plan.AMI, ec2types.InstanceType(plan.InstanceType)
	if input.IamInstanceProfile = (&ec2types.IamInstanceProfileSpecification{Name: &request.Profile}); strings.HasPrefix(request.Profile, "arn:") {
		input.IamInstanceProfile = &ec2types.IamInstanceProfileSpecification{Arn: &request.Profile}
	}
	// Whatever the template says, an instance that powers off must be gone.
	input.InstanceInitiatedShutdownBehavior, input.DisableApiTermination = ec2types.ShutdownBehaviorTerminate, aws.Bool(false)
	if theirs := template.MetadataOptions; theirs == nil {
		input.MetadataOptions = &ec2types.InstanceMetadataOptionsRequest{HttpTokens: ec2types.HttpTokensStateRequired}
	} else if theirs.InstanceMetadataTags == ec2types.LaunchTemplateInstanceMetadataTagsStateEnabled { // EC2 then refuses a slash in a tag's key
		input.MetadataOptions = &ec2types.InstanceMetadataOptionsRequest{
			HttpTokens: ec2types.HttpTokensState(theirs.HttpTokens), HttpPutResponseHopLimit: theirs.HttpPutResponseHopLimit, InstanceMetadataTags: ec2types.InstanceMetadataTagsStateDisabled,
		}
		plan.replace("tags in metadata", "enabled", "disabled")
	}

	plan.replace("AMI", aws.ToString(template.ImageId), plan.AMI)
	plan.replace("instance type", string(template.InstanceType), plan.InstanceType)
	plan.replace("shutdown behaviour", string(template.InstanceInitiatedShutdownBehavior), "terminate")
	if profile := template.IamInstanceProfile; profile != nil {
		plan.replace("instance profile", aws.ToString(cmp.Or(profile.Name, profile.Arn)), request.Profile)
	}
	if aws.ToBool(template.DisableApiTermination) {
		plan.replace("termination protection", "on", "off")
	}
	return plan, nil
}

func (p *Plan) replace(setting, theirs, ours string) {
	if theirs != "" && theirs != ours {
		p.Replaced = append(p.Replaced, fmt.Sprintf("the launch template's %s, %s, by %s", setting, theirs, ours))
	}
}

func (c *Cluster) readTemplate(ctx context.Context, reference string, plan *Plan) (*ec2types.ResponseLaunchTemplateData, error) {
	if reference == "" {
		return &ec2types.ResponseLaunchTemplateData{}, nil
	}
	name, version, _ := strings.Cut(reference, ":")
	query := &ec2.DescribeLaunchTemplateVersionsInput{LaunchTemplateName: &name, Versions: []string{cmp.Or(version, "$Default")}}
	if strings.HasPrefix(name, "lt-") {
		query.LaunchTemplateId, query.LaunchTemplateName = &name, nil
	}
	found, err := c.EC2.DescribeLaunchTemplateVersions(ctx, query)
	if err != nil {
		return nil, err
	}
	if len(found.LaunchTemplateVersions) == 0 {
		return nil, fmt.Errorf("there is no launch template %s", reference)
	}
	chosen := found.LaunchTemplateVersions[0]
	data := cmp.Or(chosen.LaunchTemplateData, &ec2types.ResponseLaunchTemplateData{})
	plan.input.LaunchTemplate = &ec2types.LaunchTemplateSpecification{LaunchTemplateId: chosen.LaunchTemplateId, Version: aws.String(fmt.Sprint(aws.ToInt64(chosen.VersionNumber)))}
	if slices.ContainsFunc(data.BlockDeviceMappings, func(m ec2types.LaunchTemplateBlockDeviceMapping) bool {
		return m.Ebs != nil && m.Ebs.DeleteOnTermination != nil && !*m.Ebs.DeleteOnTermination
	}) {
		return nil, fmt.Errorf("launch template %s keeps a volume after termination, which every trial would leave behind; use a version with DeleteOnTermination", reference)
	}
	plan.UserData, err = base64.StdEncoding.DecodeString(aws.ToString(data.UserData))
	return data, err
}

var (
	imageReference = regexp.MustCompile(`^(?:(al2|al2023)(?:-|$))?(v\d{8}|recommended)?$`)
	al2Name        = regexp.MustCompile(`^amazon-eks-(\w+-)?node-\d`)
	foreignName    = regexp.MustCompile(`(?i)bottlerocket|windows`)
)

func (c *Cluster) chooseImage(ctx context.Context, reference string, plan *Plan) error {
	architecture := ec2types.ArchitectureTypeX8664
	if plan.InstanceType != "" {
		types, err := c.EC2.DescribeInstanceTypes(ctx, &ec2.DescribeInstanceTypesInput{InstanceTypes: []ec2types.InstanceType{ec2types.InstanceType(plan.InstanceType)}})
		if err != nil {
			return err
		}
		if slices.Contains(types.InstanceTypes[0].ProcessorInfo.SupportedArchitectures, ec2types.ArchitectureTypeArm64) {
			architecture = ec2types.ArchitectureTypeArm64
		}
	}
	if plan.AMI = reference; !strings.HasPrefix(reference, "ami-") {
		match := imageReference.FindStringSubmatch(reference)
		if match == nil {
			return fmt.Errorf("unknown image %q: on EKS give an AMI id, a release such as v20240625, or recommended", reference)
		}
		family, release := cmp.Or(eksami.Family(match[1]), eksami.AL2023), cmp.Or(match[2], "recommended")
		parameter := eksami.Parameter(family, string(architecture), c.Version, release)
		found, err := c.ssm.GetParameter(ctx, &ssm.GetParameterInput{Name: &parameter})
		if hasCode(err, "ParameterNotFound") {
			return fmt.Errorf("AWS has no %s AMI %s for Kubernetes %s: there is no SSM parameter %s", architecture, reference, c.Version, parameter)
		} else if err != nil {
			return err
		}
		plan.AMI = aws.ToString(found.Parameter.Value)
	}
	images, err := c.EC2.DescribeImages(ctx, &ec2.DescribeImagesInput{ImageIds: []string{plan.AMI}})
	if hasCode(err, "InvalidAMIID.NotFound", "InvalidAMIID.Malformed") || err == nil && len(images.Images) == 0 {
		return fmt.Errorf("there is no AMI %s in region %s", plan.AMI, c.AWS.Region)
	} else if err != nil {
		return err
	}
	image := images.Images[0]
	if plan.AMIName, plan.Family = aws.ToString(image.Name), eksami.AL2023; al2Name.MatchString(plan.AMIName) {
		plan.Family = eksami.AL2
	}
	switch {
	case foreignName.MatchString(plan.AMIName):
		return errors.New(plan.AMIName + " is not an Amazon Linux image, and eksdrill boots no other")
	case plan.Family == eksami.AL2 && !c.inLab:
		return errors.New(plan.AMIName + " is an Amazon Linux 2 image, whose systemd is too old to inspect; use an AL2023 one")
	case plan.InstanceType == "" && image.Architecture == ec2types.ArchitectureValuesArm64:
		plan.InstanceType = "m6g.large"
	case plan.InstanceType == "":
		plan.InstanceType = "m5.large"
	case string(image.Architecture) != string(architecture):
		return fmt.Errorf("%s is for %s, and instance type %s is %s", plan.AMI, image.Architecture, plan.InstanceType, architecture)
	}
	return nil
}

func (c *Cluster) chooseNetwork(subnet string, template *ec2types.ResponseLaunchTemplateData, plan *Plan) {
	var theirs ec2types.LaunchTemplateInstanceNetworkInterfaceSpecification
	if len(template.NetworkInterfaces) > 0 {
		theirs = template.NetworkInterfaces[0]
	}
	plan.Subnet = cmp.Or(subnet, aws.ToString(theirs.SubnetId), c.vpc.SubnetIds[0])
	plan.replace("subnet", aws.ToString(theirs.SubnetId), plan.Subnet)
	groups := slices.Concat(theirs.Groups, template.SecurityGroupIds)
	if own := aws.ToString(c.vpc.ClusterSecurityGroupId); !slices.Contains(groups, own) {
		plan.replace("security groups", strings.Join(groups, " and "), "those and the cluster's")
		groups = append(groups, own)
	}
	// EC2 takes a subnet and groups either for the instance or for an interface, never both.
	if len(template.NetworkInterfaces) == 0 {
		plan.input.SubnetId, plan.input.SecurityGroupIds = &plan.Subnet, groups
		return
	}
	plan.input.NetworkInterfaces = []ec2types.InstanceNetworkInterfaceSpecification{{
		DeviceIndex: aws.Int32(0), SubnetId: &plan.Subnet, Groups: groups, AssociatePublicIpAddress: theirs.AssociatePublicIpAddress, DeleteOnTermination: aws.Bool(true),
	}}
}
