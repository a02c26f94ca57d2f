package clock

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/eksdrill/eksdrill/harness/internal/clock/vdso"
)

// A boot is one life of a machine, all of whose processes run under Filter.
type boot struct {
	census *Census
	clock  *Clock
	// uptime is the file that the machine sees as /proc/uptime.
	uptime *os.File
	// base is what had been skipped before it.
	base time.Duration
	// shift is what its time namespace adds to the host's clocks, by their ids.
	shift  map[int32]time.Duration
	timers timers
}

// notification and response are the kernel's seccomp_notif and seccomp_notif_resp.
type (
	notification struct {
		id                 uint64
		thread, flags      uint32
		number             int32
		architecture       uint32
		instructionPointer uint64
		args               [6]uint64
	}
	response struct {
		id    uint64
		value int64
		errno int32
		flags uint32
	}
)

// Follow implements Processes. It returns when the machine's last process, or ctx, has ended.
func (c *Census) Follow(ctx context.Context, clock *Clock, machine Machine) {
	b := &boot{census: c, clock: clock, uptime: machine.Uptime, base: c.total(), timers: timers{clock: clock}}
	b.shift = map[int32]time.Duration{unix.CLOCK_MONOTONIC: machine.MonotonicShift, unix.CLOCK_BOOTTIME: machine.BoottimeShift}
	c.boots.Store(b, nil)
	defer c.boots.Delete(b)
	defer b.timers.stopAll()
	defer machine.Uptime.Close()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	context.AfterFunc(ctx, func() { _ = machine.Calls.Close() })
	go func() { // for a script that reads it in a loop that never waits
		for ticks := time.Tick(250 * time.Millisecond); ctx.Err() == nil; <-ticks {
			b.showUptime()
		}
	}()
	if raw, err := machine.Calls.SyscallConn(); err == nil {
		_ = raw.Read(b.answerPending) // fails only once the file is closed
	}
}

// answerPending reports whether the machine has no process left.
func (b *boot) answerPending(fd uintptr) (ended bool) {
	for {
		// Receiving would block, whatever the file's flags.
		state := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
		if _, err := unix.Poll(state, 0); errors.Is(err, unix.EINTR) {
			continue
		}
		if state[0].Revents&unix.POLLIN == 0 {
			return state[0].Revents&unix.POLLHUP != 0
		}
		release := b.clock.Hold()
		var asked notification
		// Both fail only for a caller that has been interrupted, or has died.
		if ioctl(fd, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&asked)) == nil {
			answer := response{id: asked.id}
			if !b.take(int(asked.thread), call{int(asked.number), asked.args}) {
				answer.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
			}
			_ = ioctl(fd, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&answer))
		}
		release()
	}
}

func ioctl(fd, request uintptr, argument unsafe.Pointer) error {
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, fd, request, uintptr(argument)); errno != 0 {
		return errno
	}
	return nil
}

// take sees a call before the kernel does, and reports whether it has taken the kernel's place.
func (b *boot) take(thread int, c call) (done bool) {
	switch c.number {
	case sysArchPrctl:
		b.welcome(thread)
	case sysTimerfdSettime:
		b.setTimerFile(thread, c)
	case sysAlarm, sysSetitimer, sysTimerSettime:
		return b.setAlarm(thread, c)
	default:
		b.beginWait(thread, c)
	}
	return false
}

// welcome puts a new program on the clock, before it has read the time.
func (b *boot) welcome(pid int) {
	b.census.replaced.Store(pid, nil)
	b.showUptime()
	if readsFileTimes(pid) {
		b.moveFileTimes(pid)
	}
	// If this fails the process has died, or the census will find it unpatched.
	if patch, err := vdso.Open(pid); err == nil {
		_ = patch.Install(b.census.total(), b.base)
		_ = patch.Close()
	}
}

// now is what one of the machine's clocks shows.
func (b *boot) now(clockID int32) time.Duration {
	if clockID == unix.CLOCK_BOOTTIME_ALARM {
		clockID = unix.CLOCK_BOOTTIME
	}
	shift, countsFromBoot := b.shift[clockID]
	if !countsFromBoot {
		return time.Duration(time.Now().UnixNano()) + b.census.total()
	}
	var host unix.Timespec
	_ = unix.ClockGettime(clockID, &host) // these two always exist
	return time.Duration(host.Nano()) + shift + b.census.total() - b.base
}

func (b *boot) showUptime() {
	seconds := b.now(unix.CLOCK_BOOTTIME).Seconds()
	// The text only grows, so none of the old is left. Writing fails only once the machine is gone.
	_, _ = b.uptime.WriteAt(fmt.Appendf(nil, "%.2f %[1].2f\n", seconds), 0)
}
