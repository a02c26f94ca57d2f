//go:build linux

package e2e

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/eksdrill/eksdrill/e2e/program"
	"github.com/eksdrill/eksdrill/reports"
)

func TestMistakesGetOneMessageBeforeAnyBuild(t *testing.T) {
	t.Parallel()
	cache := t.TempDir()
	existing := program.WriteFiles(t, map[string]string{"run.json": "theirs"})
	noRootfs := program.WriteFiles(t, map[string]string{"image.yaml": "family: al2", "etc/hosts": ""})
	twoDocuments := program.WriteFiles(t, map[string]string{"image.yaml": "family: al2\n---\nremove: [/bin/aws]"})
	for args, says := range map[string]string{
		"run --image " + noRootfs:        "rootfs",
		"run --image " + twoDocuments:    "document",
		"run --image=":                   "empty",
		"run --image al2 --image al2023": "takes one value",
		"compare --baseline al2 --candidate al2 --budget missing-ca/none=1s": "--budget",
		"run no-such-thing":                 "there are containerd-restart-during-csr,",
		"run missing-ca/pray":               "it has rerun-bootstrap,",
		"run --imgae al2":                   "unknown flag",
		"run --image ubuntu":                "a folder with an image.yaml",
		"run --backend docker":              "local, kind, eks",
		"run --backend eks":                 "--cluster NAME",
		"run --backend kind":                "container engine",
		"run --budget missing-ca=1s":        "SCENARIO/REMEDY=DURATION",
		"run --budget missing-ca/pray=1s":   "has no remedy",
		"run --label-filter (":              "not an expression",
		"run --label-filter no-such-label":  "no trial is selected",
		"run --trials 0":                    "--trials must be",
		"run --user-data /no/such/file":     "no such file",
		"run --assets /no/such/folder":      "--assets",
		"run --out " + existing:             "--force",
		"run healthy-join":                  "Go is needed",
		"compare --baseline al2":            "--candidate",
		"report " + existing + "/run.json":  "not an eksdrill record",
		"replay --aws-auth - --user-data -": "standard input",
		"walk":                              "unknown command",
	} {
		process := program.Options{Env: []string{"XDG_CACHE_HOME=" + cache, "PATH=/nowhere"}}.Run(t, 2, strings.Fields(args), says)
		if built, _ := os.ReadDir(cache); strings.Count(process.Text(), "\n") != 1 || len(built) > 0 {
			t.Errorf("%s printed more than one line, or began to build:\n%s", args, process.Text())
		}
	}
	if program.ReadFile(t, existing+"/run.json") != "theirs" {
		t.Error("an existing result was replaced")
	}
}

func TestAHostThatCannotRunALabIsToldHowToMendIt(t *testing.T) {
	t.Parallel()
	// Each change is made in namespaces of the test's own.
	for change, says := range map[string]string{
		"echo 0 >/proc/sys/user/max_user_namespaces": "sysctl -w user.max_user_namespaces",
		"mount -t tmpfs none /usr/lib/systemd":       "apt-get install systemd",
	} {
		program.Options{Name: "unshare"}.Run(t, 2, []string{"--user", "--map-root-user", "--mount", "sh", "-ec", change + "; exec eksdrill run healthy-join"}, says)
	}
}

func TestAMissedBudgetIsAFinding(t *testing.T) {
	t.Parallel()
	run := program.Run(t, 1, "run duplicate-aws-auth/fix-and-restart --budget duplicate-aws-auth/fix-and-restart=1ms --out out", "over the budget of 1ms", "tls: internal error", "Logs: out/logs/")
	logs, _ := filepath.Glob(filepath.Join(run.Dir, "out/logs/*/*.log"))
	for _, path := range append(logs, filepath.Join(run.Dir, "out/run.json"), filepath.Join(run.Dir, "out/report.html")) {
		if text := program.ReadFile(t, path); regexp.MustCompile(`A[KS]IA[A-Z0-9]{16}|k8s-aws-v1\.\w|PRIVATE KEY`).MatchString(text) {
			t.Errorf("%s holds a credential", path)
		}
	}
	if len(logs) < 7 || !strings.Contains(run.Read("out/junit.xml"), "<failure") || !strings.Contains(run.Read("out/summary.md"), "finding") {
		t.Errorf("the logs %v or the reports are incomplete", logs)
	}
	program.Options{Dir: run.Dir}.Run(t, 1, []string{"report", "out/run.json"}, "over the budget of 1ms")
}

func TestANodeBrokenInAnotherWayFailsOtherwise(t *testing.T) {
	t.Parallel()
	// This image's control joins, but kubelet stops for good once a node has a resource name.
	image := program.WriteFiles(t, map[string]string{
		"image.yaml": "family: al2",
		"rootfs/etc/systemd/system/kubelet.service.d/a.conf": "[Service]\nExecStartPre=/bin/sh -c 'uname -n | grep -q ^ip- || rm /usr/bin/aws-iam-authenticator'",
	})
	for image, stage := range map[string]reports.Stage{image: reports.StageAuthenticate, program.Root("examples/images/wrong-sandbox-image"): reports.StagePod} {
		run := program.Options{}.Run(t, 1, []string{"run", "resource-name-hostname/replace-with-ip-name", "--out", "out", "--image", image}, "cause: ", "fix: ")
		if trial := run.Record("out/run.json").Trials[0]; trial.Outcome != reports.FailedOtherwise || trial.Stage != stage {
			t.Errorf("%s: %s at stage %s", image, trial.Outcome, trial.Stage)
		}
	}
}

func TestWhatAWSHasFixedIsNotReproduced(t *testing.T) {
	t.Parallel()
	for _, args := range []string{"containerd-restart-during-csr/none --image al2023", "resource-name-hostname/none --controller today"} {
		if trial := program.Run(t, 0, "run --out out "+args).Record("out/run.json").Trials[0]; trial.Outcome != reports.NotReproduced || trial.Fault.Proof == "" {
			t.Errorf("%s: %s, with proof %q", args, trial.Outcome, trial.Fault.Proof)
		}
	}
	program.Run(t, 3, "run invalid-ca/none --image al2023", "skipped", "outside the al2 family")
}

func TestAnOrdinaryUserCanRunALab(t *testing.T) {
	t.Parallel()
	options := program.Options{}
	if os.Geteuid() == 0 {
		options = asOrdinaryUser(t)
	}
	trial := options.Run(t, 0, []string{"run", "healthy-join", "--out", "out"}).Record("out/run.json").Trials[0]
	if stages := trial.Nodes[0].Stages; trial.Clock != "fast-forward" || len(stages) != len(reports.Stages()) {
		t.Errorf("the clock is %s, and the stages %v", trial.Clock, stages)
	}
}

// asOrdinaryUser gives a user what a login session would: a home, and a cgroup.
// The programs are copies, given with --assets.
func asOrdinaryUser(t *testing.T) program.Options {
	t.Helper()
	const user = 4242
	home, _ := os.MkdirTemp("", "a home ")
	cache, _ := os.UserCacheDir()
	mount, _ := exec.CommandContext(t.Context(), "findmnt", "--noheadings", "--first-only", "--types", "cgroup2", "--output", "TARGET").Output()
	cgroup, err := os.MkdirTemp(strings.TrimSpace(string(mount)), "session-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := errors.Join(os.RemoveAll(home), os.Remove(cgroup)); err != nil {
			t.Error("the lab left something behind: ", err)
		}
	})
	program.Options{Name: "sh", Dir: home}.Run(t, 0, []string{"-ec", `cp "$(command -v eksdrill)" .
		for path in $(ls -tr "$0"/eksdrill/bin/*.seal); do name=${path##*/}; cp "${path%.seal}" "${name%-*}"; done
		chown -R 4242:4242 . "$1"`, cache, cgroup})
	session, _ := os.Open(cgroup)
	t.Cleanup(func() { _ = session.Close() })
	return program.Options{Name: filepath.Join(home, "eksdrill"), Dir: home, Env: []string{"HOME=" + home, "XDG_CACHE_HOME=", "PATH=/nowhere", "EKSDRILL_ASSETS=."}, Prepare: func(c *exec.Cmd) {
		c.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: user}, UseCgroupFD: true, CgroupFD: int(session.Fd())}
	}}
}

func TestUpServesKubernetesAndAWSClients(t *testing.T) {
	t.Parallel()
	lab := program.Up(t)
	id := lab.Launch()
	lab.Until("a Ready node", func() bool {
		nodes, err := lab.Kube.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
		return err == nil && len(nodes.Items) == 1 && strings.HasSuffix(nodes.Items[0].Spec.ProviderID, id) &&
			slices.ContainsFunc(nodes.Items[0].Status.Conditions, func(c corev1.NodeCondition) bool {
				return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
			})
	})
	family := lab.Family()
	lab.Interrupt().Expect(0)
	if slices.ContainsFunc(family, program.Member.Alive) {
		t.Error("something outlived the lab")
	}
}

func TestCtrlCKeepsWhatHasFinished(t *testing.T) {
	t.Parallel()
	run := program.Options{}.Start(t, "run", "healthy-join", "missing-ca/none", "--parallel", "1", "--out", "out")
	run.Await("missing-ca/none started")
	run.Find("kubelet")
	family := run.Family()
	record := run.Interrupt().Expect(2, "stopped before its end").Record("out/run.json")
	if len(record.Trials) != 1 || record.Trials[0].Outcome != reports.Recovered || !record.Incomplete || slices.ContainsFunc(family, program.Member.Alive) {
		t.Errorf("kept %d trials, or left something running", len(record.Trials))
	}
}
