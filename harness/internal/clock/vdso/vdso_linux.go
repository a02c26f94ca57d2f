// Package vdso moves the monotonic clock of a running, unmodified process. It is
// the one unsafe part of eksdrill.
//
// A Go program reads the time by calling clock_gettime in its vDSO, a few pages
// of code that the kernel maps into every process. Writing to them through
// /proc/PID/mem gives that process a private copy, as a debugger's breakpoint
// does. Attach points the function at a stub in the unused end of the pages,
// which makes the real system call and, for CLOCK_MONOTONIC only, adds an offset
// stored beside it. Nothing on disk or in any other process changes, and an
// exec undoes it.
package vdso

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// The stub fills the last 64 bytes of the vDSO, with the offset in the last 8:
// aligned, so that a reader never sees half of an update.
const (
	stubSize = 64
	offsetAt = 56
)

// stub is clock_gettime(clock: edi, timespec: rsi) for amd64.
var stub = []byte{
	0xb8, 0xe4, 0, 0, 0, //                    mov  eax, SYS_clock_gettime
	0x0f, 0x05, //                             syscall
	0x83, 0xff, 0x01, //                       cmp  edi, CLOCK_MONOTONIC
	0x75, 0x1e, //                             jne  done
	0x48, 0x8b, 0x05, offsetAt - 19, 0, 0, 0, // mov  rax, [offset]
	0x48, 0x03, 0x46, 0x08, //                 add  rax, [rsi+8]   ; tv_nsec
	0x31, 0xd2, //                             xor  edx, edx
	0xb9, 0x00, 0xca, 0x9a, 0x3b, //           mov  ecx, 1e9
	0x48, 0xf7, 0xf1, //                       div  rcx
	0x48, 0x01, 0x06, //                       add  [rsi], rax     ; tv_sec
	0x48, 0x89, 0x56, 0x08, //                 mov  [rsi+8], rdx
	0x31, 0xc0, //                             xor  eax, eax
	0xc3, //                             done: ret
}

// A Patch is one process whose clock can be moved.
type Patch struct {
	memory *os.File
	at     int64
	offset time.Duration
}

// Attach patches a process, with an offset of zero. It stops the process meanwhile.
func Attach(pid int) (*Patch, error) {
	if runtime.GOARCH != "amd64" {
		return nil, fmt.Errorf("the clock can be moved only on amd64, not %s", runtime.GOARCH)
	}
	memory, err := os.OpenFile(fmt.Sprintf("/proc/%d/mem", pid), os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	stubAt, err := install(pid, memory)
	if err != nil {
		return nil, errors.Join(err, memory.Close())
	}
	return &Patch{memory: memory, at: stubAt + offsetAt}, nil
}

// Advance moves the process's monotonic clock forward. A Go program notices
// once the thread that waits for its timers has been woken.
func (p *Patch) Advance(d time.Duration) error {
	p.offset += d
	_, err := p.memory.WriteAt(binary.LittleEndian.AppendUint64(nil, uint64(p.offset)), p.at)
	return err
}

// Close lets go of the process, whose clock stays where it is.
func (p *Patch) Close() error { return p.memory.Close() }

func install(pid int, memory *os.File) (stubAt int64, err error) {
	start, end, err := findMapping(pid)
	if err != nil {
		return 0, err
	}
	code := make([]byte, end-start)
	if _, err := memory.ReadAt(code, start); err != nil {
		return 0, err
	}
	entry, err := findEntry(code)
	if err != nil {
		return 0, err
	}
	entry, stubAt = start+entry, end-stubSize

	if err := unix.Kill(pid, unix.SIGSTOP); err != nil {
		return 0, err
	}
	defer func() { err = errors.Join(err, unix.Kill(pid, unix.SIGCONT)) }()
	const jumpSize = 5
	if err := awaitStop(pid, entry, entry+jumpSize); err != nil {
		return 0, err
	}
	padded := make([]byte, stubSize)
	copy(padded, stub)
	if _, err := memory.WriteAt(padded, stubAt); err != nil {
		return 0, fmt.Errorf("the kernel forbids writing to a vDSO: %w", err)
	}
	_, err = memory.WriteAt(binary.LittleEndian.AppendUint32([]byte{0xe9}, uint32(stubAt-entry-jumpSize)), entry)
	return stubAt, err
}

var mapping = regexp.MustCompile(`(?m)^([0-9a-f]+)-([0-9a-f]+) .*\[vdso\]$`)

func findMapping(pid int) (start, end int64, err error) {
	maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid))
	if err != nil {
		return 0, 0, err
	}
	match := mapping.FindSubmatch(maps)
	if match == nil {
		return 0, 0, errors.New("the process has no vDSO")
	}
	start, _ = strconv.ParseInt(string(match[1]), 16, 64)
	end, _ = strconv.ParseInt(string(match[2]), 16, 64)
	return start, end, nil
}

// findEntry locates clock_gettime, and makes sure that the stub would cover no code.
func findEntry(code []byte) (int64, error) {
	file, err := elf.NewFile(bytes.NewReader(code))
	if err != nil {
		return 0, err
	}
	for _, segment := range file.Progs {
		if segment.Off+segment.Memsz > uint64(len(code)-stubSize) {
			return 0, errors.New("this kernel's vDSO has no room for the stub")
		}
	}
	symbols, err := file.DynamicSymbols()
	for _, symbol := range symbols {
		if symbol.Name == "__vdso_clock_gettime" {
			return int64(symbol.Value), nil
		}
	}
	return 0, errors.Join(errors.New("the vDSO has no clock_gettime"), err)
}

// awaitStop returns once every thread has stopped, and none between from and to.
func awaitStop(pid int, from, to int64) error {
	for deadline := time.Now().Add(5 * time.Second); time.Now().Before(deadline); {
		threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
		if err != nil {
			return err
		}
		stopped := true
		for _, thread := range threads {
			dir := fmt.Sprintf("/proc/%d/task/%s/", pid, thread.Name())
			stat, _ := os.ReadFile(dir + "stat")
			registers, _ := os.ReadFile(dir + "syscall")
			if bytes.Contains(stat, []byte(") Z ")) {
				return errors.New("the process has ended")
			}
			fields := strings.Fields(string(registers))
			if stopped = bytes.Contains(stat, []byte(") T ")) && len(fields) > 1; !stopped {
				break
			}
			if counter, _ := strconv.ParseInt(fields[len(fields)-1], 0, 64); counter > from && counter < to {
				return errors.New("a thread is in the code to be replaced")
			}
		}
		if stopped {
			return nil
		}
		pause := unix.NsecToTimespec(int64(100 * time.Microsecond))
		_ = unix.Nanosleep(&pause, nil)
	}
	return errors.New("the process did not stop")
}
