//go:build slow

package slow

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/eksdrill/eksdrill/e2e/program"
	"github.com/eksdrill/eksdrill/reports"
)

func comparison(t *testing.T, process *program.Process) (c reports.Comparison) {
	t.Helper()
	if err := json.Unmarshal([]byte(process.Read("out/comparison.json")), &c); err != nil {
		t.Fatal(err)
	}
	return c
}

// This one and the next have the cores to themselves, as a user's comparison would.
func TestTheRequiresLineIsARegressionThereAndNowhereElse(t *testing.T) {
	compared := program.Run(t, 1, "compare --baseline al2023 --candidate al2023-v20240615 --out out", "-Wants=containerd.service", "+Requires=containerd.service", "no AMI was booted")
	for _, row := range comparison(t, compared).Rows {
		want := reports.NoRegression
		if row.Scenario == "containerd-restart-during-csr" {
			want = reports.Regression
		}
		if row.Verdict != want || len(row.Candidate.Seconds) != 6 {
			t.Errorf("%s is %s: %s", row.Name(), row.Verdict, row.Reason)
		}
	}
	again := program.Options{Dir: compared.Dir}
	again.Run(t, 0, []string{"report", "out/candidate.json", "out/baseline.json"}, "improvement in containerd-restart-during-csr/none")
	again.Run(t, 2, []string{"report", "out/baseline.json", "out/candidate.json", "--out", "out"}, "--force")
	checkPage(t, filepath.Join(compared.Dir, "out/report.html"), 12*len(comparison(t, compared).Rows))
}

func TestFiftyNodesFitInFourGiB(t *testing.T) {
	run := program.Options{}.Start(t, "run", "scale-out/restart-kubelets", "--nodes", "50")
	peak := run.PeakMemory()
	t.Logf("the peak was %d MiB", peak>>20)
	if run.Expect(0, "10 of 50 nodes were affected"); peak > 4<<30 || peak < 1<<30 {
		t.Errorf("the run took %d MiB", peak>>20)
	}
}

func TestAnImageIsNoRegressionAgainstItself(t *testing.T) {
	t.Parallel()
	program.Run(t, 0, "compare healthy-join --baseline al2 --candidate al2 --trials 4 --parallel 1", "NO-REGRESSION", "could still have been missed")
}

func TestEachExampleImageIsCaughtAtItsStage(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		image, baseline, userData string
		stage                     reports.Stage
		says                      string
	}{
		{"removed-flag", "al2023", "", reports.StageKubelet, "unknown flag: --container-runtime"},
		{"missing-credential-plugin", "al2023", "", reports.StageAuthenticate, "executable aws not found"},
		{"wrong-sandbox-image", "al2023", "", reports.StagePod, "pause:3.5"},
		{"moved-kubelet-config", "al2", "max-pods.sh", reports.StageUserData, "kubelet-config.json"},
		{"moved-kubelet-config", "al2", "", "", "--trials 4"},
		{"kubernetes-1.36", "al2023", "", "", "+v1.36."},
	} {
		args := []string{"compare", "healthy-join", "--trials", "1", "--parallel", "1", "--out", "out", "--baseline", test.baseline, "--candidate", program.Root("examples/images", test.image)}
		if test.userData != "" {
			args = append(args, "--user-data", program.Root("examples/user-data", test.userData))
		}
		code := map[bool]int{true: 3, false: 1}[test.stage == ""] // one sound trial a side settles nothing
		if row := comparison(t, program.Options{}.Run(t, code, args, test.says)).Rows[0]; row.Stage != test.stage || test.stage == "" && row.Candidate.Failed > 0 {
			t.Errorf("%s: %s", test.image, row.Reason)
		}
	}
}

func TestACapturedImageJoins(t *testing.T) {
	t.Parallel()
	cache, _ := os.UserCacheDir()
	kubelets, _ := filepath.Glob(filepath.Join(cache, "eksdrill/bin/kubelet-????????????"))
	node := program.WriteFiles(t, map[string]string{
		"usr/bin/nodeadm":                    "",
		"usr/bin/kubelet":                    program.ReadFile(t, kubelets[0]),
		"etc/systemd/system/kubelet.service": program.ReadFile(t, program.Root("fakes/ami/layers/al2023/etc/systemd/system/kubelet.service")),
		"var/lib/kubelet/kubeconfig":         "this node's own",
		"lib/modules/6.12.0/modules.dep":     "",
	})
	captured := program.Options{Name: program.Root("examples/capture-image.sh"), Env: []string{"ROOT=" + node}}.Run(t, 0, []string{"mine"})
	compared := program.Options{Dir: captured.Dir}.Run(t, 3, strings.Fields("compare healthy-join --trials 1 --baseline al2023 --candidate mine --out out"), "/usr/share/captured/kernels differs, but nothing on a lab node read it")
	record := compared.Record("out/candidate.json")
	if text := fmt.Sprint(record); record.Trials[0].Outcome != reports.Recovered || !strings.Contains(text, "kubelet (the image's own)") || strings.Contains(text, "/var/lib/kubelet") {
		t.Errorf("the image did not join on its own kubelet, or took the node's kubeconfig:\n%s", compared.Text())
	}
}
