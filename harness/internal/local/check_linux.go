package local

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/eksdrill/eksdrill/harness/internal/lab"
)

// Check says what keeps this host from running a local lab, and how to mend it.
// It starts a lab's first two processes for real, with nothing in them.
func Check(context.Context) error {
	for _, program := range []string{"/usr/lib/systemd/systemd", "/usr/lib/systemd/systemd-journald", "/usr/bin/systemctl", "/usr/bin/bash"} {
		if _, err := os.Stat(program); err != nil {
			return fmt.Errorf("a lab's nodes run the host's systemd and bash, and %s is missing: run `sudo apt-get install systemd bash` or `sudo dnf install systemd bash` (it need not be running)", program)
		}
	}
	command, err := keeper(keeperRole + trialSuffix)
	if err != nil {
		return err
	}
	output, err := command.CombinedOutput()
	if err == nil {
		return nil
	}
	failure := strings.TrimSpace(string(output))
	if failure == "" {
		failure = err.Error()
	}
	return fmt.Errorf("this host cannot start a lab (%s): %s", failure, remedy(failure, command.Args[0] == "systemd-run", readSetting, inContainer()))
}

func remedy(failure string, usedSystemdRun bool, setting func(string) string, inContainer bool) string {
	switch {
	case setting("user/max_user_namespaces") == "0":
		return "user namespaces are off; run `sudo sysctl -w user.max_user_namespaces=10000`"
	case setting("kernel/unprivileged_userns_clone") == "0":
		return "user namespaces are for root only; run `sudo sysctl -w kernel.unprivileged_userns_clone=1`"
	case inContainer:
		return "this is a container; start it with `--privileged --cgroupns=private` and run eksdrill in it as root, or run it on the host"
	case setting("kernel/apparmor_restrict_unprivileged_userns") == "1":
		return "AppArmor restricts user namespaces, as on Ubuntu 24.04; run `sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0`"
	case usedSystemdRun && !strings.HasPrefix(failure, "eksdrill"):
		return "it needs a cgroup of its own, which your systemd user session grants; run `sudo loginctl enable-linger $USER` and `export XDG_RUNTIME_DIR=/run/user/$(id -u)`, or run eksdrill as root"
	}
	return "it needs Linux 5.12 or later, with user namespaces, veth and bridges"
}

func readSetting(name string) string {
	value, _ := os.ReadFile("/proc/sys/" + name)
	return strings.TrimSpace(string(value))
}

func inContainer() bool {
	_, docker := os.Stat("/.dockerenv")
	_, podman := os.Stat("/run/.containerenv")
	return docker == nil || podman == nil || os.Getenv("KUBERNETES_SERVICE_HOST") != ""
}

func trySealing() error {
	if err := seal(lab.Config{}, func(string) error { return nil }); err != nil {
		return err
	}
	_, err := makeBridge()
	return err
}
