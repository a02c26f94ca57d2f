package eks

import (
	"context"
	"encoding/base64"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
)

// A Launch is one call to RunInstances.
type Launch struct {
	Plan         Plan
	UserData     []byte
	ResourceName bool
	Count        int
	// Cap is the most instances that eksdrill may have in the cluster, or 0.
	Cap int
}

// Launch starts instances, tagged from their first moment, and returns their ids.
func (c *Cluster) Launch(ctx context.Context, owner Owner, launch Launch) ([]string, error) {
	if launch.Cap > 0 {
		existing, err := c.instances(ctx)
		if err != nil {
			return nil, Explain(err)
		}
		if len(existing)+launch.Count > launch.Cap {
			return nil, fmt.Errorf("eksdrill has %d instances in cluster %s, and %d more would pass --max-instances %d; `eksdrill sweep` lists them", len(existing), c.Name, launch.Count, launch.Cap)
		}
	}
	input := launch.Plan.input
	input.MinCount, input.MaxCount = aws.Int32(int32(launch.Count)), aws.Int32(int32(launch.Count))
	input.UserData = aws.String(base64.StdEncoding.EncodeToString(launch.UserData))
	if launch.ResourceName {
		input.PrivateDnsNameOptions = &ec2types.PrivateDnsNameOptionsRequest{HostnameType: ec2types.HostnameTypeResourceName, EnableResourceNameDnsARecord: aws.Bool(true)}
	}
	labels := owner.Tags()
	labels[clusterTag], labels["Name"], labels["kubernetes.io/cluster/"+c.Name] = c.Name, "eksdrill-"+owner.Run, "owned"
	var tags []ec2types.Tag
	for key, value := range labels {
		tags = append(tags, ec2types.Tag{Key: &key, Value: &value})
	}
	for _, resource := range []ec2types.ResourceType{ec2types.ResourceTypeInstance, ec2types.ResourceTypeVolume, ec2types.ResourceTypeNetworkInterface} {
		input.TagSpecifications = append(input.TagSpecifications, ec2types.TagSpecification{ResourceType: resource, Tags: tags})
	}
	// Not cut short by Ctrl-C: the ids are needed to clean up, and reads may lag.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
	defer cancel()
	launched, err := c.EC2.RunInstances(ctx, &input)
	if err != nil {
		return nil, Explain(err)
	}
	var ids []string
	for _, instance := range launched.Instances {
		ids = append(ids, aws.ToString(instance.InstanceId))
		c.launched.Store(aws.ToString(instance.InstanceId), time.Now())
	}
	return ids, nil
}

// instances lists eksdrill's live instances in this cluster.
func (c *Cluster) instances(ctx context.Context) ([]ec2types.Instance, error) {
	var found []ec2types.Instance
	pages := ec2.NewDescribeInstancesPaginator(c.EC2, &ec2.DescribeInstancesInput{Filters: []ec2types.Filter{
		{Name: aws.String("tag:" + clusterTag), Values: []string{c.Name}},
		{Name: aws.String("instance-state-name"), Values: []string{"pending", "running", "stopping", "stopped"}},
	}})
	for pages.HasMorePages() {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return nil, err
		}
		for _, reservation := range page.Reservations {
			found = append(found, reservation.Instances...)
		}
	}
	return found, nil
}

// tooNewForIAM reports a denial that may only mean that the instance's tags, on
// which the policy depends, are not visible yet.
func (c *Cluster) tooNewForIAM(err error, id string) bool {
	launched, ours := c.launched.Load(id)
	return isDenial(err) && ours && time.Since(launched.(time.Time)) < time.Minute
}

// Terminate ends an instance, even one so new that EC2 does not know it yet.
func (c *Cluster) Terminate(ctx context.Context, id string) error {
	return c.await(ctx, 2*time.Minute, "EC2 to know "+id, func() (bool, error) {
		_, err := c.EC2.TerminateInstances(ctx, &ec2.TerminateInstancesInput{InstanceIds: []string{id}})
		if hasCode(err, "InvalidInstanceID.NotFound") || c.tooNewForIAM(err, id) {
			return false, nil
		}
		return true, err
	})
}

// Reboot asks an instance to reboot.
func (c *Cluster) Reboot(ctx context.Context, id string) error {
	_, err := c.EC2.RebootInstances(ctx, &ec2.RebootInstancesInput{InstanceIds: []string{id}})
	return Explain(err)
}

// InstanceState returns an instance's state, and the code of its last change.
func (c *Cluster) InstanceState(ctx context.Context, id string) (state, reason string, err error) {
	found, err := c.EC2.DescribeInstances(ctx, &ec2.DescribeInstancesInput{InstanceIds: []string{id}})
	if hasCode(err, "InvalidInstanceID.NotFound") || err == nil && len(found.Reservations) == 0 {
		return string(ec2types.InstanceStateNamePending), "", nil // reads lag behind a launch
	} else if err != nil {
		return "", "", Explain(err)
	}
	instance := found.Reservations[0].Instances[0]
	if instance.StateReason != nil {
		reason = aws.ToString(instance.StateReason.Code)
	}
	return string(instance.State.Name), reason, nil
}
