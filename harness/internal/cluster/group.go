package cluster

import (
	"context"
	"encoding/base64"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"

	"github.com/eksdrill/eksdrill/harness/internal/boot"
	"github.com/eksdrill/eksdrill/harness/internal/eks"
	"github.com/eksdrill/eksdrill/internal/userdata"
)

// A Group is an Auto Scaling group of one instance, in a lab.
type Group struct {
	cluster *Cluster
	client  *autoscaling.Client
	name    string
	member  *Node
}

// CreateGroup makes a group, which launches its instance.
func (c *Cluster) CreateGroup(ctx context.Context, parts []userdata.Part) (*Group, error) {
	g := &Group{cluster: c, client: autoscaling.NewFromConfig(c.API.AWS), name: "eksdrill-" + eks.NewID()}
	if err := CreateTemplate(ctx, c.API.EC2, g.name, c.Plan.AMI, c.NodeRole, parts); err != nil {
		return nil, err
	}
	_, err := g.client.CreateAutoScalingGroup(ctx, &autoscaling.CreateAutoScalingGroupInput{
		AutoScalingGroupName: &g.name, MinSize: aws.Int32(1), MaxSize: aws.Int32(1), VPCZoneIdentifier: &c.Plan.Subnet,
		LaunchTemplate: &astypes.LaunchTemplateSpecification{LaunchTemplateName: &g.name},
	})
	return g, err
}

// CreateTemplate makes a launch template, in a lab.
func CreateTemplate(ctx context.Context, client *ec2.Client, name, imageID, profile string, parts []userdata.Part) error {
	data, err := boot.Encode(parts)
	if err != nil {
		return err
	}
	_, err = client.CreateLaunchTemplate(ctx, &ec2.CreateLaunchTemplateInput{LaunchTemplateName: &name, LaunchTemplateData: &ec2types.RequestLaunchTemplateData{
		ImageId: &imageID, UserData: aws.String(base64.StdEncoding.EncodeToString(data)),
		IamInstanceProfile: &ec2types.LaunchTemplateIamInstanceProfileSpecificationRequest{Name: &profile},
	}})
	return err
}

// Member is the instance that the group has now, or had last.
func (g *Group) Member(ctx context.Context) (*Node, error) {
	found, err := g.client.DescribeAutoScalingGroups(ctx, &autoscaling.DescribeAutoScalingGroupsInput{AutoScalingGroupNames: []string{g.name}})
	if err != nil {
		return nil, err
	}
	for _, instance := range found.AutoScalingGroups[0].Instances {
		member := g.cluster.adopt(aws.ToString(instance.InstanceId), time.Now())
		if g.member != nil && g.member != member {
			g.member.noteEnd()
		}
		g.member, member.inGroup = member, true
		if aws.ToString(instance.HealthStatus) != "Healthy" && !member.terminated() {
			member.Preserve(ctx) // it is about to go
			member.noteEnd()
		}
	}
	return g.member, nil
}

// MarkUnhealthy has the group replace its instance.
func (g *Group) MarkUnhealthy(ctx context.Context) error {
	_, err := g.client.SetInstanceHealth(ctx, &autoscaling.SetInstanceHealthInput{InstanceId: &g.member.ID, HealthStatus: aws.String("Unhealthy")})
	return err
}
