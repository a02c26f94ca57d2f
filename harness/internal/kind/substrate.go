package kind

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"

	"github.com/eksdrill/eksdrill/fakes/cloud"
	"github.com/eksdrill/eksdrill/fakes/node"
	"github.com/eksdrill/eksdrill/harness/internal/eks"
	"github.com/eksdrill/eksdrill/harness/internal/lab"
)

// Supervisor returns the command for lab.Start.
func Supervisor() (*exec.Cmd, error) {
	self, err := os.Executable()
	command := exec.Command(self) //nolint:noctx // it ends when its control socket closes
	// kind would hand the user's proxy on to its nodes.
	command.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return strings.HasSuffix(strings.ToLower(name), "_proxy")
	})
	command.Env = append(command.Env, lab.RoleVariable+"=kind")
	return command, err
}

// Main is the supervisor.
func Main() error { return lab.Serve(&substrate{}) }

// substrate implements lab.Substrate.
type substrate struct {
	engine engine
	config lab.Config
	// name is that of the network and of the kind cluster.
	name, dir string
	subnet    netip.Prefix
	members   members
	machines  sync.WaitGroup
}

func (s *substrate) Prepare(ctx context.Context, config lab.Config) (dir string, subnet netip.Prefix, err error) {
	if s.engine, err = findEngine(ctx); err != nil {
		return "", subnet, err
	}
	s.config, s.name = config, namePrefix+eks.NewID()
	s.dir = dirOf(s.name)
	// The network comes first and goes last: a sweep finds the rest through it.
	if err := s.createNetwork(context.WithoutCancel(ctx)); err != nil {
		return "", subnet, err
	}
	if err := os.Mkdir(s.dir, 0o700); err != nil {
		return "", subnet, err
	}
	return s.dir, s.subnet, lab.WriteLayers(config, s.dir)
}

// createNetwork tries ranges at random, as only the engine knows which are taken.
func (s *substrate) createNetwork(ctx context.Context) (err error) {
	for range 10 {
		s.subnet = netip.PrefixFrom(netip.AddrFrom4([4]byte{10, byte(200 + rand.IntN(50)), byte(rand.IntN(256)), 0}), 24) //nolint:gosec // no secret
		if _, err = s.engine.run(ctx, "network", "create", "--subnet", s.subnet.String(), "--label", ownerLabel+"="+processName(os.Getpid()), s.name); err == nil {
			return errors.Join(os.Setenv("KIND_EXPERIMENTAL_DOCKER_NETWORK", s.name), os.Setenv("KIND_EXPERIMENTAL_PODMAN_NETWORK", s.name))
		}
	}
	s.name = ""
	return err
}

// Command runs a program in the control plane's container. Ending the engine's
// client would leave it running, so it is ended by the process id that it records.
func (s *substrate) Command(ctx context.Context, program string, args, env []string) *exec.Cmd {
	pidFile := "/run/eksdrill-" + eks.NewID()
	inside := []string{"exec", s.controlPlane(), "sh", "-c"}
	command := exec.CommandContext(ctx, s.engine.command, slices.Concat(inside,
		[]string{`echo $$ >"$0"; exec env -i HOME=/tmp "$@"`, pidFile}, env, []string{filepath.Join(node.BinDir, program)}, args)...)
	command.Cancel = func() error {
		_, err := s.engine.run(context.WithoutCancel(ctx), append(inside, `kill -KILL "$(cat "$0")"`, pidFile)...)
		return err
	}
	command.WaitDelay = 10 * time.Second
	return command
}

func (s *substrate) RunMachine(ctx context.Context, machine cloud.Machine, spec node.Spec, started func()) error {
	s.machines.Add(1)
	defer s.machines.Done()
	spec.Cgroup = filepath.Join(cgroupOf(s.name), machine.InstanceID)
	encoded, err := json.Marshal(spec)
	if err != nil {
		return err
	}
	socketDir := filepath.Dir(spec.Socket)
	binds := []string{spec.Layer + ":" + spec.Layer + ":ro", socketDir + ":" + socketDir}
	for name, path := range s.config.Programs {
		binds = append(binds, path+":"+filepath.Join(node.BinDir, name)+":ro")
	}
	// Once asked for, a container is seen through to its removal.
	whole := context.WithoutCancel(ctx)
	instance, err := testcontainers.GenericContainer(whole, testcontainers.GenericContainerRequest{Started: true, ContainerRequest: testcontainers.ContainerRequest{
		Image: s.config.KindImage, Name: s.name + "-" + machine.InstanceID, Labels: map[string]string{labLabel: s.name}, Networks: []string{s.name},
		// The gateway is the host, which a node has no business with either.
		Entrypoint: []string{"/bin/sh", "-ec", `sh /usr/local/bin/eksdrill-seal; ip route add unreachable "$0"; exec "$@"`, s.subnet.Addr().Next().String()},
		Cmd:        []string{node.BinDir + "/eksdrill-node", "machine", string(encoded)},
		HostConfigModifier: func(host *container.HostConfig) {
			host.Privileged, host.CgroupnsMode, host.Binds = true, container.CgroupnsModePrivate, binds
		},
		EndpointSettingsModifier: func(endpoints map[string]*network.EndpointSettings) {
			endpoints[s.name].IPAMConfig = &network.EndpointIPAMConfig{IPv4Address: machine.IP}
		},
	}})
	if err != nil {
		return err
	}
	id := instance.GetContainerID()
	defer s.engine.removeContainers(whole, id) //nolint:errcheck // Close tries again, and reports
	if err := s.follow(ctx, id, false); err != nil {
		return err
	}
	started()
	ended := s.engine.api.ContainerWait(ctx, id, client.ContainerWaitOptions{})
	select {
	case err := <-ended.Error:
		return err
	case result := <-ended.Result:
		if result.StatusCode == 0 {
			return nil
		}
		output, _ := exec.CommandContext(ctx, s.engine.command, "logs", id).CombinedOutput()
		return fmt.Errorf("exit status %d: %s", result.StatusCode, output)
	}
}

func (s *substrate) Close() error {
	if s.name == "" {
		return nil
	}
	s.machines.Wait()
	return s.engine.removeLab(context.Background(), s.name)
}
