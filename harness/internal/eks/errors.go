package eks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/smithy-go"
)

// LoadConfig reads the user's ordinary AWS configuration. The metadata service
// is asked only if the user says so, as anywhere but on EC2 that dials a stranger.
func LoadConfig(ctx context.Context) (aws.Config, error) {
	environment, err := config.NewEnvConfig()
	if err != nil {
		return aws.Config{}, err
	}
	var options []func(*config.LoadOptions) error
	if environment.EC2IMDSClientEnableState == imds.ClientDefaultEnableState && environment.EC2IMDSEndpoint == "" {
		options = append(options, config.WithEC2IMDSClientEnableState(imds.ClientDisabled))
	}
	loaded, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return loaded, fmt.Errorf("reading the AWS configuration: %w", err)
	}
	if _, err := loaded.Credentials.Retrieve(ctx); err != nil {
		if strings.Contains(err.Error(), "EC2 IMDS") {
			return loaded, errors.New("found no AWS credentials: set AWS_PROFILE, or AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY; to use an EC2 instance's role, set AWS_EC2_METADATA_DISABLED=false")
		}
		return loaded, fmt.Errorf("getting AWS credentials: %w", err)
	}
	if loaded.Region == "" {
		return loaded, errors.New("no AWS region is set: set AWS_REGION to the cluster's")
	}
	return loaded, nil
}

func hasCode(err error, codes ...string) bool {
	failure, ok := errors.AsType[smithy.APIError](err)
	return ok && slices.Contains(codes, failure.ErrorCode())
}

func isDenial(err error) bool {
	return hasCode(err, "UnauthorizedOperation", "AccessDenied", "AccessDeniedException")
}

// A Denial is an action that the credentials do not allow.
type Denial struct{ Action, Message string }

func (d *Denial) Error() string {
	return fmt.Sprintf("AWS denied %s (%s): allow what ci/cloudformation/roles.yaml allows", d.Action, d.Message)
}

// Explain turns the AWS errors that a user can mend into one line with the remedy.
func Explain(err error) error {
	operation, ok := errors.AsType[*smithy.OperationError](err)
	if !ok {
		return err
	}
	action := strings.ToLower(strings.ReplaceAll(operation.Service(), " ", "")) + ":" + operation.Operation()
	failure, answered := errors.AsType[smithy.APIError](err)
	switch {
	case isDenial(err):
		return &Denial{action, failure.ErrorMessage()}
	case hasCode(err, "InvalidClientTokenId", "UnrecognizedClientException", "AuthFailure", "SignatureDoesNotMatch", "InvalidSignatureException", "ExpiredToken", "ExpiredTokenException"):
		return fmt.Errorf("AWS refused the credentials (%s): renew them, and check that AWS_REGION is enabled for the account", failure.ErrorMessage())
	case !answered && strings.Contains(err.Error(), "no such host"):
		return fmt.Errorf("cannot reach AWS for %s: check AWS_REGION and the network: %w", action, operation.Err)
	}
	return err
}
