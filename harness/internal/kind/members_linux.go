package kind

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/eksdrill/eksdrill/harness/internal/clock"
)

// members picks a lab's processes out of the host's, by their PID namespaces.
type members struct {
	mu sync.Mutex
	// namespaces maps each container's to whether only its daemons count. Each
	// is held open, or its number could pass to another lab's.
	namespaces map[uint64]bool
	held       []*os.File
	seen       map[int]*clock.Member // nil for a stranger
	hidden     error
}

// follow adds a container's processes to the lab's.
func (s *substrate) follow(ctx context.Context, container string, daemonOnly bool) error {
	pid, err := s.engine.run(ctx, "inspect", "--format", "{{.State.Pid}}", container)
	if err != nil {
		return err
	}
	m := &s.members
	m.mu.Lock()
	defer m.mu.Unlock()
	namespace, err := os.Open("/proc/" + pid + "/ns/pid")
	if err != nil {
		m.hidden = errors.New("the engine runs containers as another user, whose processes this one may not touch")
		return nil
	}
	if m.namespaces == nil {
		m.namespaces = map[uint64]bool{}
	}
	m.namespaces[inodeOf(int(namespace.Fd()))], m.held, m.seen = daemonOnly, append(m.held, namespace), nil
	return nil
}

func (s *substrate) Processes(ctx context.Context) (clock.Processes, error) {
	if s.members.hidden != nil {
		return nil, s.members.hidden
	}
	return clock.NewCensus(s.members.list), clock.SelfCheck(ctx, exec.CommandContext(ctx, s.config.Programs["eksdrill-node"], "timer"))
}

func (m *members) list() []clock.Member {
	m.mu.Lock()
	defer m.mu.Unlock()
	var found []clock.Member
	present := map[int]*clock.Member{}
	for _, process := range clock.Everyone() {
		member, known := m.seen[process.PID]
		if !known {
			member = m.place(process.PID)
		}
		if present[process.PID] = member; member != nil {
			found = append(found, *member)
		}
	}
	m.seen = present
	return found
}

// place climbs from a process's PID namespace, looking for a container's.
func (m *members) place(pid int) *clock.Member {
	fd, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/ns/pid", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	for err == nil {
		inner := fd
		daemonOnly, ours := m.namespaces[inodeOf(inner)]
		if !ours {
			fd, err = unix.IoctlRetInt(inner, unix.NS_GET_PARENT)
		}
		if _ = unix.Close(inner); ours {
			return &clock.Member{PID: pid, DaemonOnly: daemonOnly}
		}
	}
	return nil
}

func inodeOf(fd int) uint64 {
	var stat unix.Stat_t
	_ = unix.Fstat(fd, &stat) // of a file that is open
	return stat.Ino
}
