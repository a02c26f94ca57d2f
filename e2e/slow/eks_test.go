//go:build slow

package slow

import (
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/ec2"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/yaml"

	"github.com/eksdrill/eksdrill/e2e/program"
	"github.com/eksdrill/eksdrill/reports"
)

// A standIn is a lab with the habits of real AWS, which eksdrill knows only by the standard variables.
type standIn struct {
	program.Lab
	t    *testing.T
	user program.Options
}

func (s standIn) start(args string) *program.Process {
	return s.user.Start(s.t, strings.Fields(args+" --cluster eksdrill")...)
}

func (s standIn) mapRoles() string {
	configMap, err := s.Kube.CoreV1().ConfigMaps("kube-system").Get(s.t.Context(), "aws-auth", metav1.GetOptions{})
	if err != nil {
		s.t.Fatal(err)
	}
	return configMap.Data["mapRoles"]
}

func TestTheEKSBackend(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	called := map[string]bool{}
	var running sync.WaitGroup
	// These wait in real time, so they all run at once, whatever -parallel says.
	for name, test := range map[string]struct {
		mode string
		body func(*testing.T, standIn)
	}{
		"run":         {"CONFIG_MAP", testRunOnEKS},
		"nightly":     {"API", testNightly},
		"own launch":  {"API_AND_CONFIG_MAP", testOwnLaunchSettings},
		"kill -9":     {"API_AND_CONFIG_MAP", testSweepAfterKill},
		"swept":       {"API", testAnInstanceEndedFromOutside},
		"self-expiry": {"API", testInstancesEndThemselves},
	} {
		running.Go(func() {
			t.Run(name, func(t *testing.T) {
				lab := program.Up(t, "--quirks", "--authentication-mode", test.mode, "--out", "lab")
				test.body(t, standIn{lab, t, program.Options{Env: lab.AWS}})
				calls := lab.Interrupt().Expect(0).Read("lab/aws-calls.log")
				mu.Lock()
				defer mu.Unlock()
				for _, call := range regexp.MustCompile(`(?m)^eksdrill-admin (\S+)`).FindAllStringSubmatch(calls, -1) {
					called[call[1]] = true
				}
			})
		})
	}
	running.Wait()

	// The first is how `up` sets itself up, and the second needs no permission.
	delete(called, "ec2:CreateLaunchTemplate")
	delete(called, "sts:GetCallerIdentity")
	// Only users' own specs reboot a node on EKS.
	called["ec2:RebootInstances"] = true
	_, policy, _ := strings.Cut(program.ReadFile(t, program.Root("ci/cloudformation/roles.yaml")), "  DrillPolicy:")
	policy, _, _ = strings.Cut(policy, "  WorkflowRole:")
	allowed := map[string]bool{}
	for _, actions := range regexp.MustCompile(`(?s) Action:(.*?)Resource:`).FindAllStringSubmatch(policy, -1) {
		for _, action := range regexp.MustCompile(`\w+:[\w*]+`).FindAllString(actions[1], -1) {
			allowed[action] = true
		}
	}
	if !t.Failed() && !maps.Equal(called, allowed) {
		t.Errorf("the harness calls\n%v\nand the policy allows\n%v", slices.Sorted(maps.Keys(called)), slices.Sorted(maps.Keys(allowed)))
	}
}

func testRunOnEKS(t *testing.T, s standIn) {
	plan := s.start("run --backend eks --dry-run").Expect(0, "amazon-eks-node-al2023", "alone", "skipped: it needs what only a lab has").Out()
	if minutes, _ := strconv.Atoi(regexp.MustCompile(`Planned to take (\d+)`).FindStringSubmatch(plan)[1]); minutes >= 45 || s.Running() != nil {
		t.Errorf("the dry run launched something, or plans too long:\n%s", plan)
	}

	// Someone else edits aws-auth each time that eksdrill has.
	want := s.mapRoles()
	run := s.start("run --backend eks --image v20240615 --label-filter headline --out out")
	for edits, seen := 0, want; edits < 6; edits++ {
		run.Until("a change to aws-auth", func() bool { return s.mapRoles() != seen })
		line := fmt.Sprintf("- rolearn: arn:aws:iam::111122223333:role/theirs-%d # not eksdrill's\n", edits)
		err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
			configMaps := s.Kube.CoreV1().ConfigMaps("kube-system")
			current, _ := configMaps.Get(t.Context(), "aws-auth", metav1.GetOptions{})
			seen = current.Data["mapRoles"] + line
			current.Data["mapRoles"] = seen
			_, err := configMaps.Update(t.Context(), current, metav1.UpdateOptions{})
			return err
		})
		if want += line; err != nil {
			t.Fatal(err)
		}
	}
	s.start("sweep --delete").Expect(0, "Nothing was left behind") // the run is alive

	outcomes := map[string]reports.Outcome{}
	for _, trial := range run.Expect(0).Record("out/run.json").Trials {
		outcomes[trial.Scenario] = trial.Outcome
	}
	if !maps.Equal(outcomes, map[string]reports.Outcome{
		"duplicate-aws-auth": reports.Recovered, "missing-ca": reports.Recovered, "webhook-restart-api-outage": reports.Skipped,
		"resource-name-hostname": reports.NotReproduced, "containerd-restart-during-csr": reports.NotReproduced,
	}) {
		t.Errorf("the outcomes are %v", outcomes)
	}
	if got := s.mapRoles(); got != want || s.Running() != nil {
		t.Errorf("left the instances %v, and aws-auth as\n%s\nnot\n%s", s.Running(), got, want)
	}
}

func testNightly(t *testing.T, s standIn) {
	baseline := regexp.MustCompile(`ami-\w+`).FindString(s.start("run healthy-join --backend eks --image v20240615 --dry-run").Expect(0).Out())
	dir := program.WriteFiles(t, map[string]string{
		"nightly.sh":       program.ReadFile(t, program.Root("ci/nightly.sh")),
		"baseline-ami.txt": program.ReadFile(t, program.Root("ci/baseline-ami.txt")) + baseline + "\r\n",
	})
	job := program.Options{Name: filepath.Join(dir, "nightly.sh"), Env: append(s.AWS, "GITHUB_STEP_SUMMARY=summary")}
	nightly := job.Run(t, 0, strings.Fields("eksdrill healthy-join duplicate-aws-auth/approve-csr --trials 4 --parallel 4 --margin 1m"), "Nothing was left behind")
	if summary := nightly.Read("summary"); !strings.Contains(summary, baseline) || !strings.Contains(summary, "no-regression") || !strings.Contains(summary, "authentication mode is API") || s.Running() != nil {
		t.Errorf("left the instances %v, and the summary\n%s", s.Running(), summary)
	}
}

func testOwnLaunchSettings(t *testing.T, s standIn) {
	const pod = `{hostNetwork: true, tolerations: [{operator: Exists}], containers: [{name: a, image: "public.ecr.aws/docker/library/busybox:1.37", %s}]%s}`
	var slowAgent appsv1.DaemonSet
	spec := fmt.Sprintf(pod, "command: [pause], readinessProbe: {exec: {command: [echo]}, initialDelaySeconds: 50}", "")
	if err := yaml.Unmarshal([]byte(`{metadata: {name: a}, spec: {selector: {matchLabels: {a: a}}, template: {metadata: {labels: {a: a}}, spec: `+spec+`}}}`), &slowAgent); err != nil {
		t.Fatal(err)
	}
	if _, err := s.Kube.AppsV1().DaemonSets("default").Create(t.Context(), &slowAgent, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	job := func(command string) string {
		return "kind: Job\nspec: {backoffLimit: 0, template: {spec: " + fmt.Sprintf(pod, "command: ['"+command+"']", ", restartPolicy: Never") + "}}"
	}
	jobs := program.WriteFiles(t, map[string]string{"good.yaml": job("echo"), "bad.yaml": job("false")})
	const run = "run healthy-join --backend eks --launch-template lab-node --instance-type m5.xlarge --out out --check "
	good, bad := s.start(run+jobs+"/good.yaml"), s.start(run+jobs+"/bad.yaml --node-role second")
	good.Until("two tainted nodes", func() bool {
		nodes, err := s.Kube.CoreV1().Nodes().List(t.Context(), metav1.ListOptions{})
		return err == nil && len(slices.DeleteFunc(nodes.Items, func(n corev1.Node) bool { return !strings.Contains(fmt.Sprint(n.Spec.Taints), "eksdrill/node") })) == 2
	})
	s.start("run healthy-join --backend eks --node-role third --max-instances 2").Expect(2, "--max-instances 2")
	s.start("run healthy-join --backend eks").Expect(2, "is using the node role eksdrill-node")
	bad.Expect(1, "did not complete: a exited with 1")
	if trial := good.Expect(0, "instance profile, lab-node, by eksdrill-node").Record("out/run.json").Trials[0]; *trial.RecoverySeconds < 50 {
		t.Errorf("the join took %vs, and so did not wait for its DaemonSet", *trial.RecoverySeconds)
	}
}

// killAll stops the parent first: it and its children each clean up if the other dies.
func killAll(run *program.Process) {
	_ = run.Process.Signal(syscall.SIGSTOP)
	for _, member := range slices.Backward(run.Family()) {
		member.Kill()
	}
}

func testSweepAfterKill(t *testing.T, s standIn) {
	bystander, before := s.Launch(), s.mapRoles()
	midFault := func() *program.Process {
		run := s.start("run duplicate-aws-auth/approve-csr --backend eks")
		run.Until("the fault", func() bool { return strings.Contains(s.mapRoles(), `"test"`) && len(s.Running()) == 2 })
		return run
	}
	check := func(after string) {
		if got, running := s.mapRoles(), s.Running(); got != before || !slices.Equal(running, []string{bystander}) {
			t.Errorf("after %s, the instances are %v, and aws-auth is\n%s", after, running, got)
		}
	}
	run := midFault()
	killAll(run)
	if listed := s.start("sweep").Expect(0, "instance i-", "aws-auth entry", " as test", "--delete").Out(); strings.Contains(listed, bystander) || s.mapRoles() == before {
		t.Errorf("sweep lists the bystander, or has deleted unasked:\n%s", listed)
	}
	s.start("sweep --delete").Expect(0)
	check("a sweep")

	midFault().Interrupt().Expect(2)
	check("Ctrl-C")
	s.start("sweep").Expect(0, "Nothing was left behind")
}

func testAnInstanceEndedFromOutside(t *testing.T, s standIn) {
	run := s.start("run healthy-join --backend eks")
	run.Until("an instance", func() bool { return s.Running() != nil })
	if _, err := s.EC2.TerminateInstances(t.Context(), &ec2.TerminateInstancesInput{InstanceIds: s.Running()}); err != nil {
		t.Fatal(err)
	}
	run.Expect(2, "from outside")
}

func testInstancesEndThemselves(t *testing.T, s standIn) {
	run := s.start("run healthy-join --backend eks --expiry 1m")
	run.Until("an instance", func() bool { return s.Running() != nil })
	killAll(run)
	program.Eventually(t, "the instance to end itself", func() bool { return s.Running() == nil })
	s.start("sweep --delete").Expect(0, "deleted access entry arn:aws:iam::111122223333:role/eksdrill-node")
}

func TestEachMistakeWithAWSGetsOneMessage(t *testing.T) {
	t.Parallel()
	lab := program.Up(t, "--deny", "ec2:RunInstances")
	for _, test := range []struct {
		env           []string
		cluster, says string
	}{
		{[]string{"AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY="}, "eksdrill", "found no AWS credentials"},
		{[]string{"AWS_SECRET_ACCESS_KEY=wrong"}, "eksdrill", "AWS refused the credentials"},
		{[]string{"AWS_REGION=", "AWS_DEFAULT_REGION="}, "eksdrill", "no AWS region"},
		{[]string{"AWS_REGION=eu-west-1"}, "eksdrill", "no cluster eksdrill in region eu-west-1"},
		{nil, "production", "no cluster production"},
		{nil, "eksdrill", "AWS denied ec2:RunInstances"},
	} {
		run := program.Options{Env: slices.Concat(lab.AWS, test.env)}.Run(t, 2, []string{"run", "--backend", "eks", "--cluster", test.cluster}, test.says)
		if strings.Count(run.Text(), "eksdrill: ") != 1 || strings.Count(run.Text(), test.says) != 1 || run.Out() != "" {
			t.Errorf("more than one message:\n%s", run.Text())
		}
	}
}
