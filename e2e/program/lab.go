package program

import (
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
)

// A Lab is `eksdrill up`, and clients made from the settings that it printed.
type Lab struct {
	*Process
	// AWS holds its AWS_* variables.
	AWS  []string
	EC2  *ec2.Client
	Kube kubernetes.Interface
}

// Up starts a lab that lasts until the test ends.
func Up(t *testing.T, args ...string) Lab {
	t.Helper()
	return Connect(Options{}.Start(t, append([]string{"up"}, args...)...))
}

// Connect waits for a command to leave a lab up.
func Connect(process *Process) Lab {
	t := process.t
	t.Helper()
	process.Await("Ctrl-C ends the lab")
	lab := Lab{Process: process}
	settings := map[string]string{}
	for line := range strings.Lines(process.Text()) {
		if setting, found := strings.CutPrefix(strings.TrimSpace(line), "export "); found {
			name, value, _ := strings.Cut(setting, "=")
			if settings[name] = value; strings.HasPrefix(name, "AWS_") {
				lab.AWS = append(lab.AWS, setting)
			}
		}
	}
	lab.EC2 = ec2.New(ec2.Options{
		Region: settings["AWS_REGION"], BaseEndpoint: aws.String(settings["AWS_ENDPOINT_URL"]), Retryer: retry.AddWithMaxAttempts(retry.NewStandard(), 10),
		Credentials: credentials.NewStaticCredentialsProvider(settings["AWS_ACCESS_KEY_ID"], settings["AWS_SECRET_ACCESS_KEY"], ""),
	})
	config, err := clientcmd.BuildConfigFromFlags("", settings["KUBECONFIG"])
	if err != nil {
		t.Fatal(err)
	}
	config.QPS = -1
	lab.Kube = kubernetes.NewForConfigOrDie(config)
	return lab
}

// Launch starts an instance from the lab's own template, and returns its id.
func (l Lab) Launch() string {
	l.t.Helper()
	launched, err := l.EC2.RunInstances(l.t.Context(), &ec2.RunInstancesInput{
		MinCount: aws.Int32(1), MaxCount: aws.Int32(1), LaunchTemplate: &ec2types.LaunchTemplateSpecification{LaunchTemplateName: aws.String("lab-node")},
	})
	if err != nil {
		l.t.Fatal(err)
	}
	return aws.ToString(launched.Instances[0].InstanceId)
}

// Running lists the ids of the running instances.
func (l Lab) Running() (ids []string) {
	l.t.Helper()
	pages := ec2.NewDescribeInstancesPaginator(l.EC2, &ec2.DescribeInstancesInput{Filters: []ec2types.Filter{{Name: aws.String("instance-state-name"), Values: []string{"running"}}}})
	for pages.HasMorePages() {
		page, err := pages.NextPage(l.t.Context())
		if err != nil {
			l.t.Fatal(err)
		}
		for _, reservation := range page.Reservations {
			ids = append(ids, aws.ToString(reservation.Instances[0].InstanceId))
		}
	}
	return ids
}
