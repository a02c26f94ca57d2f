// Package kind runs a lab in containers: a kind control plane, and a systemd
// container for each instance. The supervisor stays on the host.
package kind

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"
	tclog "github.com/testcontainers/testcontainers-go/log"
	"sigs.k8s.io/kind/pkg/cluster"
)

// An engine is Docker or Podman. kind drives it by its command, and
// testcontainers by its socket.
type engine struct {
	command string
	api     *testcontainers.DockerClient
}

// Check says what keeps this host from running a lab on kind, and how to mend it.
func Check(ctx context.Context) error {
	e, err := findEngine(ctx)
	if err != nil {
		return err
	}
	return e.api.Close()
}

func findEngine(ctx context.Context) (engine, error) {
	if runtime.GOOS != "linux" {
		return engine{}, errors.New("--backend kind needs Linux, with the container engine on the same host: run eksdrill inside the engine's VM, or use --backend eks")
	}
	candidates := []string{"docker", "podman"}
	if chosen := os.Getenv("KIND_EXPERIMENTAL_PROVIDER"); chosen != "" {
		candidates = []string{chosen}
	}
	for _, name := range candidates {
		e := engine{command: name}
		if _, err := e.run(ctx, "ps", "--quiet"); err != nil {
			continue
		}
		if name == "podman" {
			if err := e.findPodmanSocket(ctx); err != nil {
				return e, err
			}
		}
		tclog.SetDefault(log.New(io.Discard, "", 0))
		// Its reaper would be pulled from a registry, and knows nothing of kind's nodes.
		err := os.Setenv("TESTCONTAINERS_RYUK_DISABLED", "true")
		if err == nil {
			e.api, err = testcontainers.NewDockerClientWithOpts(ctx)
		}
		if err == nil {
			_, err = e.api.Ping(ctx, client.PingOptions{})
		}
		if err != nil {
			return e, fmt.Errorf("%s runs, but its API does not answer; set DOCKER_HOST to its socket: %w", name, err)
		}
		return e, nil
	}
	return engine{}, fmt.Errorf("--backend kind needs a running container engine, and `%s ps` fails: start Docker or install Podman, or leave the flag out, as the local backend needs neither", strings.Join(candidates, " ps` or `"))
}

func (e engine) findPodmanSocket(ctx context.Context) error {
	socket := os.Getenv("DOCKER_HOST")
	if socket == "" {
		socket, _ = e.run(ctx, "info", "--format", "{{.Host.RemoteSocket.Path}}")
	}
	socket = strings.TrimPrefix(socket, "unix://")
	if _, err := os.Stat(socket); err != nil {
		return errors.New("--backend kind found Podman, but its API socket is not listening: run `systemctl --user start podman.socket` (as root, without --user), or `podman system service --time 0 &`")
	}
	return os.Setenv("DOCKER_HOST", "unix://"+socket)
}

func (e engine) run(ctx context.Context, args ...string) (string, error) {
	var stderr bytes.Buffer
	command := exec.CommandContext(ctx, e.command, args...)
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w: %s", e.command, strings.Join(args, " "), err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSpace(string(output)), nil
}

func (e engine) provider() *cluster.Provider {
	if filepath.Base(e.command) == "podman" {
		return cluster.NewProvider(cluster.ProviderWithPodman())
	}
	return cluster.NewProvider(cluster.ProviderWithDocker())
}
