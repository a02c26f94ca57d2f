package local

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/eksdrill/eksdrill/fakes/cloud"
	"github.com/eksdrill/eksdrill/fakes/node"
	"github.com/eksdrill/eksdrill/fakes/node/machine"
	"github.com/eksdrill/eksdrill/harness/internal/clock"
	"github.com/eksdrill/eksdrill/harness/internal/lab"
)

const (
	workDir = "/lab"
	etcdDir = "/etcd"
)

// substrate implements lab.Substrate, from inside the lab's namespaces.
type substrate struct {
	bridge    netlink.Link
	scheduler bool
}

func (s *substrate) Prepare(_ context.Context, config lab.Config) (string, netip.Prefix, error) {
	_, s.scheduler = config.Programs["kube-scheduler"]
	err := seal(config, func(dir string) error { return lab.WriteLayers(config, dir) })
	if err == nil {
		s.bridge, err = makeBridge()
	}
	return workDir, gateway().Masked(), err
}

// seal moves to a root in memory that holds nothing of the host's but /usr and
// the programs. fill is given the work folder while the host is still in sight.
func seal(config lab.Config, fill func(dir string) error) error {
	const root = "/dev/pts" // a folder that every host has, and that hides no user's file
	const locked = unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
	syscall.Umask(0o022)
	var m machine.Mounter
	m.MakePrivate()
	m.Mount("tmpfs", root, 0, "mode=755")
	for _, dir := range []string{workDir, "/mnt", "/tmp"} {
		m.Mount("tmpfs", root+dir, 0, "mode=755")
	}
	m.Mount("ramfs", root+etcdDir, 0, "mode=700") // on tmpfs, etcd's empty log files would take 125 MiB
	m.BindReadOnly("/usr", root+"/usr")
	m.Link("usr/lib", root+"/lib")
	m.Link("usr/lib64", root+"/lib64")
	for name, path := range config.Programs {
		m.BindReadOnly(path, filepath.Join(root, node.BinDir, name))
	}
	m.Devices("/dev", root+"/dev")
	m.Mount("proc", root+"/proc", locked, "")
	m.Mount("sysfs", root+"/sys", locked|unix.MS_RDONLY, "")
	m.Mount("cgroup2", root+"/sys/fs/cgroup", locked, "")
	m.Mount("tmpfs", root+"/etc", 0, "mode=755")
	if _, err := os.Stat("/etc/alternatives"); err == nil {
		m.BindReadOnly("/etc/alternatives", root+"/etc/alternatives") // links, through which /usr/bin/awk goes
	}
	if m.Err == nil {
		m.Err = errors.Join(fill(root+workDir), os.WriteFile(root+"/etc/hosts", []byte("127.0.0.1 localhost\n"), 0o644))
	}
	m.Pivot(root, "/host")
	m.Detach("/host")
	return m.Err
}

func (s *substrate) StartControlPlane(ctx context.Context, plane lab.ControlPlane) (string, error) {
	pki := func(name string) string { return filepath.Join(plane.PKI, name) }
	plane.Run("etcd", "--data-dir="+etcdDir, "--unsafe-no-fsync", "--log-level=warn", "--heartbeat-interval=50", "--election-timeout=250")
	if err := awaitPort(ctx, "127.0.0.1:2379"); err != nil {
		return "", err
	}
	plane.Run("kube-apiserver", append(flags(plane.APIServer),
		"--etcd-servers=http://127.0.0.1:2379", "--advertise-address="+gateway().Addr().String(), "--allow-privileged",
		"--client-ca-file="+pki(lab.CAPair+".crt"),
		"--tls-cert-file="+pki(lab.ServingPair+".crt"), "--tls-private-key-file="+pki(lab.ServingPair+".key"),
		"--kubelet-client-certificate="+pki(lab.AdminPair+".crt"), "--kubelet-client-key="+pki(lab.AdminPair+".key"),
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file="+pki(lab.ServingPair+".key"), "--service-account-signing-key-file="+pki(lab.ServingPair+".key"),
	)...)
	// kube-controller-manager gives the API 10 s and then exits, too little on a busy host.
	if err := plane.AwaitAPI(lab.APIAddr); err != nil {
		return "", err
	}
	common := []string{"--kubeconfig=" + pki(lab.AdminKubeconfig), "--secure-port=0"}
	plane.Run("kube-controller-manager", append(flags(plane.ControllerManager), append(common,
		"--root-ca-file="+pki(lab.CAPair+".crt"), "--flex-volume-plugin-dir=/tmp/flex")...)...)
	if s.scheduler {
		plane.Run("kube-scheduler", append(common, "--leader-elect=false")...)
	}
	return lab.APIAddr, nil
}

func flags(values map[string]string) []string {
	var args []string
	for name, value := range values {
		args = append(args, "--"+name+"="+value)
	}
	return args
}

// awaitPort spares a client the second that it would wait after a refused connection.
func awaitPort(ctx context.Context, address string) error {
	for {
		if conn, err := new(net.Dialer).DialContext(ctx, "tcp", address); err == nil {
			return conn.Close()
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(10 * time.Millisecond):
		}
	}
}

func (s *substrate) Command(ctx context.Context, program string, args, env []string) *exec.Cmd {
	command := exec.CommandContext(ctx, filepath.Join(node.BinDir, program), args...)
	command.Env = append([]string{"HOME=/tmp"}, env...)
	return command
}

// RunMachine nests the machine in a user namespace of its own. That locks the
// read-only mounts, so user data cannot make the host's /usr writable.
func (s *substrate) RunMachine(ctx context.Context, m cloud.Machine, spec node.Spec, started func()) error {
	dir := filepath.Join("/sys/fs/cgroup", m.InstanceID)
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	group, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer group.Close()
	encoded, err := json.Marshal(spec)
	if err != nil {
		return err
	}
	var output strings.Builder
	first := s.Command(ctx, "eksdrill-node", []string{"machine", string(encoded)}, nil)
	first.Stderr, first.SysProcAttr = &output, namespaces(group, 0, 0)
	if err := first.Start(); err != nil {
		return err
	}
	if err := plugIn(s.bridge, first.Process.Pid, m.IP); err != nil {
		return errors.Join(err, first.Process.Kill(), first.Wait())
	}
	started()
	if err := first.Wait(); err != nil {
		return fmt.Errorf("%w: %s", err, output.String())
	}
	return nil
}

func (s *substrate) Processes(ctx context.Context) (clock.Processes, error) {
	return clock.NewCensus(clock.Everyone), clock.SelfCheck(ctx, s.Command(ctx, "eksdrill-node", []string{"timer"}, nil))
}

// Close has nothing to do: the kernel ends the lab with its first process.
func (s *substrate) Close() error { return nil }
