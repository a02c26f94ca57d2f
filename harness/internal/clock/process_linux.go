package clock

import (
	"bytes"
	"cmp"
	"debug/buildinfo"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/eksdrill/eksdrill/harness/internal/clock/vdso"
)

// A role says what it means for a process to be waiting.
type role int

const (
	// A daemon is any Go program. Its clock is moved, so any wait can be skipped.
	daemon role = iota
	// The lab itself waits on the Clock.
	supervisor
	// Any other program is waiting if no time can end its wait, or only the lab's.
	other
	// An ending process is about to wake its parent.
	ending
	ignored
)

// retryEvery is how often a timeout is tried again, on a thread that was about to wait.
const retryEvery = 10 * time.Millisecond

type fileID struct{ device, inode uint64 }

type process struct {
	pid       int
	dir, name string
	role      role
	program   fileID
	seen      time.Time
	threads   map[int]int // the open "syscall" file of each thread
	pollers   []int       // the threads last seen waiting for timers and the network
	// joined is set once patch is settled; a program of no machine that is not in Go has none.
	joined   bool
	patch    *vdso.Patch
	refusals int
}

func newProcess(pid int, role role, program fileID) *process {
	return &process{pid: pid, dir: "/proc/" + strconv.Itoa(pid), role: role, program: program, seen: time.Now(), threads: map[int]int{}}
}

func programOf(pid int) fileID {
	var stat unix.Stat_t
	_ = unix.Stat("/proc/"+strconv.Itoa(pid)+"/exe", &stat) // a process that is ending has none
	return fileID{stat.Dev, stat.Ino}
}

func (c *Census) identify(member Member, program fileID) *process {
	p := newProcess(member.PID, other, program)
	isGo, known := c.isGo[program]
	if !known {
		_, err := buildinfo.ReadFile(p.dir + "/exe")
		if isGo = err == nil; programOf(p.pid) == program {
			c.isGo[program] = isGo
		}
	}
	name, _ := os.ReadFile(p.dir + "/comm")
	p.name = cmp.Or(strings.TrimSpace(string(name)), "a process that was ending")
	switch {
	case program == fileID{}:
		p.role = ending
	case p.pid == os.Getpid():
		p.role, p.name = supervisor, "the lab's own fakes"
	case isGo:
		p.role = daemon
	case member.DaemonOnly:
		p.role = ignored
	}
	return p
}

// waiting lists the threads afresh each time: a new one may be the one at work.
func (p *process) waiting(census *Census) bool {
	switch p.role {
	case ignored:
		return true
	case ending:
		return time.Since(p.seen) > time.Second // by now a zombie that nobody collects
	}
	threads := numbersIn(p.dir + "/task")
	for thread, fd := range p.threads {
		if !slices.Contains(threads, thread) {
			_ = unix.Close(fd)
			delete(p.threads, thread)
		}
	}
	p.pollers = p.pollers[:0]
	for i, thread := range threads {
		// The survey itself keeps two threads awake: its own, and Go's monitor, which is the first that Go starts.
		if p.role == supervisor && (thread == unix.Gettid() || i == 1) {
			continue
		}
		in, blocked := p.blockedIn(thread)
		_, isWait := timedWaits[in.number]
		switch {
		case !blocked:
			return false
		case p.role == other && in.hasTimeout() && !census.onTheClock(thread, in):
			return false
		case in.number == sysEpollPwait || in.number == sysEpollWait:
			p.pollers = append(p.pollers, thread)
		case !isWait && in.number != sysRestart && !p.interruptible(thread):
			return false
		}
	}
	return len(threads) > 0
}

// blockedIn reads the system call that a thread is blocked in.
func (p *process) blockedIn(thread int) (_ call, blocked bool) {
	fd, open := p.threads[thread]
	if !open {
		var err error
		if fd, err = unix.Open(fmt.Sprintf("%s/task/%d/syscall", p.dir, thread), unix.O_RDONLY|unix.O_CLOEXEC, 0); err != nil {
			return call{}, false
		}
		p.threads[thread] = fd
	}
	var buffer [192]byte
	length, err := unix.Pread(fd, buffer[:], 0)
	if err != nil {
		return call{}, false
	}
	return parseCall(buffer[:length])
}

// parseCall reads a thread's "syscall" file. The kernel answers "running" if it is
// not blocked, and -1 if it is but in no call.
func parseCall(state []byte) (c call, blocked bool) {
	fields := strings.Fields(string(state))
	if len(fields) <= len(c.args) {
		return c, false
	}
	c.number, _ = strconv.Atoi(fields[0])
	for i := range c.args {
		c.args[i], _ = strconv.ParseUint(fields[i+1], 0, 64)
	}
	return c, c.number >= 0
}

// interruptible tells a wait for an event from a wait for the disk or the kernel.
func (p *process) interruptible(thread int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("%s/task/%d/stat", p.dir, thread))
	return bytes.Contains(stat, []byte(") S "))
}

// join takes hold of the process's clock. A machine's programs have been on it
// since they began; a daemon of the control plane is put on it here. That may fail now
// and then because the process is ending. One that keeps refusing would be left behind.
func (p *process) join(skipped time.Duration) error {
	patch, err := vdso.Open(p.pid)
	switch {
	case err != nil:
	case patch.Installed():
		err = patch.Set(skipped)
	case p.role == daemon:
		err = patch.Adopt(skipped)
	default:
		p.joined = true
		return patch.Close()
	}
	if err == nil {
		p.joined, p.patch = true, patch
		return nil
	}
	if patch != nil {
		_ = patch.Close()
	}
	if p.refusals++; p.refusals > 10 {
		return fmt.Errorf("joining process %d to the lab clock: %w", p.pid, err)
	}
	return nil
}

// wake interrupts the runtime's wait, with the signal that Go uses for
// preemption and programs therefore ignore, so that it looks at its timers.
func (p *process) wake() {
	for _, thread := range p.pollers {
		_ = unix.Tgkill(p.pid, thread, unix.SIGURG)
	}
}

func (p *process) close() {
	for _, fd := range p.threads {
		_ = unix.Close(fd)
	}
	if p.patch != nil {
		_ = p.patch.Close()
	}
}
