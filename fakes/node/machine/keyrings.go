//go:build linux

package machine

import (
	"errors"
	"runtime"

	"golang.org/x/sys/unix"
)

// hideKeyrings tells this thread, and whatever it becomes or starts, that the
// kernel has no keyrings. No namespace covers them: a machine could read the
// user's keys, and the services of 40 machines would use up the user's quota.
func hideKeyrings() error {
	const (
		load, numberAt, architectureAt = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, 0, 4
		ifEqual, ifAtLeast             = unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_JMP | unix.BPF_JGE
		x32                            = 1 << 30
	)
	native, known := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	if !known {
		return errors.New("a lab needs amd64 or arm64, as EKS does")
	}
	// Every jump leads to the last line. 32-bit calls go there too, as they have other numbers.
	filter := []unix.SockFilter{
		{Code: load, K: architectureAt},
		{Code: ifEqual, K: native, Jf: 6},
		{Code: load, K: numberAt},
		{Code: ifAtLeast, K: x32, Jt: 4},
		{Code: ifEqual, K: unix.SYS_KEYCTL, Jt: 3},
		{Code: ifEqual, K: unix.SYS_ADD_KEY, Jt: 2},
		{Code: ifEqual, K: unix.SYS_REQUEST_KEY, Jt: 1},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW},
		{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)},
	}
	_, err := installFilter(filter, 0)
	return err
}
