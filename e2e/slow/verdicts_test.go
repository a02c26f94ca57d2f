//go:build slow

package slow

import (
	"strings"
	"testing"

	"github.com/eksdrill/eksdrill/e2e/program"
	"github.com/eksdrill/eksdrill/reports"
)

const kubeletDropIn = "rootfs/etc/systemd/system/kubelet.service.d/90-team.conf"

// imageWith makes an image folder of the AL2023 family.
func imageWith(t *testing.T, files map[string]string) string {
	t.Helper()
	files["image.yaml"] = "family: al2023"
	return program.WriteFiles(t, files)
}

// scriptPart saves a script as AL2023's user data.
func scriptPart(t *testing.T, script string) string {
	t.Helper()
	const frame = "MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary=B\n\n--B\nContent-Type: text/x-shellscript\n\n#!/bin/bash -e\nSCRIPT\n--B--\n"
	return program.WriteFiles(t, map[string]string{"user-data": strings.Replace(frame, "SCRIPT", script, 1)}) + "/user-data"
}

// runOne runs one trial, and returns its record.
func runOne(t *testing.T, code int, args ...string) reports.Trial {
	t.Helper()
	return program.Options{}.Run(t, code, append([]string{"run", "--out", "out"}, args...)).Record("out/run.json").Trials[0]
}

func TestANodeThatJoinsIsNotYetHealthy(t *testing.T) {
	t.Parallel()
	dropIn := func(settings string) string {
		return imageWith(t, map[string]string{kubeletDropIn: "[Service]\n" + settings})
	}
	for name, test := range map[string]struct {
		flag, input string
		code        int
		cause       string
	}{
		"kubelet ends later":   {"--image", dropIn("RuntimeMaxSec=200\nRestart=no\nRestartForceExitStatus="), 1, "unit-time-limit"},
		"kubelet keeps ending": {"--image", dropIn("RuntimeMaxSec=70\nRestart=always\nRestartSec=0"), 1, "keeps-restarting"},
		"kubelet pauses":       {"--user-data", scriptPart(t, "systemd-run sh -c 'sleep 90; systemctl stop kubelet; sleep 60; systemctl start kubelet'"), 1, "interrupted"},
		"the agent is off":     {"--user-data", scriptPart(t, "systemctl stop amazon-ssm-agent; false"), 3, "agent-silent"},
		"user data fails":      {"--user-data", scriptPart(t, "grep -q corp /etc/hosts"), 1, "step-failed"},
		"the lab lacks a tool": {"--user-data", scriptPart(t, "dnf install -y htop"), 3, "lab-lacks"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			trial := runOne(t, test.code, "healthy-join", test.flag, test.input)
			if trial.Diagnosis == nil || trial.Diagnosis.ID != test.cause {
				t.Errorf("want the cause %s; got %s: %s", test.cause, trial.Outcome, trial.Detail)
			}
		})
	}
}

func TestUserDataThatFailsOnlyOnTheCandidateIsARegression(t *testing.T) {
	t.Parallel()
	const step = "rootfs/opt/team/prepare.sh"
	works, fails := imageWith(t, map[string]string{step: "#!/bin/sh\n"}), imageWith(t, map[string]string{step: "#!/bin/sh\nexit 1"})
	userData := scriptPart(t, "/opt/team/prepare.sh")
	args := []string{"compare", "healthy-join", "--trials", "2", "--out", "out", "--user-data", userData, "--baseline", works, "--candidate", fails}
	if row := comparison(t, program.Options{}.Run(t, 1, args)).Rows[0]; row.Verdict != reports.Regression || row.Stage != reports.StageUserData {
		t.Errorf("%s at stage %q: %s", row.Verdict, row.Stage, row.Reason)
	}
}

func TestLostImmunityIsARegressionHoweverQuickTheRemedy(t *testing.T) {
	t.Parallel()
	program.Run(t, 1, "compare containerd-restart-during-csr/restart-before-bootstrap --trials 4 --baseline al2023 --candidate al2023-v20240615", "REGRESSION")
}

func TestEveryJobOfACheckRuns(t *testing.T) {
	t.Parallel()
	job := func(command string) string {
		return `kind: Job
spec: {backoffLimit: 0, template: {spec: {hostNetwork: true, restartPolicy: Never,
  containers: [{name: a, image: "public.ecr.aws/docker/library/busybox:1.37", command: ["` + command + `"]}]}}}
`
	}
	jobs := program.WriteFiles(t, map[string]string{"jobs.yaml": job("echo") + "---\n" + job("false")})
	program.Run(t, 1, "run healthy-join --check "+jobs+"/jobs.yaml", "a exited with 1")
}

func TestRecordsMadeWithDifferentSettingsSettleNothing(t *testing.T) {
	t.Parallel()
	user := program.Options{Dir: t.TempDir()}
	user.Run(t, 0, strings.Fields("run resource-name-hostname/replace-with-ip-name --out a"))
	user.Run(t, 0, strings.Fields("run resource-name-hostname/replace-with-ip-name --out b --controller today"))
	user.Run(t, 3, strings.Fields("report a/run.json b/run.json"), "--controller")
}

func TestACheckHoldsUnderTheReportedImageAndIsRecordedUnderAnother(t *testing.T) {
	t.Parallel()
	const trial = "address-change-during-csr/restart-kubelet"
	if passedOver := runOne(t, 0, trial, "--image", "al2023").NotChecked; len(passedOver) > 0 {
		t.Errorf("under the reported image it passed over %q", passedOver)
	}
	if passedOver := runOne(t, 0, trial, "--image", "al2").NotChecked; len(passedOver) != 1 {
		t.Errorf("under another image it recorded %q", passedOver)
	}
}
