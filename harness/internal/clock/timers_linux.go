package clock

import (
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// forever bounds a timeout, of which some mean "never".
const forever = 365 * 24 * time.Hour

// A timerKey names something of a process that can have one timer at a time.
type timerKey struct {
	owner, call int
	// id tells a process's timer files, or its POSIX timers, apart.
	id uint64
}

// timers are those that a machine's programs have set, which run on the lab's clock.
type timers struct {
	clock *Clock

	mu  sync.Mutex
	set map[timerKey]*timer
}

type timer struct {
	call call
	stop func()
}

// replace runs fire after a time, and then at each interval while fire says so. A
// time of zero only ends the earlier timer. No fire overlaps with a replace.
func (t *timers) replace(key timerKey, c call, after, interval time.Duration, fire func() (again bool)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if earlier := t.set[key]; earlier != nil {
		earlier.stop()
		delete(t.set, key)
	}
	if after > 0 {
		t.start(key, c, after, interval, fire)
	}
}

func (t *timers) start(key timerKey, c call, after, interval time.Duration, fire func() bool) {
	started := &timer{call: c}
	started.stop = t.clock.AfterFunc(after, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.set[key] != started {
			return
		}
		delete(t.set, key)
		if fire() && interval > 0 {
			t.start(key, c, interval, interval, fire)
		}
	})
	if t.set == nil {
		t.set = map[timerKey]*timer{}
	}
	t.set[key] = started
}

// ends reports whether a timer will end the call that a thread waits in.
func (t *timers) ends(thread int, c call) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	set := t.set[timerKey{owner: thread}]
	return set != nil && set.call.args == c.args
}

func (t *timers) stopAll() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, set := range t.set {
		set.stop()
	}
	clear(t.set)
}

// readTimes reads timespecs, or timevals, from a process. One that cannot be read is zero.
func readTimes(thread int, address uint64, unit timeUnit, count int) []time.Duration {
	raw := make([]byte, 16*count)
	remote := []unix.RemoteIovec{{Base: uintptr(address), Len: len(raw)}}
	local := []unix.Iovec{{Base: &raw[0]}}
	local[0].SetLen(len(raw))
	_, _ = unix.ProcessVMReadv(thread, local, remote, 0) // the kernel will refuse the call too
	var times []time.Duration
	for pair := range slices.Chunk(raw, 16) {
		fraction := time.Duration(binary.NativeEndian.Uint64(pair[8:]))
		if unit == timeval {
			fraction *= time.Microsecond
		}
		const most = math.MaxInt64/uint64(time.Second) - 1
		times = append(times, time.Duration(min(binary.NativeEndian.Uint64(pair), most))*time.Second+fraction)
	}
	return times
}

// until is the time left to a deadline on one of the machine's clocks. One that has passed is due at once.
func (b *boot) until(deadline time.Duration, clockID int32) time.Duration {
	return max(deadline-b.now(clockID), 1)
}

// beginWait lets the kernel wait, and ends that wait when its timeout comes in lab time.
func (b *boot) beginWait(thread int, c call) {
	wait := timedWaits[c.number]
	argument := c.args[wait.timeoutArg]
	left := time.Duration(int32(argument)) * time.Millisecond
	if wait.unit != milliseconds {
		left = readTimes(thread, argument, wait.unit, 1)[0]
	}
	switch {
	case c.number == sysClockNanosleep && c.args[1]&unix.TIMER_ABSTIME != 0:
		left = b.until(left, int32(c.args[0]))
	case c.number == sysFutex && c.args[1]&futexRealtime != 0:
		left = b.until(left, unix.CLOCK_REALTIME)
	case c.number == sysFutex:
		left = b.until(left, unix.CLOCK_MONOTONIC)
	}
	b.timers.replace(timerKey{owner: thread}, c, min(left, forever), retryEvery, func() bool {
		b.showUptime()
		return timeOut(thread, c)
	})
}

var (
	groupField = regexp.MustCompile(`\nTgid:\s+(\d+)`)
	clockField = regexp.MustCompile(`\nclockid: (\d+)`)
)

// numberIn returns a field of a file under /proc, or 0.
func numberIn(thread int, file string, field *regexp.Regexp) int {
	content, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", thread, file))
	match := field.FindSubmatch(content)
	if match == nil {
		return 0
	}
	number, _ := strconv.Atoi(string(match[1]))
	return number
}

// setTimerFile follows a timerfd, which is how systemd waits for all its times.
func (b *boot) setTimerFile(thread int, c call) {
	pid, fd := numberIn(thread, "status", groupField), int(c.args[0])
	times := readTimes(thread, c.args[2], timespec, 2)
	interval, left := times[0], times[1]
	if left > 0 && c.args[1]&unix.TFD_TIMER_ABSTIME != 0 {
		left = b.until(left, int32(numberIn(thread, "fdinfo/"+strconv.Itoa(fd), clockField)))
	}
	b.timers.replace(timerKey{pid, sysTimerfdSettime, c.args[0]}, c, min(left, forever), interval, func() bool {
		b.showUptime()
		return expire(pid, fd)
	})
}

// expire fires a process's timerfd, unless the kernel has just done so.
func expire(pid, fd int) bool {
	process, err := unix.PidfdOpen(pid, 0)
	if err != nil {
		return false
	}
	defer unix.Close(process)
	file, err := unix.PidfdGetfd(process, fd, 0)
	if err != nil {
		return false
	}
	defer unix.Close(file)
	var state unix.ItimerSpec
	if unix.TimerfdGettime(file, &state) != nil || state.Value.Nano() == 0 {
		return false
	}
	state.Value = unix.Timespec{Nsec: 1}
	return unix.TimerfdSettime(file, 0, &state, nil) == nil
}

// setAlarm takes the place of the timers that send a signal, as timeout(1) uses.
// It reports false for one that it leaves to the kernel.
func (b *boot) setAlarm(thread int, c call) bool {
	pid, signal := numberIn(thread, "status", groupField), unix.SIGALRM
	key, times := timerKey{owner: pid, call: sysAlarm}, []time.Duration{0, time.Duration(uint32(c.args[0])) * time.Second}
	switch c.number {
	case sysSetitimer:
		times = readTimes(thread, c.args[1], timeval, 2)
		clearMemory(thread, c.args[2], 32)
	case sysTimerSettime:
		id := uint64(uint32(c.args[0]))
		// Not one that counts CPU time, or that signals a thread.
		described := regexp.MustCompile(fmt.Sprintf(`(?m)^ID: %d\nsignal: (\d+)/.*\nnotify: signal/pid.*\nClockID: [017]$`, id))
		signal = unix.Signal(numberIn(thread, "timers", described))
		if signal == 0 || c.args[1] != 0 {
			return false
		}
		key, times = timerKey{pid, sysTimerSettime, id}, readTimes(thread, c.args[2], timespec, 2)
		clearMemory(thread, c.args[3], 32)
	}
	// A handle, so that no other process can get the signal under the same id.
	process, _ := os.FindProcess(pid)
	b.timers.replace(key, c, min(times[1], forever), times[0], func() bool {
		b.showUptime()
		return pid > 0 && process.Signal(signal) == nil
	})
	return true
}

func clearMemory(thread int, address uint64, size int) {
	if address != 0 {
		zeros := make([]byte, size)
		local := []unix.Iovec{{Base: &zeros[0]}}
		local[0].SetLen(size)
		_, _ = unix.ProcessVMWritev(thread, local, []unix.RemoteIovec{{Base: uintptr(address), Len: size}}, 0) // as in readTimes
	}
}
