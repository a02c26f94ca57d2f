// Package backend opens a cluster on the backend that the settings choose.
package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/eksdrill/eksdrill/harness/internal/assets"
	"github.com/eksdrill/eksdrill/harness/internal/clock"
	"github.com/eksdrill/eksdrill/harness/internal/eks"
	"github.com/eksdrill/eksdrill/harness/internal/image"
	"github.com/eksdrill/eksdrill/harness/internal/kind"
	"github.com/eksdrill/eksdrill/harness/internal/lab"
	"github.com/eksdrill/eksdrill/harness/internal/local"
	"github.com/eksdrill/eksdrill/harness/internal/settings"
)

// LabCluster is the name of a lab's cluster, unless it stands in for another.
const LabCluster = "eksdrill"

// Supervise turns this process into a lab's supervisor if it was started as one,
// and then never returns.
func Supervise() {
	role := os.Getenv(lab.RoleVariable)
	if role == "" {
		return
	}
	handled, err := local.Main(role)
	if !handled {
		err = kind.Main()
	}
	// A child that has exited with 1 has said why itself.
	if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || exit.ExitCode() != 1 || !handled) {
		fmt.Fprintln(os.Stderr, "eksdrill:", err)
	}
	if err != nil {
		os.Exit(1)
	}
	os.Exit(0)
}

// Check says what keeps this host from running a lab on a backend.
func Check(ctx context.Context, s settings.Settings) error {
	if s.Backend == settings.Kind {
		return kind.Check(ctx)
	}
	return local.Check(ctx)
}

// CheckClock tries the lab's clock on a process of eksdrill-node, at the given path.
func CheckClock(ctx context.Context, nodeProgram string) error {
	return clock.SelfCheck(ctx, exec.CommandContext(ctx, nodeProgram, "timer"))
}

// PrepareLab checks the host and then builds what labs with these images run,
// and the extra programs. It fills in s.Programs.
func PrepareLab(ctx context.Context, s *settings.Settings, images []image.Image, extra []string, progress io.Writer) error {
	if err := Check(ctx, *s); err != nil {
		return err
	}
	var err error
	s.Programs, err = assets.Store{Own: s.Assets, Progress: progress}.Ensure(ctx, append(lab.Programs(s.Backend, images...), extra...))
	if err == nil && s.Backend == settings.Kind {
		s.KindImage, err = kind.PrepareImage(ctx, s.KindImage, progress)
	}
	return err
}

// A Connection is a cluster, and the controls of its lab if it has one.
type Connection struct {
	*eks.Cluster
	Lab *lab.Client
}

// OpenEKS connects to the user's cluster.
func OpenEKS(ctx context.Context, s settings.Settings) (Connection, error) {
	config, err := eks.LoadConfig(ctx)
	if err != nil {
		return Connection{}, err
	}
	cluster, err := eks.Open(ctx, config, s.Cluster, nil)
	return Connection{Cluster: cluster}, err
}

// StartLab starts a lab and connects to it. What config leaves out comes from s.
func StartLab(ctx context.Context, s settings.Settings, config lab.Config) (Connection, error) {
	config.Cluster, config.AuthenticationMode = cmp.Or(config.Cluster, LabCluster), s.AuthenticationMode
	config.Programs, config.Realtime, config.KindImage = s.Programs, s.Realtime, s.KindImage
	supervisor, err := map[string]func() (*exec.Cmd, error){settings.Local: local.Supervisor, settings.Kind: kind.Supervisor}[s.Backend]()
	if err != nil {
		return Connection{}, err
	}
	client, err := lab.Start(ctx, supervisor, config)
	if err != nil {
		return Connection{}, err
	}
	// Nothing of the user's own AWS configuration is read.
	cluster, err := eks.Open(ctx, aws.Config{
		Region: lab.Region, BaseEndpoint: &client.AWSEndpoint, Credentials: credentials.StaticCredentialsProvider{Value: client.Credentials},
	}, config.Cluster, new(eks.ClientCertificate(client.Admin)))
	if err != nil {
		return Connection{}, errors.Join(err, client.Close())
	}
	return Connection{cluster, client}, nil
}

// RequestOf is what the settings ask of instances.
func RequestOf(s settings.Settings) eks.Request {
	return eks.Request{Image: s.Image, LaunchTemplate: s.LaunchTemplate, InstanceType: s.InstanceType, Subnet: s.Subnet, Profile: s.NodeRole}
}
