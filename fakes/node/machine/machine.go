//go:build linux

// Package machine turns a set of namespaces, or a container, into a computer
// that boots systemd from an image's files.
package machine

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/eksdrill/eksdrill/fakes/node"
	"github.com/eksdrill/eksdrill/fakes/node/glue"
)

const (
	scratch = "/mnt"
	rootDir = scratch + "/root"
	cgroups = scratch + "/cgroup"
)

// Run is a machine's first process, with a node.Spec in JSON as its argument.
// It holds the disk and the network while systemd comes and goes in namespaces
// below it, and returns when the machine powers off.
func Run(ctx context.Context, args []string) error {
	var spec node.Spec
	if len(args) != 1 {
		return errors.New("expected one argument, the machine in JSON")
	}
	if err := json.Unmarshal([]byte(args[0]), &spec); err != nil {
		return err
	}
	conn, err := connect(ctx, spec.Socket, spec.Listen)
	if err != nil {
		return err
	}
	lab, err := conn.File()
	if err != nil {
		return err
	}
	if err := unix.Sethostname([]byte(spec.Hostname)); err != nil {
		return fmt.Errorf("setting the host name: %w", err)
	}
	var m Mounter
	m.MakePrivate()
	m.Mount("tmpfs", scratch, 0, "mode=755")
	m.Mount("tmpfs", rootDir, 0, "mode=755,size=2g")
	m.Mount("cgroup2", cgroups, 0, "")
	m.BindReadOnly("/usr", rootDir+node.HostUsr)
	m.BindReadOnly(node.BinDir, rootDir+node.BinDir)
	m.BindReadOnly(spec.Layer, rootDir+node.LayerDir)
	if m.Err != nil {
		return m.Err
	}
	if err := layOut(spec); err != nil {
		return fmt.Errorf("laying out the root: %w", err)
	}
	debug.FreeOSMemory() // this process only waits from here on, once for each machine
	for count := 0; ; count++ {
		reboot, err := bootOnce(ctx, filepath.Join(cgroups, spec.Cgroup, "boot-"+strconv.Itoa(count)), lab, spec.ClockFilter)
		if err != nil {
			return err
		}
		if !reboot {
			return glue.Remains(ctx, rootDir)
		}
	}
}

func bootOnce(ctx context.Context, dir string, lab *os.File, clockFilter []byte) (reboot bool, err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return false, err
	}
	cgroup, err := os.Open(dir)
	if err != nil {
		return false, err
	}
	defer cgroup.Close()

	boot := exec.CommandContext(ctx, node.BinDir+"/eksdrill-node", "boot", hex.EncodeToString(clockFilter))
	boot.Stderr, boot.ExtraFiles = os.Stderr, []*os.File{lab}
	boot.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWPID | unix.CLONE_NEWNS | unix.CLONE_NEWCGROUP,
		UseCgroupFD: true,
		CgroupFD:    int(cgroup.Fd()),
	}
	err = boot.Run()
	// reboot(2) in a PID namespace ends its init with one of these two signals.
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status, _ := exit.Sys().(syscall.WaitStatus)
		switch status.Signal() {
		case unix.SIGHUP:
			return true, nil
		case unix.SIGINT:
			return false, nil
		}
	}
	return false, err
}
