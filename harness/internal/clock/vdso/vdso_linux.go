// Package vdso moves the clocks of a running, unmodified process.
//
// A program reads the time by calling into its vDSO, a few pages of code that the
// kernel maps into every process. Writing to them through /proc/PID/mem gives that
// process a private copy, as a debugger's breakpoint does. Install points the
// functions at a stub in the unused end of the pages, which makes the real system
// call and adds an offset stored beside it. Nothing on disk or in any other process
// changes. A fork inherits the stub, and an exec undoes it.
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
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const jumpSize = 5

// A layout is the same for every process, as it is the kernel's.
type layout struct {
	stubAt int64
	// functions holds the offset of each function that the stub replaces.
	functions map[string]int64
}

var kernelsLayout = sync.OnceValues(func() (layout, error) {
	if runtime.GOARCH != "amd64" {
		return layout{}, fmt.Errorf("the clock can be moved only on amd64, not %s", runtime.GOARCH)
	}
	pages, err := ownPages()
	if err != nil {
		return layout{}, err
	}
	file, err := elf.NewFile(bytes.NewReader(pages))
	if err != nil {
		return layout{}, err
	}
	found := layout{stubAt: int64(len(pages) - stubSize), functions: map[string]int64{}}
	for _, segment := range file.Progs {
		if segment.Off+segment.Memsz > uint64(found.stubAt) {
			return layout{}, errors.New("this kernel's vDSO has no room for the stub")
		}
	}
	symbols, err := file.DynamicSymbols()
	for _, symbol := range symbols {
		if _, replaced := entries[symbol.Name]; replaced {
			found.functions[symbol.Name] = int64(symbol.Value)
		}
	}
	if len(found.functions) != len(entries) {
		return layout{}, errors.Join(errors.New("the vDSO lacks one of the functions that tell the time"), err)
	}
	return found, nil
})

var mapping = regexp.MustCompile(`(?m)^([0-9a-f]+)-([0-9a-f]+) .*\[vdso\]$`)

func ownPages() ([]byte, error) {
	maps, err := os.ReadFile("/proc/self/maps")
	match := mapping.FindSubmatch(maps)
	if match == nil {
		return nil, errors.Join(errors.New("this process has no vDSO"), err)
	}
	start, _ := strconv.ParseInt(string(match[1]), 16, 64)
	end, _ := strconv.ParseInt(string(match[2]), 16, 64)
	memory, err := os.Open("/proc/self/mem")
	if err != nil {
		return nil, err
	}
	defer memory.Close()
	pages := make([]byte, end-start)
	_, err = memory.ReadAt(pages, start)
	return pages, err
}

// A Patch is one process's vDSO.
type Patch struct {
	layout
	pid    int
	memory *os.File
	start  int64
}

// Open finds a process's vDSO, and changes nothing.
func Open(pid int) (*Patch, error) {
	known, err := kernelsLayout()
	if err != nil {
		return nil, err
	}
	// The memory comes first: after an exec it is then the old one, to which nothing can be written.
	memory, err := os.OpenFile(fmt.Sprintf("/proc/%d/mem", pid), os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	const vdsoAddress = 33 // AT_SYSINFO_EHDR
	vector, err := os.ReadFile(fmt.Sprintf("/proc/%d/auxv", pid))
	for pair := range slices.Chunk(vector, 16) {
		if binary.LittleEndian.Uint64(pair) == vdsoAddress {
			return &Patch{known, pid, memory, int64(binary.LittleEndian.Uint64(pair[8:]))}, nil
		}
	}
	return nil, errors.Join(errors.New("the process has no vDSO"), err, memory.Close())
}

// Installed reports whether the process has the stub already.
func (p *Patch) Installed() bool {
	found := make([]byte, len(code))
	_, err := p.memory.ReadAt(found, p.start+p.stubAt+codeAt)
	return err == nil && bytes.Equal(found, code)
}

// Install patches a process that is not running. Its date is ahead by skipped from
// then on, and the clocks that count from boot by as much, less base.
func (p *Patch) Install(skipped, base time.Duration) error {
	stub := make([]byte, stubSize)
	binary.LittleEndian.PutUint64(stub[skippedAt:], uint64(skipped))
	binary.LittleEndian.PutUint64(stub[baseAt:], uint64(base))
	copy(stub[codeAt:], code)
	if _, err := p.memory.WriteAt(stub, p.start+p.stubAt); err != nil {
		return fmt.Errorf("the kernel forbids writing to a vDSO: %w", err)
	}
	for name, at := range p.functions {
		distance := p.stubAt + entries[name] - at - jumpSize
		if _, err := p.memory.WriteAt(binary.LittleEndian.AppendUint32([]byte{0xe9}, uint32(distance)), p.start+at); err != nil {
			return err
		}
	}
	return nil
}

// Adopt patches a running process, which it stops meanwhile. No timer of that process notices.
func (p *Patch) Adopt(skipped time.Duration) (err error) {
	if err := unix.Kill(p.pid, unix.SIGSTOP); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, unix.Kill(p.pid, unix.SIGCONT)) }()
	for deadline := time.Now().Add(5 * time.Second); time.Now().Before(deadline); {
		if stopped, err := p.hasStopped(); err != nil {
			return err
		} else if stopped {
			return p.Install(skipped, skipped)
		}
		pause := unix.NsecToTimespec(int64(100 * time.Microsecond))
		_ = unix.Nanosleep(&pause, nil)
	}
	return errors.New("the process did not stop")
}

// hasStopped reports whether every thread has, and fails if one is in the code to be replaced.
func (p *Patch) hasStopped() (bool, error) {
	threads, err := os.ReadDir(fmt.Sprintf("/proc/%d/task", p.pid))
	for _, thread := range threads {
		dir := fmt.Sprintf("/proc/%d/task/%s/", p.pid, thread.Name())
		stat, _ := os.ReadFile(dir + "stat")
		registers, _ := os.ReadFile(dir + "syscall")
		fields := strings.Fields(string(registers))
		if bytes.Contains(stat, []byte(") Z ")) {
			return false, errors.New("the process has ended")
		}
		if !bytes.Contains(stat, []byte(") T ")) || len(fields) < 2 {
			return false, nil
		}
		counter, _ := strconv.ParseInt(fields[len(fields)-1], 0, 64)
		for _, at := range p.functions {
			if counter > p.start+at && counter < p.start+at+jumpSize {
				return false, errors.New("a thread is in the code to be replaced")
			}
		}
	}
	return err == nil, err
}

// Set tells the process how much the lab has skipped in all. A Go program notices
// once the thread that waits for its timers has been woken.
func (p *Patch) Set(skipped time.Duration) error {
	_, err := p.memory.WriteAt(binary.LittleEndian.AppendUint64(nil, uint64(skipped)), p.start+p.stubAt+skippedAt)
	return err
}

// Close lets go of the process, whose clock stays where it is.
func (p *Patch) Close() error { return p.memory.Close() }
