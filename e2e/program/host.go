package program

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A Member is a process that a Process has started, directly or not.
type Member struct {
	PID  int
	Name string
	// started tells it from a later process with its id.
	started string
	parent  int
}

func readMember(pid int) (Member, bool) {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return Member{}, false
	}
	text := string(stat)
	end := strings.LastIndexByte(text, ')')
	fields := strings.Fields(text[end+1:])
	parent, _ := strconv.Atoi(fields[1])
	return Member{pid, text[strings.IndexByte(text, '(')+1 : end], fields[19], parent}, fields[0] != "Z"
}

// Alive reports whether the process still runs.
func (m Member) Alive() bool {
	now, alive := readMember(m.PID)
	return alive && now.started == m.started
}

// Signal sends a signal, if the process still runs.
func (m Member) Signal(signal syscall.Signal) {
	if m.Alive() {
		_ = syscall.Kill(m.PID, signal) // it may just have ended
	}
}

// Kill is kill -9.
func (m Member) Kill() { m.Signal(syscall.SIGKILL) }

// Family lists the process and all below it: first those that carry its mark in
// their environment, orphans too, then their descendants, parents first.
func (p *Process) Family() []Member {
	paths, _ := filepath.Glob("/proc/[0-9]*")
	var family, others []Member
	for _, path := range paths {
		pid, _ := strconv.Atoi(filepath.Base(path))
		environment, _ := os.ReadFile(path + "/environ")
		if member, alive := readMember(pid); alive && strings.Contains(string(environment), p.mark) {
			family = append(family, member)
		} else if alive {
			others = append(others, member)
		}
	}
	for i := 0; i < len(family); i++ {
		for _, other := range others {
			if other.parent == family[i].PID {
				family = append(family, other)
			}
		}
	}
	return family
}

// Find waits for a member of the family with the given name, as /proc cuts it to 15 letters.
func (p *Process) Find(name string) (found Member) {
	p.t.Helper()
	p.Until("a process called "+name, func() bool {
		family := p.Family()
		index := slices.IndexFunc(family, func(m Member) bool { return m.Name == name })
		if index >= 0 {
			found = family[index]
		}
		return index >= 0
	})
	return found
}

// AwaitGone waits until none of the members, and no other of the family, is left.
func (p *Process) AwaitGone(members []Member) {
	p.t.Helper()
	Eventually(p.t, "every process of the run to end", func() bool { return !slices.ContainsFunc(members, Member.Alive) && len(p.Family()) == 0 })
}

// Sysctls are the host's settings that kubelet, or a node's systemd, would change.
func Sysctls() string {
	var values strings.Builder
	for name := range strings.FieldsSeq(`kernel/panic kernel/panic_on_oops kernel/keys/root_maxkeys kernel/keys/root_maxbytes kernel/pid_max
		kernel/core_pattern vm/overcommit_memory vm/panic_on_oom vm/max_map_count fs/protected_regular fs/protected_fifos fs/file-max fs/nr_open`) {
		value, _ := os.ReadFile("/proc/sys/" + name)
		fmt.Fprintf(&values, "%s=%s", name, value)
	}
	return values.String()
}

// PeakMemory waits for the process to end, and returns the most memory that its
// family held at once: their proportional set sizes, and the files in their tmpfs.
func (p *Process) PeakMemory() (peak int) {
	before := kilobytes("/proc/meminfo", "Shmem:")
	for {
		total := kilobytes("/proc/meminfo", "Shmem:") - before
		for _, member := range p.Family() {
			rollup := fmt.Sprintf("/proc/%d/smaps_rollup", member.PID)
			total += kilobytes(rollup, "Pss:") - kilobytes(rollup, "Pss_Shmem:") // Shmem has that already
		}
		peak = max(peak, total<<10)
		select {
		case <-p.ended:
			return peak
		case <-time.After(5 * time.Second):
		}
	}
}

func kilobytes(path, field string) (value int) {
	content, _ := os.ReadFile(path)
	_, rest, _ := strings.Cut(string(content), "\n"+field)
	_, _ = fmt.Sscan(rest, &value) // a process that has ended holds nothing
	return value
}
