package glue

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/autoscaling"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"

	"github.com/eksdrill/eksdrill/fakes/node"
	"github.com/eksdrill/eksdrill/internal/ekstoken"
)

// AWS stands in for the few commands of the AWS CLI that a node's boot uses.
func AWS(ctx context.Context, args []string) error {
	options, words := parseOptions(args)
	self, err := describeSelf(ctx, patience{attempts: 1})
	if err != nil {
		return err
	}
	details, err := standIn(ctx, node.Details{Name: options["name"]})
	if err != nil {
		return err
	}
	options["name"] = details.Name
	switch command := strings.Join(words, " "); command {
	case "eks get-token":
		return printToken(ctx, self, options["cluster-name"])
	case "eks describe-cluster":
		return printCluster(ctx, self, options)
	case "eks wait cluster-active":
		_, err := awaitCluster(ctx, self, options["name"])
		return err
	case "autoscaling set-instance-health":
		_, err := autoscaling.NewFromConfig(self.aws).SetInstanceHealth(ctx, &autoscaling.SetInstanceHealthInput{
			InstanceId:   aws.String(options["instance-id"]),
			HealthStatus: aws.String(options["health-status"]),
		})
		return err
	default:
		return lacks("aws " + strings.Join(words[:min(len(words), 2)], " "))
	}
}

func printToken(ctx context.Context, self instance, cluster string) error {
	token, err := ekstoken.New(ctx, self.aws, cluster, time.Now())
	if err != nil {
		return err
	}
	_, err = fmt.Printf(`{"kind":"ExecCredential","apiVersion":"client.authentication.k8s.io/v1beta1","status":{"expirationTimestamp":%q,"token":%q}}`+"\n",
		time.Now().Add(ekstoken.Lifetime).UTC().Format(time.RFC3339), token)
	return err
}

func printCluster(ctx context.Context, self instance, options map[string]string) error {
	cluster, err := describeCluster(ctx, self, options["name"])
	if err != nil {
		return err
	}
	fields := map[string]*string{
		"cluster.name":                      cluster.Name,
		"cluster.status":                    (*string)(&cluster.Status),
		"cluster.endpoint":                  cluster.Endpoint,
		"cluster.certificateAuthority.data": cluster.CertificateAuthority.Data,
		"cluster.kubernetesNetworkConfig.serviceIpv4Cidr": cluster.KubernetesNetworkConfig.ServiceIpv4Cidr,
	}
	value, known := fields[options["query"]]
	switch {
	case !known:
		return lacks(fmt.Sprintf("aws eks describe-cluster --query %q", options["query"]))
	case options["output"] != "text":
		return json.NewEncoder(os.Stdout).Encode(value)
	case value == nil:
		value = aws.String("None") // how the Python CLI prints a missing field
	}
	_, err = fmt.Println(*value)
	return err
}

func describeCluster(ctx context.Context, self instance, name string) (*ekstypes.Cluster, error) {
	found, err := eks.NewFromConfig(self.aws).DescribeCluster(ctx, &eks.DescribeClusterInput{Name: &name})
	if err != nil {
		return nil, err
	}
	return found.Cluster, nil
}

// awaitCluster is the CLI's cluster-active waiter: 40 tries, 30 seconds apart.
func awaitCluster(ctx context.Context, self instance, name string) (*ekstypes.Cluster, error) {
	return retry(ctx, patience{40, 30 * time.Second}, func() (*ekstypes.Cluster, error) {
		cluster, err := describeCluster(ctx, self, name)
		if err == nil && cluster.Status != ekstypes.ClusterStatusActive {
			err = fmt.Errorf("cluster %s is %s", name, cluster.Status)
		}
		return cluster, err
	})
}
