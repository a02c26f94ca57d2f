package kind

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/moby/moby/client"

	"github.com/eksdrill/eksdrill/harness/internal/cgroups"
)

const (
	namePrefix = "eksdrill-"
	// ownerLabel is on a lab's network, and names its supervisor.
	ownerLabel = "eksdrill/supervisor"
	// labLabel is on a machine's container, and kindLabel on the control plane's.
	labLabel  = "eksdrill/lab"
	kindLabel = "io.x-k8s.kind.cluster"
)

// dirOf is short, as it holds Unix sockets, and not under /tmp, which a kind node covers.
func dirOf(name string) string { return filepath.Join("/var/tmp", name) }

func cgroupOf(name string) string { return "machines-of-" + name }

// processName tells a process from a later one with its id, by its start time.
func processName(pid int) string {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
	if len(fields) < 20 || fields[0] == "Z" {
		return ""
	}
	return fmt.Sprintf("%d-%s", pid, fields[19])
}

// A Leftover is a lab whose supervisor was killed.
type Leftover struct {
	Name       string
	Containers int
	// Delete removes its containers, network and folder.
	Delete func(context.Context) error
}

// Leftovers finds the labs of killed runs.
func Leftovers(ctx context.Context) ([]Leftover, error) {
	e, err := findEngine(ctx)
	if err != nil {
		return nil, err
	}
	defer e.api.Close()
	networks, err := e.api.NetworkList(ctx, client.NetworkListOptions{Filters: client.Filters{}.Add("label", ownerLabel)})
	if err != nil {
		return nil, err
	}
	var found []Leftover
	for _, network := range networks.Items {
		owner := network.Labels[ownerLabel]
		number, _, _ := strings.Cut(owner, "-")
		if pid, _ := strconv.Atoi(number); processName(pid) == owner || !strings.HasPrefix(network.Name, namePrefix) {
			continue
		}
		containers, err := e.containersOf(ctx, network.Name)
		if err != nil {
			return found, err
		}
		found = append(found, Leftover{network.Name, len(containers), func(ctx context.Context) error { return e.removeLab(ctx, network.Name) }})
	}
	return found, nil
}

func (e engine) containersOf(ctx context.Context, name string) ([]string, error) {
	var ids []string
	for _, label := range []string{labLabel, kindLabel} {
		output, err := e.run(ctx, "ps", "--all", "--quiet", "--filter", "label="+label+"="+name)
		if err != nil {
			return nil, err
		}
		ids = append(ids, strings.Fields(output)...)
	}
	return ids, nil
}

func (e engine) removeContainers(ctx context.Context, ids ...string) error {
	args := []string{"rm", "--force", "--volumes"}
	if e.command == "podman" {
		args = append(args, "--time", "0") // Docker kills at once
	}
	_, err := e.run(ctx, append(args, ids...)...)
	return err
}

func (e engine) removeLab(ctx context.Context, name string) error {
	ids, err := e.containersOf(ctx, name)
	if len(ids) > 0 {
		err = e.removeContainers(ctx, ids...)
	}
	// Under Podman, kind gives its node a named volume, which outlives the container.
	volumes, listErr := e.run(ctx, "volume", "ls", "--quiet", "--filter", "label="+name+"-control-plane")
	if err = errors.Join(err, listErr); err == nil && volumes != "" {
		_, err = e.run(ctx, append([]string{"volume", "rm"}, strings.Fields(volumes)...)...)
	}
	if err = errors.Join(err, os.RemoveAll(dirOf(name)), cgroups.RemoveNamed(cgroupOf(name))); err == nil {
		_, err = e.run(ctx, "network", "rm", name)
	}
	return err
}
