//go:build slow

package slow

import (
	"testing"

	"github.com/eksdrill/eksdrill/e2e/program"
)

func TestEachWatchdogShortensTheStall(t *testing.T) {
	t.Parallel()
	for example, flag := range map[string]string{
		"images/watchdog-timer": "--image", "images/watchdog-loop": "--image", "user-data/watchdog.mime": "--user-data",
	} {
		t.Run(example, func(t *testing.T) {
			t.Parallel()
			trial := runOne(t, 0, "pending-first-csr/none", flag, program.Root("examples", example))
			node := trial.Nodes[len(trial.Nodes)-1]
			if seconds := *trial.RecoverySeconds; seconds < 80 || seconds > 150 || node.Restarts.Kubelet != 1 || len(node.CSRs) != 2 {
				t.Errorf("recovered in %vs, with the restarts %v and %d CSRs", seconds, node.Restarts, len(node.CSRs))
			}
		})
	}
}

// Restarts that are 90 lab seconds apart must not meet systemd's start limit.
func TestAWatchdogThatCannotHelpDoesNoHarm(t *testing.T) {
	t.Parallel()
	trial := runOne(t, 0, "duplicate-aws-auth/none", "--image", program.Root("examples/images/watchdog-loop"))
	if restarts := trial.Nodes[len(trial.Nodes)-1].Restarts.Kubelet; restarts < 20 {
		t.Errorf("kubelet was restarted %d times", restarts)
	}
}

func TestCompareTakesUserDataForEachSide(t *testing.T) {
	t.Parallel()
	watchdog := program.Root("examples/user-data/watchdog.mime")
	program.Run(t, 0, "compare pending-first-csr/none --trials 4 --baseline al2023 --candidate al2023 --candidate-user-data "+watchdog,
		"improvement", "kubelet restarts")
}

func TestAScriptSeesOneTime(t *testing.T) {
	t.Parallel()
	// Each step takes 100 seconds by one means, and every clock is then read.
	script := `
		clocks() {
			touch /run/mark
			echo "$(date +%s) $SECONDS $(cut -d. -f1 /proc/uptime) $(stat -c %Y /run/mark) $(printf '%(%s)T')"
		}
		takes100() {
			read -ra before < <(clocks)
			"$@" || true
			read -ra after < <(clocks)
			for i in "${!before[@]}"; do
				((after[i] - before[i] >= 99 && after[i] - before[i] <= 104)) || { echo "$1: ${before[*]} to ${after[*]}"; exit 1; }
			done
		}
		mkfifo /run/silent
		takes100 sleep 100
		takes100 timeout 100 tail -f /dev/null
		takes100 read -t 100 <>/run/silent
		printf '[Service]\nType=oneshot\nTimeoutStartSec=100\nExecStart=sleep infinity' >/etc/systemd/system/slow.service
		systemctl daemon-reload
		takes100 systemctl start slow
		/etc/eks/bootstrap.sh demo`
	if result, text := (program.Options{Stdin: "#!/bin/bash -e" + script}).Replay(t, "--user-data", "-", "--show-secrets"); result.Verdict != "healthy" {
		t.Error(text)
	}
}
