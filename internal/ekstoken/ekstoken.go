// Package ekstoken makes the bearer token that an EKS cluster accepts.
package ekstoken

import (
	"context"
	"encoding/base64"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// Lifetime is how long a client may use a token; the server allows a minute more.
const Lifetime = 14 * time.Minute

// New presigns a GetCallerIdentity call that names the cluster. It sends nothing to STS.
func New(ctx context.Context, config aws.Config, cluster string) (string, error) {
	client := sts.NewFromConfig(config, func(o *sts.Options) {
		o.BaseEndpoint = nil // the authenticator accepts only STS's real host names
		o.APIOptions = append(o.APIOptions,
			smithyhttp.SetHeaderValue("x-k8s-aws-id", cluster),
			smithyhttp.SetHeaderValue("X-Amz-Expires", "60"))
	})
	request, err := sts.NewPresignClient(client).PresignGetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return "", fmt.Errorf("making a token for cluster %s: %w", cluster, err)
	}
	return "k8s-aws-v1." + base64.RawURLEncoding.EncodeToString([]byte(request.URL)), nil
}
