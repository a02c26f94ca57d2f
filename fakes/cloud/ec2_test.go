package cloud_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	astypes "github.com/aws/aws-sdk-go-v2/service/autoscaling/types"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/eksdrill/eksdrill/fakes/cloud"
)

func TestAnInstanceFromLaunchToTermination(t *testing.T) {
	w := newWorld(t, cloud.Quirks{})
	id := w.launch("a").InstanceID
	instance := w.describe(id)
	equal(t, "the name", *instance.PrivateDnsName, "ip-10-0-0-10.us-west-2.compute.internal")
	equal(t, "the interface's address", *instance.NetworkInterfaces[0].PrivateIpAddresses[0].PrivateIpAddress, "10.0.0.10")
	equal(t, "the tag", *instance.Tags[0].Value, "a")

	must(w.ec2.TerminateInstances(t.Context(), &ec2.TerminateInstancesInput{InstanceIds: []string{id}}))
	must(0, ec2.NewInstanceTerminatedWaiter(w.ec2, func(o *ec2.InstanceTerminatedWaiterOptions) {
		o.MinDelay, o.MaxDelay = time.Millisecond, time.Millisecond
	}).
		Wait(t.Context(), &ec2.DescribeInstancesInput{InstanceIds: []string{id}}, time.Minute))
	equal(t, "the name afterwards", *w.describe(id).PrivateDnsName, "")
	equal(t, "one unknown id", code(w.ec2.DescribeInstances(t.Context(), &ec2.DescribeInstancesInput{InstanceIds: []string{id, "i-0"}})), "InvalidInstanceID.NotFound")
}

func TestTheSubnetChoosesTheHostname(t *testing.T) {
	w := newWorld(t, cloud.Quirks{})
	must(w.ec2.ModifySubnetAttribute(t.Context(), &ec2.ModifySubnetAttributeInput{SubnetId: aws.String(cloud.SubnetID), PrivateDnsHostnameTypeOnLaunch: "resource-name"}))
	equal(t, "its type", must(w.ec2.DescribeSubnets(t.Context(), nil)).Subnets[0].PrivateDnsNameOptionsOnLaunch.HostnameType, "resource-name")
	w.SetDomainName("corp.example")
	machine := w.launch("a")
	equal(t, "EC2's name", *w.describe(machine.InstanceID).PrivateDnsName, machine.InstanceID+".us-west-2.compute.internal")
	equal(t, "DHCP's name", machine.Hostname, machine.InstanceID+".corp.example")
}

func TestFiltersAndPages(t *testing.T) {
	w := newWorld(t, cloud.Quirks{PageSize: 2})
	for _, tag := range strings.Fields("web-1 db web-2 web-3 web-4 web-5") {
		w.launch(tag)
	}
	var tags []string
	pages := 0
	input := &ec2.DescribeInstancesInput{Filters: []ec2types.Filter{{Name: aws.String("tag:pool"), Values: []string{"web-*"}}}}
	for paginator := ec2.NewDescribeInstancesPaginator(w.ec2, input); paginator.HasMorePages(); pages++ {
		for _, reservation := range must(paginator.NextPage(t.Context())).Reservations {
			tags = append(tags, *reservation.Instances[0].Tags[0].Value)
		}
	}
	equal(t, "what was found", strings.Join(tags, " "), "web-1 web-2 web-3 web-4 web-5")
	equal(t, "the pages", pages, 3)
	input.Filters[0].Name = aws.String("colour")
	equal(t, "an unknown filter", code(w.ec2.DescribeInstances(t.Context(), input)), "InvalidParameterValue")
}

func TestLaunchesThatEC2Refuses(t *testing.T) {
	w := newWorld(t, cloud.Quirks{})
	for want, change := range map[string]func(*ec2.RunInstancesInput){
		"InvalidAMIID.NotFound":    func(in *ec2.RunInstancesInput) { in.ImageId = aws.String("ami-1") },
		"InvalidSubnetID.NotFound": func(in *ec2.RunInstancesInput) { in.SubnetId = aws.String("subnet-1") },
		"InvalidParameterValue":    func(in *ec2.RunInstancesInput) { in.InstanceType = "m7g.large" },
	} {
		input := &ec2.RunInstancesInput{ImageId: aws.String(ami), MinCount: aws.Int32(1), MaxCount: aws.Int32(1)}
		change(input)
		equal(t, "the error", code(w.ec2.RunInstances(t.Context(), input)), want)
	}
}

func TestARetriedLaunchStartsOneInstance(t *testing.T) {
	w := newWorld(t, cloud.Quirks{})
	input := &ec2.RunInstancesInput{ImageId: aws.String(ami), MinCount: aws.Int32(1), MaxCount: aws.Int32(1), ClientToken: aws.String("once")}
	equal(t, "the second id", *must(w.ec2.RunInstances(t.Context(), input)).Instances[0].InstanceId, *must(w.ec2.RunInstances(t.Context(), input)).Instances[0].InstanceId)
}

func TestANewInstanceIsUnknownAtFirst(t *testing.T) {
	w := newWorld(t, cloud.Quirks{Consistency: time.Second})
	id := w.launch("a").InstanceID
	equal(t, "at first", code(w.ec2.DescribeInstances(t.Context(), &ec2.DescribeInstancesInput{InstanceIds: []string{id}})), "InvalidInstanceID.NotFound")
	must(0, w.clock.Sleep(t.Context(), time.Second))
	equal(t, "later", w.describe(id).State.Name, "running")
}

func TestAGroupReplacesAnUnhealthyInstance(t *testing.T) {
	w := newWorld(t, cloud.Quirks{})
	client, name := autoscaling.NewFromConfig(w.aws), aws.String("nodes")
	must(w.ec2.CreateLaunchTemplate(t.Context(), &ec2.CreateLaunchTemplateInput{LaunchTemplateName: name, LaunchTemplateData: &ec2types.RequestLaunchTemplateData{ImageId: aws.String(ami)}}))
	must(client.CreateAutoScalingGroup(t.Context(), &autoscaling.CreateAutoScalingGroupInput{
		AutoScalingGroupName: name, MinSize: aws.Int32(1), MaxSize: aws.Int32(1), LaunchTemplate: &astypes.LaunchTemplateSpecification{LaunchTemplateName: name},
	}))
	first := <-w.booted
	must(client.SetInstanceHealth(t.Context(), &autoscaling.SetInstanceHealthInput{InstanceId: &first.InstanceID, HealthStatus: aws.String("Unhealthy")}))
	second := <-w.booted
	members := must(client.DescribeAutoScalingGroups(t.Context(), nil)).AutoScalingGroups[0].Instances
	equal(t, "the members", len(members), 1)
	equal(t, "the member", *members[0].InstanceId, second.InstanceID)
	equal(t, "the first is running", w.describe(first.InstanceID).State.Name == "running", false)
}

func TestScriptedFaults(t *testing.T) {
	w := newWorld(t, cloud.Quirks{})
	id := w.launch("a").InstanceID
	describe := cloud.Call{Service: "ec2", Action: "DescribeInstances"}
	for effect, want := range map[cloud.Effect]string{cloud.Fail: "InternalError", cloud.Throttle: "RequestLimitExceeded", cloud.Deny: "UnauthorizedOperation"} {
		fault := w.Inject(cloud.Fault{Call: describe, Effect: effect, Times: 1})
		equal(t, string(effect), code(w.ec2.DescribeInstances(t.Context(), nil)), want)
		w.describe(id)
		equal(t, "the hits", w.Hits(fault), 1)
	}

	w.Inject(cloud.Fault{Call: describe, Effect: cloud.Blank, Fields: []string{"privateDnsName"}, Times: 1})
	blank := w.describe(id)
	equal(t, "a blank field, and its neighbour", *blank.PrivateDnsName+*blank.PrivateIpAddress, "10.0.0.10")

	misspelt := w.Inject(cloud.Fault{Call: describe, Effect: cloud.Blank, Fields: []string{"PrivateDNSName"}})
	w.describe(id)
	equal(t, "the hits of a field that no reply has", w.Hits(misspelt), 0)
	w.Lift(misspelt)
	w.Inject(cloud.Fault{Call: describe, Effect: cloud.Delay, Delay: time.Hour, Times: 1})
	w.describe(id)
	equal(t, "the clock after a delay", w.clock.Now(), time.Hour)

	w.Inject(cloud.Fault{Call: cloud.Call{Caller: "someone-else"}, Effect: cloud.Fail})
	hang := w.Inject(cloud.Fault{Call: describe, Effect: cloud.Hang})
	impatient, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err := w.ec2.DescribeInstances(impatient, nil)
	equal(t, "a hang outlasts its caller", errors.Is(err, context.DeadlineExceeded), true)
	w.Lift(hang)
	w.describe(id)
}

func TestAFaultWithNoEffectIsRefused(t *testing.T) {
	ec2Call := cloud.Call{Service: "ec2"}
	for _, fault := range []cloud.Fault{
		{Call: ec2Call}, {Call: ec2Call, Effect: cloud.Delay}, {Call: ec2Call, Effect: cloud.Blank},
		{Call: ec2Call, Effect: cloud.Fail, Delay: time.Second}, {Call: cloud.Call{Service: "EC2"}, Effect: cloud.Fail},
		{Call: cloud.Call{Service: "ec2", Action: "DescribeInstance"}, Effect: cloud.Fail},
	} {
		if fault.Validate() == nil {
			t.Errorf("%+v is accepted", fault)
		}
	}
}

func TestEveryAnswerHoldsTheClock(t *testing.T) {
	w := newWorld(t, cloud.Quirks{})
	must(w.ec2.DescribeImages(t.Context(), nil))
	w.clock.mu.Lock()
	defer w.clock.mu.Unlock()
	equal(t, "the holds", w.clock.holds, 1)
}

func TestAnUnsupportedActionIsNamed(t *testing.T) {
	w := newWorld(t, cloud.Quirks{})
	second := func(_ any, err error) error { return err }
	for action, err := range map[string]error{
		"DescribeVolumes":  second(w.ec2.DescribeVolumes(t.Context(), nil)),
		"GetSessionToken":  second(sts.NewFromConfig(w.aws).GetSessionToken(t.Context(), nil)),
		"DescribePolicies": second(autoscaling.NewFromConfig(w.aws).DescribePolicies(t.Context(), nil)),
		"ListCommands":     second(ssm.NewFromConfig(w.aws).ListCommands(t.Context(), nil)),
		"GET /clusters":    second(eks.NewFromConfig(w.aws).ListClusters(t.Context(), nil)),
	} {
		if got := code(0, err); got != "InvalidAction" && got != "UnknownOperationException" || !strings.Contains(err.Error(), "The action "+action+" ") {
			t.Errorf("%s: %v", action, err)
		}
	}
}
