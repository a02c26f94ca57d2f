package clock

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"

	"golang.org/x/sys/unix"
)

// System calls on amd64, the one architecture on which a clock is moved.
const (
	sysPoll           = 7
	sysSelect         = 23
	sysNanosleep      = 35
	sysAlarm          = 37
	sysSetitimer      = 38
	sysConnect        = 42
	sysSetsockopt     = 54
	sysSigtimedwait   = 128
	sysArchPrctl      = 158
	sysFutex          = 202
	sysRestart        = 219
	sysTimerSettime   = 223
	sysClockNanosleep = 230
	sysEpollWait      = 232
	sysPselect        = 270
	sysPpoll          = 271
	sysEpollPwait     = 281
	sysTimerfdSettime = 286
	sysEpollPwait2    = 441
)

// A call is a system call with its arguments.
type call struct {
	number int
	args   [6]uint64
}

// A timeUnit is how a call gives its timeout.
type timeUnit int

const (
	milliseconds timeUnit = iota // in the argument itself; negative is for ever
	timespec                     // behind a pointer; nil is for ever
	timeval
)

// A timedWait describes a system call that waits for something, or until a timeout.
type timedWait struct {
	timeoutArg int
	unit       timeUnit
	// result is what it returns at its timeout.
	result int64
	// rerun is set if it has results to write, and so is made again with no time left.
	rerun bool
	// ofGo is set if Go's runtime makes it all the time. It is then not intercepted.
	ofGo bool
}

var timedWaits = map[int]timedWait{
	sysPoll:           {timeoutArg: 2, unit: milliseconds},
	sysEpollWait:      {timeoutArg: 3, unit: milliseconds},
	sysEpollPwait:     {timeoutArg: 3, unit: milliseconds, ofGo: true},
	sysEpollPwait2:    {timeoutArg: 3, unit: timespec},
	sysPpoll:          {timeoutArg: 2, unit: timespec},
	sysSelect:         {timeoutArg: 4, unit: timeval, rerun: true},
	sysPselect:        {timeoutArg: 4, unit: timespec, rerun: true},
	sysNanosleep:      {timeoutArg: 0, unit: timespec, ofGo: true},
	sysClockNanosleep: {timeoutArg: 2, unit: timespec},
	sysSigtimedwait:   {timeoutArg: 2, unit: timespec, result: -int64(unix.EAGAIN)},
	sysFutex:          {timeoutArg: 3, unit: timespec, result: -int64(unix.ETIMEDOUT)},
}

// hasTimeout reports whether time alone can end the call.
func (c call) hasTimeout() bool {
	wait, waits := timedWaits[c.number]
	switch {
	case !waits:
		return c.number == sysRestart || c.number == sysConnect
	case wait.unit == milliseconds:
		return int32(c.args[wait.timeoutArg]) >= 0
	}
	return c.args[wait.timeoutArg] != 0
}

const (
	futexOperation  = 0x7f
	futexWaitBitset = 9 // the C library's; Go uses FUTEX_WAIT
	futexRealtime   = 256
	setThreadBase   = 0x1002 // ARCH_SET_FS, which every program does as it starts
)

// A rule selects the calls of one number whose arguments pass its tests.
type rule struct {
	number int
	tests  []argumentTest
	action uint32
}

// An argumentTest holds if an argument's low half, under a mask, equals a value; with not, if it does not.
type argumentTest struct {
	arg         int
	mask, value uint32
	not         bool
}

func interceptionRules() []rule {
	const all, notify = math.MaxUint32, unix.SECCOMP_RET_USER_NOTIF
	rules := []rule{
		{sysArchPrctl, []argumentTest{{0, all, setThreadBase, false}}, notify},
		{sysSetitimer, []argumentTest{{0, all, unix.ITIMER_REAL, false}}, notify},
		{sysAlarm, nil, notify}, {sysTimerSettime, nil, notify}, {sysTimerfdSettime, nil, notify},
		// journald would have the kernel stamp messages, with a date that is not the lab's.
		{sysSetsockopt, []argumentTest{{1, all, unix.SOL_SOCKET, false}, {2, all, unix.SO_TIMESTAMP, false}}, unix.SECCOMP_RET_ERRNO},
	}
	for _, number := range slices.Sorted(maps.Keys(timedWaits)) {
		wait := timedWaits[number]
		tests := []argumentTest{{wait.timeoutArg, all, 0, true}}
		if wait.unit == milliseconds {
			tests = append(tests, argumentTest{wait.timeoutArg, 1 << 31, 0, false})
		}
		if number == sysFutex {
			tests = append(tests, argumentTest{1, futexOperation, futexWaitBitset, false})
		}
		if !wait.ofGo {
			rules = append(rules, rule{number, tests, notify})
		}
	}
	return rules
}

// Filter is a seccomp program, in the kernel's own encoding. Under it each new
// program, and each wait with a timeout, is shown to a [Census] first.
func Filter() []byte {
	const (
		load, and, jumpIfEqual = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_ALU | unix.BPF_AND, unix.BPF_JMP | unix.BPF_JEQ
		numberAt, argumentsAt  = 0, 16
		testLength             = 3
	)
	var program []unix.SockFilter
	for _, r := range interceptionRules() {
		// A test that fails jumps over what is left of its rule.
		left := uint8(testLength*len(r.tests) + 1)
		program = append(program, unix.SockFilter{Code: load, K: numberAt}, unix.SockFilter{Code: jumpIfEqual, K: uint32(r.number), Jf: left})
		for _, test := range r.tests {
			left -= testLength
			jump := unix.SockFilter{Code: jumpIfEqual, K: test.value, Jf: left}
			if test.not {
				jump.Jt, jump.Jf = left, 0
			}
			argument := unix.SockFilter{Code: load, K: uint32(argumentsAt + 8*test.arg)}
			program = append(program, argument, unix.SockFilter{Code: and, K: test.mask}, jump)
		}
		program = append(program, unix.SockFilter{Code: unix.BPF_RET, K: r.action})
	}
	program = append(program, unix.SockFilter{Code: unix.BPF_RET, K: unix.SECCOMP_RET_ALLOW})
	encoded, _ := binary.Append(nil, binary.NativeEndian, program) // of a fixed size
	return encoded
}
