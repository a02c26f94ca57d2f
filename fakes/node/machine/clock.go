//go:build linux

package machine

import (
	"encoding/binary"
	"fmt"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/eksdrill/eksdrill/fakes/node"
)

// startUptime has the clocks that count from boot start now, for this thread and
// what it becomes. An older kernel would leave systemd itself behind, so there they stay the host's.
func startUptime() (boot node.Boot, err error) {
	var kernel unix.Utsname
	var major, minor int
	_ = unix.Uname(&kernel)
	_, _ = fmt.Sscanf(unix.ByteSliceToString(kernel.Release[:]), "%d.%d", &major, &minor)
	if _, err := os.Stat("/proc/self/ns/time"); err != nil || major*100+minor < 602 {
		return boot, nil //nolint:nilerr // a kernel can be built without time namespaces
	}
	shift := func(clockID int32) time.Duration {
		var now unix.Timespec
		_ = unix.ClockGettime(clockID, &now)
		return -time.Duration(now.Sec-1) * time.Second
	}
	boot = node.Boot{MonotonicShift: shift(unix.CLOCK_MONOTONIC), BoottimeShift: shift(unix.CLOCK_BOOTTIME)}
	if err := unix.Unshare(unix.CLONE_NEWTIME); err != nil {
		return boot, err
	}
	offsets := fmt.Appendf(nil, "monotonic %.0f 0\nboottime %.0f 0\n", boot.MonotonicShift.Seconds(), boot.BoottimeShift.Seconds())
	return boot, os.WriteFile(fmt.Sprintf("/proc/%d/timens_offsets", unix.Gettid()), offsets, 0)
}

// joinClock puts this thread, and whatever it becomes or starts, under the lab's
// filter. It hands the lab the filter's listener, and the file that covers /proc/uptime.
func joinClock(lab *os.File, filter []byte, boot node.Boot) error {
	const cover = "/run/uptime"
	uptime, err := os.Create(cover)
	if err != nil {
		return err
	}
	if err := unix.Mount(cover, "/proc/uptime", "", unix.MS_BIND, ""); err != nil {
		return err
	}
	program := make([]unix.SockFilter, len(filter)/unix.SizeofSockFilter)
	if _, err := binary.Decode(filter, binary.NativeEndian, program); err != nil {
		return err
	}
	listener, err := installFilter(program, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER)
	if err != nil {
		return err
	}
	message, _ := binary.Append(nil, binary.NativeEndian, boot) // of a fixed size
	return unix.Sendmsg(int(lab.Fd()), message, unix.UnixRights(listener, int(uptime.Fd())), nil, 0)
}

// installFilter applies to the calling thread, which must be locked.
func installFilter(filter []unix.SockFilter, flags uintptr) (int, error) {
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	result, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, errno
	}
	return int(result), nil
}
