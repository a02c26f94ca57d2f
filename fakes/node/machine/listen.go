//go:build linux

package machine

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
)

// Listen opens TCP listeners in this network namespace and hands them to the
// lab, which can then answer here without a route or a forwarder. Its arguments
// are the lab's Unix socket, then the addresses.
func Listen(ctx context.Context, args []string) error {
	if len(args) < 2 {
		return errors.New("expected a socket and addresses")
	}
	lab, err := connect(ctx, args[0], args[1:])
	if err != nil {
		return err
	}
	return lab.Close()
}

// connect hands the listeners over, and returns its connection to the lab.
func connect(ctx context.Context, socket string, addresses []string) (*net.UnixConn, error) {
	lab, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket})
	if err != nil {
		return nil, err
	}
	// The lab speaks first, once the namespace's interfaces are up.
	if _, err := io.ReadFull(lab, make([]byte, 1)); err != nil {
		return nil, fmt.Errorf("waiting for the network: %w", err)
	}
	for _, address := range addresses {
		if err := handOver(ctx, lab, address); err != nil {
			return nil, err
		}
	}
	return lab, nil
}

func handOver(ctx context.Context, lab *net.UnixConn, address string) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer listener.Close()
	raw, err := listener.(*net.TCPListener).SyscallConn()
	if err != nil {
		return err
	}
	var sent error
	err = raw.Control(func(fd uintptr) {
		_, _, sent = lab.WriteMsgUnix([]byte{0}, syscall.UnixRights(int(fd)), nil)
	})
	return errors.Join(err, sent)
}
