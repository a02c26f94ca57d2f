// Package ekstoken makes the bearer token that an EKS cluster accepts.
package ekstoken

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	smithyhttp "github.com/aws/smithy-go/transport/http"
)

// Lifetime is how long a client may use a token; the server allows a minute more.
const Lifetime = 14 * time.Minute

// New presigns a GetCallerIdentity call that names the cluster. It sends nothing to STS.
// The date is that of the cluster's clock.
func New(ctx context.Context, config aws.Config, cluster string, date time.Time) (string, error) {
	client := sts.NewFromConfig(config, func(o *sts.Options) {
		o.BaseEndpoint = nil // the authenticator accepts only STS's real host names
		o.APIOptions = append(o.APIOptions,
			smithyhttp.SetHeaderValue("x-k8s-aws-id", cluster),
			smithyhttp.SetHeaderValue("X-Amz-Expires", "60"))
	})
	request, err := sts.NewPresignClient(client, func(o *sts.PresignOptions) { o.Presigner = signAt(date) }).
		PresignGetCallerIdentity(ctx, &sts.GetCallerIdentityInput{})
	if err != nil {
		return "", fmt.Errorf("making a token for cluster %s: %w", cluster, err)
	}
	return "k8s-aws-v1." + base64.RawURLEncoding.EncodeToString([]byte(request.URL)), nil
}

// signAt is the SDK's signer, with a date of its own.
type signAt time.Time

func (s signAt) PresignHTTP(
	ctx context.Context, credentials aws.Credentials, r *http.Request, payloadHash, service, region string,
	_ time.Time, options ...func(*v4.SignerOptions),
) (string, http.Header, error) {
	return v4.NewSigner().PresignHTTP(ctx, credentials, r, payloadHash, service, region, time.Time(s), options...)
}
