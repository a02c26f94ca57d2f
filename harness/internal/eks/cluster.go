// Package eks acts on an EKS cluster through the AWS and Kubernetes APIs alone.
// A lab answers the same calls.
package eks

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	awseks "github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"golang.org/x/oauth2"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	"github.com/eksdrill/eksdrill/harness/internal/boot"
	"github.com/eksdrill/eksdrill/internal/ekstoken"
)

// DisposableTag must be "true" on a cluster before eksdrill touches it.
const DisposableTag = "eksdrill/disposable"

// A Cluster is a disposable cluster, and clients for it.
type Cluster struct {
	Name, Version, Endpoint string
	// CA is in base64, as user data takes it.
	CA, ServiceCIDR    string
	AuthenticationMode ekstypes.AuthenticationMode
	AWS                aws.Config
	EC2                *ec2.Client
	REST               *rest.Config
	Kube               kubernetes.Interface
	// Date is what the cluster's clocks show, which in a lab can be ahead.
	Date func() time.Time
	Link Link
	// Poll is the longest pause between two looks at something that is under way.
	Poll time.Duration

	inLab    bool
	launched sync.Map // when each instance was, by id
	arn      arn.ARN
	vpc      *ekstypes.VpcConfigResponse
	eks      *awseks.Client
	ssm      *ssm.Client
}

// A ClientCertificate is a certificate and its key, in PEM.
type ClientCertificate struct{ Cert, Key []byte }

// Open finds a cluster. A lab is opened with its admin's certificate, and
// any other with tokens made from the AWS credentials.
func Open(ctx context.Context, config aws.Config, name string, admin *ClientCertificate) (*Cluster, error) {
	config.Retryer = func() aws.Retryer {
		return retry.NewStandard(func(o *retry.StandardOptions) {
			o.MaxAttempts, o.MaxBackoff, o.RateLimiter = 8, 5*time.Second, ratelimit.None
		})
	}
	c := &Cluster{
		Name: name, AWS: config, Poll: time.Second, Date: time.Now,
		EC2: ec2.NewFromConfig(config), eks: awseks.NewFromConfig(config), ssm: ssm.NewFromConfig(config),
	}
	if err := c.describe(ctx); err != nil {
		return nil, err
	}
	ca, err := base64.StdEncoding.DecodeString(c.CA)
	if err != nil {
		return nil, fmt.Errorf("the CA of cluster %s: %w", name, err)
	}
	c.REST = &rest.Config{Host: c.Endpoint, QPS: -1, TLSClientConfig: rest.TLSClientConfig{CAData: ca}, WarningHandler: rest.NoWarnings{}}
	c.REST.Wrap(c.Link.watch)
	if admin != nil {
		c.REST.CertData, c.REST.KeyData = admin.Cert, admin.Key
		c.inLab, c.Poll = true, 20*time.Millisecond
	} else {
		c.REST.Wrap(transport.ResettableTokenSourceWrapTransport(transport.NewCachedTokenSource(tokenSource{context.WithoutCancel(ctx), c})))
	}
	c.Kube, err = kubernetes.NewForConfig(c.REST)
	return c, err
}

func (c *Cluster) describe(ctx context.Context) error {
	found, err := c.eks.DescribeCluster(ctx, &awseks.DescribeClusterInput{Name: &c.Name})
	if _, missing := errors.AsType[*ekstypes.ResourceNotFoundException](err); missing {
		return fmt.Errorf("there is no cluster %s in region %s: check --cluster and AWS_REGION", c.Name, c.AWS.Region)
	}
	if err != nil {
		return Explain(err)
	}
	cluster := found.Cluster
	switch {
	case cluster.Tags[DisposableTag] != "true":
		return fmt.Errorf("cluster %s is not tagged %s=true, and eksdrill breaks things on purpose; if it is disposable, run `aws eks tag-resource --resource-arn %s --tags %[2]s=true`", c.Name, DisposableTag, aws.ToString(cluster.Arn))
	case cluster.Endpoint == nil:
		return fmt.Errorf("cluster %s is %s, and has no endpoint yet", c.Name, cluster.Status)
	case cluster.KubernetesNetworkConfig.IpFamily == ekstypes.IpFamilyIpv6:
		return fmt.Errorf("cluster %s uses IPv6, which eksdrill does not support", c.Name)
	}
	c.Version, c.Endpoint, c.CA = aws.ToString(cluster.Version), *cluster.Endpoint, aws.ToString(cluster.CertificateAuthority.Data)
	c.ServiceCIDR, c.vpc = aws.ToString(cluster.KubernetesNetworkConfig.ServiceIpv4Cidr), cluster.ResourcesVpcConfig
	if c.AuthenticationMode = ekstypes.AuthenticationModeConfigMap; cluster.AccessConfig != nil {
		c.AuthenticationMode = cluster.AccessConfig.AuthenticationMode
	}
	c.arn, err = arn.Parse(aws.ToString(cluster.Arn))
	return err
}

// RoleARN is the ARN of a role in the cluster's account.
func (c *Cluster) RoleARN(name string) string {
	return arn.ARN{Partition: c.arn.Partition, Service: "iam", AccountID: c.arn.AccountID, Resource: "role/" + name}.String()
}

// Ready fails if the API server is not.
func (c *Cluster) Ready(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	var status int
	err := c.Kube.CoreV1().RESTClient().Get().AbsPath("/readyz").Do(ctx).StatusCode(&status).Error()
	switch {
	case status == http.StatusUnauthorized:
		return fmt.Errorf("cluster %s does not know your AWS identity: give it an access entry with AmazonEKSClusterAdminPolicy, or map it to system:masters in aws-auth", c.Name)
	case err != nil:
		return fmt.Errorf("the API server of %s is not ready: %w", c.Name, err)
	}
	return nil
}

// AwaitReady gives an API server that has stopped answering a short while to come back.
func (c *Cluster) AwaitReady(ctx context.Context) error {
	var last error
	err := c.await(ctx, 60*c.Poll, "the API server", func() (bool, error) {
		last = c.Ready(ctx)
		return last == nil, nil
	})
	return cmp.Or(last, err)
}

type tokenSource struct {
	ctx     context.Context //nolint:containedctx // oauth2.TokenSource passes none
	cluster *Cluster
}

func (s tokenSource) Token() (*oauth2.Token, error) {
	token, err := ekstoken.New(s.ctx, s.cluster.AWS, s.cluster.Name, time.Now())
	return &oauth2.Token{AccessToken: token, Expiry: time.Now().Add(ekstoken.Lifetime)}, err
}

// await polls in wall time, for work that no lab clock could skip. It starts fast
// and slows down to Poll.
func (c *Cluster) await(ctx context.Context, timeout time.Duration, what string, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("gave up after %s waiting for %s", timeout, what))
	defer cancel()
	for pause := c.Poll / 4; ; pause = min(2*pause, c.Poll) {
		if finished, err := done(); finished || err != nil {
			return Explain(err)
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}

// Details are what user data has to say about the cluster.
func (c *Cluster) Details() boot.Cluster {
	return boot.Cluster{Name: c.Name, Endpoint: c.Endpoint, CA: c.CA, CIDR: c.ServiceCIDR}
}
