package clock

import (
	"bytes"
	"debug/buildinfo"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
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
	// A bystander has no timer that matters: journald, the lab's sleep, the lab itself.
	bystander
	// The serviceManager's timers are in the kernel, and hold the clock at 1x.
	serviceManager
	// A script is anything else. It is waiting only while it waits for another process.
	script
	// An ending process is about to wake its parent.
	ending
	ignored
)

// System calls on amd64, the one architecture on which a Census is used.
const (
	sysRead       = 0
	sysNanosleep  = 35
	sysWait4      = 61
	sysFutex      = 202
	sysRestart    = 219
	sysEpollWait  = 232
	sysWaitid     = 247
	sysEpollPwait = 281
)

type fileID struct{ device, inode uint64 }

type process struct {
	pid      int
	dir      string
	role     role
	program  fileID
	seen     time.Time
	threads  map[int]int // the open "syscall" file of each thread
	pollers  []int       // the threads last seen waiting for timers and the network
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
	p := newProcess(member.PID, script, program)
	isGo, known := c.isGo[program]
	if !known {
		_, err := buildinfo.ReadFile(p.dir + "/exe")
		if isGo = err == nil; programOf(p.pid) == program {
			c.isGo[program] = isGo
		}
	}
	path, _ := os.Readlink(p.dir + "/exe")
	name, _ := os.ReadFile(p.dir + "/comm")
	switch {
	case program == fileID{}:
		p.role = ending
	case p.pid == os.Getpid() || isGo && string(name) == "sleep\n":
		p.role = bystander
	case isGo:
		p.role = daemon
	case member.DaemonOnly:
		p.role = ignored
	case filepath.Base(path) == "systemd":
		p.role = serviceManager
	case filepath.Base(path) == "systemd-journald":
		p.role = bystander
	}
	return p
}

// waiting lists the threads afresh each time: a new one may be the one at work.
func (p *process) waiting() bool {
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
	for _, thread := range threads {
		if p.role == bystander && thread == unix.Gettid() {
			continue
		}
		call, blocked := p.blockedIn(thread)
		switch {
		case !blocked:
			return false
		case p.role == script && call != sysWait4 && call != sysWaitid && call != sysRead:
			return false
		case call == sysEpollPwait || call == sysEpollWait:
			p.pollers = append(p.pollers, thread)
		case call != sysFutex && call != sysNanosleep && call != sysRestart && !p.interruptible(thread):
			return false
		}
	}
	return len(threads) > 0
}

// blockedIn reads the system call that a thread is blocked in. The kernel
// answers "running" if it is not blocked, and -1 if it is but in no call.
func (p *process) blockedIn(thread int) (call int, blocked bool) {
	fd, open := p.threads[thread]
	if !open {
		var err error
		if fd, err = unix.Open(fmt.Sprintf("%s/task/%d/syscall", p.dir, thread), unix.O_RDONLY|unix.O_CLOEXEC, 0); err != nil {
			return 0, false
		}
		p.threads[thread] = fd
	}
	var buffer [8]byte
	if _, err := unix.Pread(fd, buffer[:], 0); err != nil {
		return 0, false
	}
	number, _, _ := bytes.Cut(buffer[:], []byte(" "))
	call, err := strconv.Atoi(string(number))
	return call, err == nil && call >= 0
}

// interruptible tells a wait for an event from a wait for the disk or the kernel.
func (p *process) interruptible(thread int) bool {
	stat, _ := os.ReadFile(fmt.Sprintf("%s/task/%d/stat", p.dir, thread))
	return bytes.Contains(stat, []byte(") S "))
}

// A timer of systemd's that is further off than this does not hold the clock.
const timerHorizon = 5 * time.Minute

// CLOCK_MONOTONIC or CLOCK_BOOTTIME, and the time left.
var armedTimer = regexp.MustCompile(`(?s)clockid: [17]\n.*it_value: \((\d+), (\d+)\)`)

// hasTimerDue finds RestartSec, a start timeout or a timer unit counting down.
func (p *process) hasTimerDue() bool {
	var target [32]byte
	for _, fd := range numbersIn(p.dir + "/fd") {
		n, _ := unix.Readlink(p.dir+"/fd/"+strconv.Itoa(fd), target[:])
		if n < 0 || !strings.HasSuffix(string(target[:n]), "[timerfd]") {
			continue
		}
		info, _ := os.ReadFile(p.dir + "/fdinfo/" + strconv.Itoa(fd))
		if match := armedTimer.FindSubmatch(info); match != nil {
			left, _ := time.ParseDuration(fmt.Sprintf("%ss%sns", match[1], match[2]))
			if left > 0 && left < timerHorizon {
				return true
			}
		}
	}
	return false
}

// adopt joins a daemon to the clock. It may fail now and then because the
// process is ending; one that keeps refusing would be left behind, so that is an error.
func (p *process) adopt() error {
	patch, err := vdso.Attach(p.pid)
	if err == nil {
		p.patch = patch
	} else if p.refusals++; p.refusals > 10 {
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
