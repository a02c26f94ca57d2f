package eks

import (
	"fmt"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/eksdrill/eksdrill/fakes/cloud"
	"github.com/eksdrill/eksdrill/harness/internal/clock"
)

func open(t *testing.T, disposable string) (*Cluster, error) {
	t.Helper()
	config := cloud.Config{
		Account: "111122223333", Region: "us-west-2", Subnet: netip.MustParsePrefix("10.0.0.0/24"), Clock: clock.New(nil),
		Cluster: cloud.Cluster{Name: "demo", Version: "1.30", Status: "ACTIVE", Endpoint: "https://127.0.0.1:1", Tags: map[string]string{DisposableTag: disposable}},
		// As AWS's documentation spells them.
		Images: []cloud.Image{
			{ID: "ami-1", Name: "amazon-eks-node-al2023-x86_64-standard-1.30-v20240701", Architecture: "x86_64", Parameter: "/aws/service/eks/optimized-ami/1.30/amazon-linux-2023/x86_64/standard/recommended/image_id"},
			{ID: "ami-2", Name: "amazon-eks-node-al2023-arm64-standard-1.30-v20240625", Architecture: "arm64", Parameter: "/aws/service/eks/optimized-ami/1.30/amazon-linux-2023/arm64/standard/amazon-eks-node-al2023-arm64-standard-1.30-v20240625/image_id"},
			{ID: "ami-3", Name: "amazon-eks-node-1.30-v20240701", Architecture: "x86_64", Parameter: "/aws/service/eks/optimized-ami/1.30/amazon-linux-2/recommended/image_id"},
			{ID: "ami-4", Name: "bottlerocket-aws-k8s-1.30-x86_64", Architecture: "x86_64"},
		},
	}
	fake := cloud.New(t.Context(), config)
	server := httptest.NewServer(fake)
	t.Cleanup(server.Close)
	_, user := fake.NewUser("tester")
	return Open(t.Context(), aws.Config{Region: "us-west-2", BaseEndpoint: &server.URL, Credentials: credentials.StaticCredentialsProvider{Value: user}}, "demo", nil)
}

func TestOnlyADisposableClusterIsOpened(t *testing.T) {
	for _, value := range []string{"", "false", "yes"} {
		if _, err := open(t, value); !strings.Contains(fmt.Sprint(err), "is not tagged eksdrill/disposable=true") {
			t.Errorf("with the tag %q: %v", value, err)
		}
	}
}

func TestTheImageFollowsTheInstanceType(t *testing.T) {
	cluster, err := open(t, "true")
	if err != nil {
		t.Fatal(err)
	}
	for request, want := range map[Request]string{
		{}: "ami-1 al2023 m5.large",
		{Image: "v20240625", InstanceType: "c7g.large"}: "ami-2 al2023 c7g.large",
		{Image: "ami-2"}: "ami-2 al2023 m6g.large",
		{Image: "al2"}:   "is an Amazon Linux 2 image",
		{Image: "ami-2", InstanceType: "m5.large"}: "ami-2 is for arm64",
		{Image: "v20200101"}:                       "there is no SSM parameter",
		{Image: "ami-9"}:                           "there is no AMI ami-9",
		{Image: "ami-4"}:                           "not an Amazon Linux image",
		{Image: "./folder"}:                        "on EKS give an AMI id",
	} {
		plan, err := cluster.Plan(t.Context(), request)
		got := fmt.Sprintf("%s %s %s", plan.AMI, plan.Family, plan.InstanceType)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%+v: %s", request, got)
		}
	}
}
