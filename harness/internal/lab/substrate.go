package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"

	"github.com/eksdrill/eksdrill/fakes/ami"
	"github.com/eksdrill/eksdrill/fakes/cloud"
	"github.com/eksdrill/eksdrill/fakes/node"
	"github.com/eksdrill/eksdrill/harness/internal/clock"
	"github.com/eksdrill/eksdrill/harness/internal/image"
)

// A Substrate is what a lab's programs run on: namespaces, or containers.
type Substrate interface {
	// Prepare makes a folder that the supervisor and the control plane both see
	// at dir, with WriteLayers done in it, and the network of the machines.
	Prepare(ctx context.Context, config Config) (dir string, subnet netip.Prefix, err error)
	// StartControlPlane starts etcd, kube-apiserver and kube-controller-manager,
	// which listens on APIAddr beside the other daemons. It returns the address at
	// which the supervisor reaches it.
	StartControlPlane(ctx context.Context, plane ControlPlane) (address string, err error)
	// Command runs a pinned program beside the API server, with exactly env.
	Command(ctx context.Context, program string, args, env []string) *exec.Cmd
	// RunMachine runs "eksdrill-node machine" with the machine's address, until it
	// exits or ctx ends. It calls started once the network is up.
	RunMachine(ctx context.Context, machine cloud.Machine, spec node.Spec, started func()) error
	// Processes are those that the clock has to move, or why it cannot.
	Processes(ctx context.Context) (clock.Processes, error)
	Close() error
}

// APIAddr is where the API server listens, for the programs beside it.
const APIAddr = "127.0.0.1:6443"

// ControlPlane is what makes a control plane behave as EKS's does.
type ControlPlane struct {
	// PKI is the folder of the CA and the other files named below.
	PKI string
	// APIServer and ControllerManager are flags, by name.
	APIServer, ControllerManager map[string]string
	// Run starts a pinned program as a daemon of the lab.
	Run func(program string, args ...string)
	// AwaitAPI returns once the API server at address is ready.
	AwaitAPI func(address string) error
}

// Files in ControlPlane.PKI. Each key pair is NAME.crt and NAME.key.
const (
	CAPair          = "ca"
	ServingPair     = "serving"
	AdminPair       = "admin"
	AdminKubeconfig = "admin.kubeconfig"
)

func layerDir(dir, imageID string) string { return filepath.Join(dir, "layers", imageID) }

// WriteLayers lays out every image of a lab under dir, with the lab's own additions.
func WriteLayers(config Config, dir string) error {
	containers, err := image.PodImages(config.Programs["eksdrill-pod"])
	if err != nil {
		return err
	}
	for _, i := range config.Images {
		i.Files["/opt/eksdrill/images.tar"] = image.File{File: ami.File{Content: containers}}
		i.Files["/opt/eksdrill/lab.env"] = image.File{File: ami.File{Content: fmt.Appendf(nil, "CNI_DELAY=%g\n", config.CNIDelay.Seconds())}}
		// runc runs itself again through an overlay of its folder, in which a
		// file that is only mounted there would be empty.
		if runc := i.Files[image.RealDir+"runc"]; runc.Link != "" {
			i.Files[image.RealDir+"runc"] = image.File{File: ami.File{Executable: true}, Source: config.Programs["runc"]}
		}
		if err := i.Write(layerDir(dir, ImageID(i))); err != nil {
			return err
		}
	}
	return nil
}

// A handover receives the listeners that "eksdrill-node listen" opens elsewhere.
type handover struct{ *net.UnixListener }

func newHandover(dir string) (handover, error) {
	dir, err := os.MkdirTemp(dir, "s")
	if err != nil {
		return handover{}, err
	}
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(dir, "s")})
	return handover{listener}, err
}

func (h handover) path() string { return h.Addr().String() }

// receive returns the listeners, and the connection over which they came.
func (h handover) receive(ctx context.Context, count int) (*net.UnixConn, []net.Listener, error) {
	defer context.AfterFunc(ctx, func() { _ = h.Close() })()
	defer h.Close()
	conn, err := h.AcceptUnix()
	if err != nil {
		return nil, nil, err
	}
	_, err = conn.Write([]byte{0})
	listeners := make([]net.Listener, count)
	for i := 0; i < count && err == nil; i++ {
		listeners[i], err = receiveListener(conn)
	}
	if err != nil {
		return nil, nil, errors.Join(fmt.Errorf("receiving a listener: %w", err), conn.Close())
	}
	return conn, listeners, nil
}

func receiveListener(conn *net.UnixConn) (net.Listener, error) {
	fds, err := receiveFiles(conn, make([]byte, 1), 1)
	if err != nil {
		return nil, err
	}
	file := os.NewFile(uintptr(fds[0]), "listener")
	defer file.Close()
	return net.FileListener(file)
}

// receiveFiles reads a message, and returns the descriptors that came with it.
func receiveFiles(conn *net.UnixConn, message []byte, count int) ([]int, error) {
	rights := make([]byte, syscall.CmsgSpace(4*count))
	_, size, _, _, err := conn.ReadMsgUnix(message, rights)
	if err != nil {
		return nil, err
	}
	messages, err := syscall.ParseSocketControlMessage(rights[:size])
	if err != nil || len(messages) != 1 {
		return nil, errors.Join(errors.New("no file came with the message"), err)
	}
	fds, err := syscall.ParseUnixRights(&messages[0])
	if err == nil && len(fds) != count {
		err = fmt.Errorf("%d files came with the message, not %d", len(fds), count)
	}
	return fds, err
}
