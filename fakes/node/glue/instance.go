// Package glue stands in for the programs of an EKS-optimized AMI that take an
// instance from power-on to a running kubelet.
package glue

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"github.com/eksdrill/eksdrill/fakes/node"
	"github.com/eksdrill/eksdrill/internal/userdata"
)

// instance is the machine as the metadata service describes it.
type instance struct {
	imds.InstanceIdentityDocument
	aws aws.Config
}

// patience is how long a program keeps trying a call that fails.
type patience struct {
	attempts int
	pause    time.Duration
}

// The AMI's programs try the metadata service for about a minute.
var metadataPatience = patience{60, time.Second}

func retry[T any](ctx context.Context, p patience, call func() (T, error)) (T, error) {
	for attempt := 1; ; attempt++ {
		value, err := call()
		if err == nil || attempt == p.attempts {
			return value, err
		}
		if attempt == 1 {
			Say("will try again: %v", err)
		}
		if err := tellLab(ctx, node.PausePath, &node.Pause{For: p.pause}); err != nil {
			return value, err
		}
	}
}

func metadata() *imds.Client {
	return imds.New(imds.Options{
		Endpoint: "http://" + node.MetadataAddr,
		Retryer:  aws.NopRetryer{},
		// The SDK's half-second limit would turn a busy host into a fault.
		HTTPClient:            &http.Client{Timeout: 10 * time.Second},
		DisableDefaultTimeout: true,
		EnableFallback:        aws.FalseTernary,
	})
}

func describeSelf(ctx context.Context, p patience) (instance, error) {
	document, err := retry(ctx, p, func() (*imds.GetInstanceIdentityDocumentOutput, error) {
		return metadata().GetInstanceIdentityDocument(ctx, nil)
	})
	if err != nil {
		return instance{}, fmt.Errorf("reading instance metadata: %w", err)
	}
	return instance{document.InstanceIdentityDocument, aws.Config{
		Region:       document.Region,
		BaseEndpoint: aws.String("http://" + node.AWSAddr),
		Credentials:  ec2rolecreds.New(func(o *ec2rolecreds.Options) { o.Client = metadata() }),
		HTTPClient:   &http.Client{Timeout: time.Minute},
	}}, nil
}

func (i instance) privateDNSName(ctx context.Context, p patience) (string, error) {
	client := ec2.NewFromConfig(i.aws, func(o *ec2.Options) { o.Retryer = aws.NopRetryer{} })
	return retry(ctx, p, func() (string, error) {
		found, err := client.DescribeInstances(ctx, &ec2.DescribeInstancesInput{InstanceIds: []string{i.InstanceID}})
		if err != nil {
			return "", err
		}
		for _, reservation := range found.Reservations {
			if name := aws.ToString(reservation.Instances[0].PrivateDnsName); name != "" {
				return name, nil
			}
		}
		return "", errors.New("failed to get PrivateDnsName of " + i.InstanceID)
	})
}

func readUserData(ctx context.Context) ([]userdata.Part, error) {
	data, err := retry(ctx, metadataPatience, func() ([]byte, error) {
		reply, err := metadata().GetUserData(ctx, nil)
		if failure, ok := errors.AsType[*smithyhttp.ResponseError](err); ok && failure.HTTPStatusCode() == http.StatusNotFound {
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
		defer reply.Content.Close()
		return io.ReadAll(reply.Content)
	})
	if err != nil {
		return nil, fmt.Errorf("reading instance metadata: %w", err)
	}
	return userdata.Parse(data)
}

func writeFile(path string, content []byte, mode fs.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, content, mode)
}

func appendFile(path string, content []byte, mode fs.FileMode) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, mode)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	return errors.Join(err, file.Close())
}

func run(ctx context.Context, name string, args ...string) error {
	command := exec.CommandContext(ctx, name, args...)
	command.Stdout, command.Stderr = os.Stdout, os.Stderr
	if err := command.Run(); err != nil {
		return fmt.Errorf("%s: %w", strings.Join(command.Args, " "), err)
	}
	return nil
}
