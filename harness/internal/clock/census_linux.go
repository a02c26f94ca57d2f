package clock

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// A Member is a process of a lab.
type Member struct {
	PID int
	// DaemonOnly marks a neighbour of the lab's daemons, such as the init system
	// of a kind control plane, which counts only if it is a Go program.
	DaemonOnly bool
}

// A Census follows a lab's processes through /proc. It implements Processes.
type Census struct {
	members func() []Member
	known   map[int]*process
	isGo    map[fileID]bool
	// lately holds the processes that were last found at work. While one still is, the rest need no look.
	lately []*process

	skipped atomic.Int64
	// boots holds each *boot that is followed, and replaced the id of each process that has begun a new program.
	boots, replaced sync.Map
}

// total is all that has been skipped.
func (c *Census) total() time.Duration { return time.Duration(c.skipped.Load()) }

// onTheClock reports whether a machine's timer will end the call that a thread waits in.
func (c *Census) onTheClock(thread int, waiting call) bool {
	for b := range c.boots.Range {
		if b.(*boot).timers.ends(thread, waiting) {
			return true
		}
	}
	return false
}

// NewCensus follows the processes that members lists, and the calling one.
func NewCensus(members func() []Member) *Census {
	return &Census{members: members, known: map[int]*process{}, isGo: map[fileID]bool{}}
}

// Everyone lists every process in sight, which in a PID namespace is the lab.
func Everyone() []Member {
	var members []Member
	for _, pid := range numbersIn("/proc") {
		members = append(members, Member{PID: pid})
	}
	return members
}

// Survey implements Processes. It looks twice, because a thread that was seen
// asleep may have been woken by one that fell asleep before its own turn.
func (c *Census) Survey() (busy string, changed bool, err error) {
	for _, p := range c.lately {
		// Only the list of members tells an ending process from one that is gone.
		if p.role != ending && c.known[p.pid] == p && programOf(p.pid) == p.program && !p.waiting(c) {
			return c.foundAtWork(p), false, nil
		}
	}
	for range 2 {
		changed = c.refresh() || changed
		for _, p := range c.known {
			if !p.waiting(c) {
				return c.foundAtWork(p), changed, nil
			}
		}
	}
	for _, p := range c.known {
		if (p.role == daemon || p.role == other) && !p.joined {
			err = errors.Join(err, p.join(c.total()))
			if p.role == daemon {
				busy, changed = p.name, true
			}
		}
	}
	return busy, changed, err
}

func (c *Census) foundAtWork(p *process) (name string) {
	const remembered = 4
	others := slices.DeleteFunc(c.lately, func(other *process) bool { return other == p })
	c.lately = append([]*process{p}, others[:min(len(others), remembered-1)]...)
	return p.name
}

// Skip implements Processes. Every clock moves before any process is woken.
func (c *Census) Skip(d time.Duration) {
	c.skipped.Add(int64(d))
	for _, p := range c.known {
		if p.patch != nil {
			_ = p.patch.Set(c.total()) // fails only once the process has ended
		}
	}
	for b := range c.boots.Range {
		b.(*boot).showUptime()
	}
	for _, p := range c.known {
		if p.role == daemon {
			p.wake()
		}
	}
}

// refresh brings known up to date, and reports whether a daemon has ended. One
// that comes and goes without ever waiting, like a credential plugin, is no event.
func (c *Census) refresh() (changed bool) {
	present := map[int]bool{}
	for _, member := range append(c.members(), Member{PID: os.Getpid()}) {
		present[member.PID] = true
		program := programOf(member.PID)
		p := c.known[member.PID]
		_, replaced := c.replaced.LoadAndDelete(member.PID)
		if p != nil && p.program == program && !replaced {
			continue
		}
		if p != nil {
			changed = changed || p.role == daemon && p.joined
			p.close()
		}
		c.known[member.PID] = c.identify(member, program)
	}
	for pid := range c.replaced.Range {
		if !present[pid.(int)] && programOf(pid.(int)) == (fileID{}) {
			c.replaced.Delete(pid)
		}
	}
	for pid, p := range c.known {
		if !present[pid] {
			changed = changed || p.role == daemon && p.joined
			p.close()
			delete(c.known, pid)
		}
	}
	return changed
}

// SelfCheck tries the clock on child: a Go program that prints a line once it
// has set a timer for an hour, and exits when that fires.
func SelfCheck(ctx context.Context, child *exec.Cmd) error {
	output, err := child.StdoutPipe()
	if err == nil {
		err = child.Start()
	}
	if err != nil {
		return err
	}
	_, _ = bufio.NewReader(output).ReadString('\n')
	ended := make(chan error, 1)
	go func() { ended <- child.Wait() }()
	defer func() { _ = child.Process.Kill() }()

	p := newProcess(child.Process.Pid, daemon, fileID{})
	defer p.close()
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	for skipped := time.Hour; ctx.Err() == nil; skipped += time.Hour {
		if p.waiting(nil) {
			if p.patch == nil {
				if err := p.join(skipped); err != nil {
					return err
				}
			} else if p.patch.Set(skipped) == nil {
				p.wake()
			}
		}
		select {
		case err := <-ended:
			if p.patch == nil {
				return errors.Join(errors.New("the test process ended too soon"), err)
			}
			return err
		case <-time.After(time.Millisecond):
		}
	}
	return fmt.Errorf("a test process did not follow the clock: %w", ctx.Err())
}

// numbersIn lists the entries of a folder of /proc that are numbers.
func numbersIn(dir string) []int {
	fd, err := unix.Open(dir, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(fd)
	var buffer [4096]byte
	var numbers []int
	for {
		n, err := unix.Getdents(fd, buffer[:])
		if n <= 0 || err != nil {
			return numbers
		}
		_, _, names := unix.ParseDirent(buffer[:n], -1, nil)
		for _, name := range names {
			if name[0] <= '9' {
				number, _ := strconv.Atoi(name)
				numbers = append(numbers, number)
			}
		}
	}
}

// pause sleeps in the kernel, since Go's timers are no finer than a millisecond.
func pause(d time.Duration) {
	length := unix.NsecToTimespec(int64(d))
	_ = unix.Nanosleep(&length, nil)
}
