package local

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/eksdrill/eksdrill/harness/internal/lab"
)

// The values of lab.RoleVariable.
const (
	keeperRole     = "local-keeper"
	supervisorRole = "local"
	// The same two processes, which stop once they have shown that they can start.
	trialSuffix = "-check"
)

// nobody is who a lab is on the host when root starts it. Real root could set
// the host's sysctls from inside any namespace.
const nobody = 65534

// Main runs this process's part in a local lab, if role names one.
func Main(role string) (handled bool, err error) {
	switch role {
	case keeperRole, keeperRole + trialSuffix:
		return true, keep(supervisorRole + strings.TrimPrefix(role, keeperRole))
	case supervisorRole:
		return true, lab.Serve(&substrate{})
	case supervisorRole + trialSuffix:
		return true, trySealing()
	}
	return false, nil
}

// Supervisor returns the command for lab.Start.
func Supervisor() (*exec.Cmd, error) { return keeper(keeperRole) }

func keeper(role string) (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	args := []string{self}
	if dir, err := ownCgroup(); err != nil {
		return nil, err
	} else if unix.Access(dir+"/cgroup.procs", unix.W_OK) != nil {
		args = []string{"systemd-run", "--user", "--scope", "--quiet", "--collect", "--property=Delegate=yes", "--", self}
	}
	command := exec.Command(args[0], args[1:]...) //nolint:noctx // it ends when its control socket closes
	command.Env = append(os.Environ(), lab.RoleVariable+"="+role)
	return command, nil
}

func keep(role string) error {
	group, err := newCgroup()
	if err != nil {
		return err
	}
	supervisor := exec.Command("/proc/self/exe") //nolint:noctx // it ends when its control socket closes
	supervisor.Args[0] = "eksdrill-lab"
	supervisor.Env = []string{lab.RoleVariable + "=" + role} // none of the user's credentials or proxies
	supervisor.Stderr = os.Stderr
	if role == supervisorRole {
		supervisor.ExtraFiles = lab.InheritedFiles()
	}
	supervisor.SysProcAttr = namespaces(group.File, os.Geteuid(), os.Getegid())
	if isHostRoot() {
		// Every other user is mapped too, so that the supervisor can read what root can.
		ids := []syscall.SysProcIDMap{{ContainerID: 0, HostID: nobody, Size: 1}, {ContainerID: 1, HostID: 0, Size: nobody}}
		attributes := supervisor.SysProcAttr
		attributes.UidMappings, attributes.GidMappings = ids, ids
		attributes.GidMappingsEnableSetgroups, attributes.Credential = true, &syscall.Credential{}
		err = group.giveTo(nobody)
	}
	if err == nil {
		err = supervisor.Start()
	}
	for _, file := range supervisor.ExtraFiles {
		_ = file.Close()
	}
	if err == nil {
		err = supervisor.Wait()
	}
	return errors.Join(err, group.remove())
}

// namespaces starts a process in a cgroup, as root of a new namespace of every kind.
func namespaces(cgroup *os.File, uid, gid int) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC | unix.CLONE_NEWNET | unix.CLONE_NEWCGROUP,
		UidMappings: []syscall.SysProcIDMap{{HostID: uid, Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: gid, Size: 1}},
		UseCgroupFD: true,
		CgroupFD:    int(cgroup.Fd()),
	}
}

func isHostRoot() bool {
	ids, _ := os.ReadFile("/proc/self/uid_map")
	return os.Geteuid() == 0 && strings.Contains(string(ids), "4294967295")
}
