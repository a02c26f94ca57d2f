//go:build kind

package kind

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksdrill/eksdrill/e2e/program"
	"github.com/eksdrill/eksdrill/reports"
)

func engine() program.Options {
	return program.Options{Name: cmp.Or(os.Getenv("KIND_EXPERIMENTAL_PROVIDER"), "docker")}
}

// host is what no run may leave changed.
func host(t *testing.T) string {
	t.Helper()
	state := program.Sysctls()
	for _, listing := range []string{"ps --all --quiet", "network ls --quiet", "volume ls --quiet"} {
		state += engine().Run(t, 0, strings.Fields(listing)).Out()
	}
	folders, _ := filepath.Glob("/var/tmp/eksdrill-*")
	cgroups, _ := filepath.Glob("/sys/fs/cgroup/unified/machines-of-*")
	return state + strings.Join(append(folders, cgroups...), " ")
}

func TestTheHeadlineFailures(t *testing.T) {
	before := host(t)
	home := program.WriteFiles(t, map[string]string{"kubeconfig": "the user's own"})
	run := program.Options{Env: []string{"KUBECONFIG=" + home + "/kubeconfig"}}.Run(t, 0, strings.Fields("run --backend kind --label-filter headline --out out"))
	t.Log(run.Out())
	trials := run.Record("out/run.json").Trials
	for _, trial := range trials {
		if len(trials) != 5 || trial.Outcome != reports.Recovered || trial.Backend != "kind" {
			t.Errorf("%s of %d on %s: %s", trial.Name(), len(trials), trial.Backend, trial.Outcome)
		}
	}
	if after := host(t); after != before || program.ReadFile(t, home+"/kubeconfig") != "the user's own" {
		t.Errorf("the kubeconfig has changed, or the host, which was\n%s\nand is\n%s", before, after)
	}
}

func TestALabIsSealedAndSweptOnceKilled(t *testing.T) {
	before := host(t)
	lab := program.Up(t, "--backend", "kind")
	lab.Launch()
	var containers []string
	lab.Until("a machine with its network sealed", func() bool {
		containers = strings.Fields(engine().Run(t, 0, strings.Fields("ps --quiet --filter name=eksdrill-")).Out())
		nodes, err := lab.Kube.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
		return err == nil && len(nodes.Items) == 1
	})
	for _, container := range containers {
		if routes := engine().Run(t, 0, []string{"exec", container, "cat", "/proc/net/route"}).Out(); len(containers) != 2 || strings.Contains(routes, "eth0\t00000000\t") {
			t.Errorf("of %d containers, one has the routes\n%s", len(containers), routes)
		}
	}
	if !strings.HasPrefix(before, program.Sysctls()) {
		t.Errorf("the host's sysctls are now\n%s", program.Sysctls())
	}
	program.Run(t, 0, "sweep --delete", "Nothing was left behind") // it is alive

	family := lab.Family()
	for _, member := range slices.Backward(family) {
		if member.Name == "eksdrill" {
			member.Kill()
		}
	}
	lab.Wait()
	program.Run(t, 0, "sweep", "kind cluster eksdrill-", "2 containers")
	program.Run(t, 0, "sweep --delete", "deleted kind cluster")
	if after := host(t); after != before {
		t.Errorf("the host was\n%s\nand is\n%s", before, after)
	}
}
