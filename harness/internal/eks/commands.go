package eks

import (
	"compress/gzip"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	ssmtypes "github.com/aws/aws-sdk-go-v2/service/ssm/types"
)

// ErrNoAgent means that SSM does not accept commands for the instance, or not yet.
var ErrNoAgent = errors.New("the SSM agent is not registered")

// An Output is how a script ended. SSM cuts Stdout at 24,000 characters.
type Output struct {
	ExitCode       int
	Stdout, Stderr string
}

// Run runs a shell script on an instance, as root.
func (c *Cluster) Run(ctx context.Context, id, script string) (output Output, err error) {
	sent, err := c.ssm.SendCommand(ctx, &ssm.SendCommandInput{
		InstanceIds: []string{id}, DocumentName: aws.String("AWS-RunShellScript"), Parameters: map[string][]string{"commands": {script}},
	})
	if hasCode(err, "InvalidInstanceId") || c.tooNewForIAM(err, id) {
		return output, fmt.Errorf("%s: %w", id, ErrNoAgent)
	} else if err != nil {
		return output, Explain(err)
	}
	err = c.await(ctx, 5*time.Minute, "a command on "+id, func() (bool, error) {
		found, err := c.ssm.GetCommandInvocation(ctx, &ssm.GetCommandInvocationInput{CommandId: sent.Command.CommandId, InstanceId: &id})
		if hasCode(err, "InvocationDoesNotExist") {
			return false, nil
		} else if err != nil {
			return false, err
		}
		switch found.Status {
		case ssmtypes.CommandInvocationStatusSuccess, ssmtypes.CommandInvocationStatusFailed:
			output = Output{int(found.ResponseCode), aws.ToString(found.StandardOutputContent), aws.ToString(found.StandardErrorContent)}
			return true, nil
		case ssmtypes.CommandInvocationStatusCancelled, ssmtypes.CommandInvocationStatusTimedOut:
			return false, fmt.Errorf("a command on %s ended as %s: %w", id, found.Status, ErrNoAgent)
		default:
			return false, nil
		}
	})
	return output, err
}

// page is how much output one command may bring, within SSM's limit.
const page = 23_000

// Read returns a script's whole output, however long. It is packed into a file on
// the instance, and fetched a page at a time.
func (c *Cluster) Read(ctx context.Context, id, script string) (string, error) {
	const file = "/run/eksdrill-output"
	command := fmt.Sprintf("set -o pipefail; umask 077\n(set +o pipefail\n%s\n) | gzip | base64 -w0 >%s && head -c %d %[2]s", script, file, page)
	var packed strings.Builder
	for more := true; more; {
		output, err := c.Run(ctx, id, command)
		if err != nil {
			return "", err
		}
		if output.ExitCode != 0 {
			return "", errors.New(strings.TrimSpace(output.Stderr))
		}
		packed.WriteString(output.Stdout)
		more = len(output.Stdout) == page
		command = fmt.Sprintf("tail -c +%d %s | head -c %d", packed.Len()+1, file, page)
	}
	unpacked, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, strings.NewReader(packed.String())))
	if err != nil {
		return "", err
	}
	output, err := io.ReadAll(unpacked)
	return string(output), err
}
