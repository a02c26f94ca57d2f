package clock

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// What the kernel leaves in rax for a call that a signal or a debugger has interrupted.
const (
	// beforeTheCall is that of one that had not got past the seccomp filter.
	beforeTheCall  = -512
	restartable    = -514
	restartAtBlock = -516
)

// timeOut ends the call that a thread waits in as if its timeout had come, in the
// way that a debugger would. It reports true if the thread has yet to begin that wait.
func timeOut(thread int, wanted call) (tooEarly bool) {
	state, _ := os.ReadFile(fmt.Sprintf("/proc/%d/syscall", thread))
	if current, blocked := parseCall(state); !blocked || current.args != wanted.args {
		return bytes.HasPrefix(state, []byte("running"))
	}
	runtime.LockOSThread() // a tracer is a thread
	defer runtime.UnlockOSThread()
	var status unix.WaitStatus
	if unix.PtraceSeize(thread) != nil {
		return false
	}
	_ = unix.PtraceInterrupt(thread) // if it has died, the wait tells
	for {
		if _, err := unix.Wait4(thread, &status, unix.WALL, nil); !errors.Is(err, unix.EINTR) {
			break
		}
	}
	if !status.Stopped() {
		return false
	}
	// A signal that came first is handed on, and ends the call in its own way.
	var signal unix.Signal
	if status>>16 == 0 {
		signal = status.StopSignal()
	}
	defer unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_DETACH, uintptr(thread), 0, uintptr(signal), 0, 0) //nolint:errcheck // it may have been killed
	var r unix.PtraceRegs
	if signal != 0 || unix.PtraceGetRegs(thread, &r) != nil || [6]uint64{r.Rdi, r.Rsi, r.Rdx, r.R10, r.R8, r.R9} != wanted.args {
		return signal != 0
	}
	result, wait := int64(r.Rax), timedWaits[wanted.number]
	switch {
	case result == beforeTheCall:
		return false // it asks again, and gets a new timer
	case result != restartable && result != restartAtBlock && result != -int64(unix.EINTR):
		return false // it has ended by itself
	case wait.rerun:
		clearMemory(thread, wanted.args[wait.timeoutArg], 16)
		return false
	}
	r.Rax, r.Orig_rax = uint64(wait.result), math.MaxUint64 // no call to restart
	_ = unix.PtraceSetRegs(thread, &r)
	return false
}
