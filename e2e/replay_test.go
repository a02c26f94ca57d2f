package e2e

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/eksdrill/eksdrill/e2e/program"
)

type replayResult struct {
	Verdict, Stage, Evidence, Cause, Fix, Image string
	Notes, NotChecked                           []string
	Roles                                       []struct{ NodeRole, Verdict string }
}

func input(name string) string { return program.Root("e2e/testdata/replay", name) }

func replay(t *testing.T, options program.Options, args ...string) (replayResult, string) {
	t.Helper()
	process := options.Start(t, append([]string{"replay", "--json"}, args...)...)
	code := process.Wait()
	var result replayResult
	if err := json.Unmarshal([]byte(process.Out()), &result); err != nil {
		t.Fatalf("%v\n%s", err, process.Text())
	}
	if want := map[string]int{"broken": 1, "inconclusive": 3}[result.Verdict]; code != want {
		t.Errorf("exit code %d for %s, want %d", code, result.Verdict, want)
	}
	if result.Verdict != "healthy" && (result.Evidence == "" || result.Cause == "" || result.Fix == "") || len(result.NotChecked) == 0 {
		t.Errorf("the result does not explain itself:\n%s", process.Out())
	}
	return result, process.Out()
}

func TestReplayGivesTheExpectedVerdicts(t *testing.T) {
	t.Parallel()
	rows := strings.Split(strings.TrimSpace(program.ReadFile(t, input("expected.tsv"))), "\n")[1:]
	for _, row := range rows {
		fields := strings.Split(row, "\t")
		file, image, verdicts, stage, says := fields[0], fields[1], strings.Split(fields[2], "|"), fields[3], fields[5]
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			result, text := replay(t, program.Options{}, "--"+filepath.Dir(file), input(file), "--image", image,
				"--node-role", "arn:aws:iam::111122223333:role/demo-node", "--cluster-ca", input("ca/demo-cluster-ca.crt"))
			if !slices.Contains(verdicts, result.Verdict) || stage != "-" && result.Stage != stage || says != "-" && !strings.Contains(text, says) {
				t.Errorf("want %v at stage %s, saying %q; got:\n%s", verdicts, stage, says, text)
			}
		})
	}
}

func TestReplayOfFilesAsPeopleHoldThem(t *testing.T) {
	t.Parallel()
	shell := program.ReadFile(t, input("user-data/al2-healthy-plain-shell.sh"))
	nodeConfig := program.ReadFile(t, input("user-data/al2023-healthy-nodeconfig.yaml"))
	windows := func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }
	for name, test := range map[string]struct{ userData, verdict, says string }{
		"NodeConfig with BOM and CRLF": {"\ufeff" + windows(nodeConfig), "healthy", `"image": "al2023"`},
		"script with CRLF":             {windows(shell), "warning", "CRLF"},
		"script with BOM":              {"\ufeff" + shell, "broken", "byte order mark"},
		"a package":                    {strings.Replace(shell, "\n\n", "\nyum install -y jq\n", 1), "inconclusive", "line 3 of part-001: yum install -y jq"},
		"a download in a loop":         {"#!/bin/bash\nuntil curl -s https://packages.invalid/agent; do sleep 30; done\n/etc/eks/bootstrap.sh demo\n", "inconclusive", "--backend eks"},
		"a step that blocks":           {"#!/bin/bash\ntail -f /etc/hosts\n/etc/eks/bootstrap.sh demo\n", "inconclusive", "line 2 of part-001"},
		"a missing tool feeds a flag":  {"#!/bin/bash\n/etc/eks/bootstrap.sh demo --kubelet-extra-args --max-pods=$(/etc/eks/max-pods-calculator.sh)\n", "inconclusive", "max-pods-calculator.sh"},
		"metadata that a lab lacks":    {"#!/bin/bash -e\nbash -euc true\ncurl -sf http://instance-data/latest/meta-data/instance-id\ncurl -sf http://instance-data/latest/meta-data/tags/instance/Name\n/etc/eks/bootstrap.sh demo\n", "inconclusive", "line 4 of part-001"},
		"a node named by its id":       {nodeConfig + "  featureGates: {InstanceIdNodeName: true}\n", "healthy", "notChecked"},
		"cloud-configs that append":    {"Content-Type: multipart/mixed; boundary=B\n\n--B\n\n#cloud-config\nruncmd: [/etc/eks/bootstrap.sh demo]\n--B\nX-Merge-Type: list(append)\n\n#cloud-config\nruncmd: [id]\n--B--\n", "healthy", `"image": "al2"`},
		"a key in the wrong case":      {strings.Replace(nodeConfig, "apiServerEndpoint", "apiServerEndPoint", 1), "broken", "Apiserver endpoint is missing"},
		"a reserved label":             {"#!/bin/bash\n/etc/eks/bootstrap.sh demo --kubelet-extra-args --node-labels=node-role.kubernetes.io/spot=true\n", "broken", "node-role.kubernetes.io/spot"},
		"a wait after the bootstrap":   {"#!/bin/bash -e\n. /etc/profile\n/etc/eks/bootstrap.sh demo\nsleep 300\n", "healthy", "notChecked"},
		"kubelet left stopped":         {"#!/bin/bash\n/etc/eks/bootstrap.sh demo\nsystemctl stop containerd\n", "broken", "Stopped kubelet.service"},
		"a step that powers off":       {"#!/bin/bash\nyum install -y jq || shutdown -h now\n/etc/eks/bootstrap.sh demo\n", "inconclusive", "line 2 of part-001"},
		"a proxy":                      {"#!/bin/bash\nexport HTTPS_PROXY=http://user:hunter2@proxy.invalid:3128\n/etc/eks/bootstrap.sh demo\n", "inconclusive", "[redacted]proxy.invalid"},
		"Bottlerocket":                 {"[settings.kubernetes]\ncluster-name = \"demo\"\n", "inconclusive", "Bottlerocket"},
		"Windows":                      {"<powershell>\nStart-EKSBootstrap.ps1\n</powershell>\n", "inconclusive", "Windows"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if result, text := replay(t, program.Options{Stdin: test.userData}, "--user-data", "-"); result.Verdict != test.verdict || !strings.Contains(text, test.says) {
				t.Errorf("want %s, saying %q; got:\n%s", test.verdict, test.says, text)
			}
		})
	}
}

func TestReplayTriesEachNodeRole(t *testing.T) {
	t.Parallel()
	awsAuth := program.ReadFile(t, input("aws-auth/healthy-linux-windows-fargate.yaml"))
	result, text := replay(t, program.Options{Stdin: "\ufeffkind: Namespace\n---\n" + awsAuth}, "--aws-auth", "-")
	if result.Verdict != "healthy" || len(result.Roles) != 2 || !strings.Contains(text, "mapped for Fargate") || !strings.Contains(text, "access entries") {
		t.Errorf("want two healthy roles, and Fargate's left out; got:\n%s", text)
	}
}

func TestReplayNamesAKeyInTheWrongCase(t *testing.T) {
	t.Parallel()
	awsAuth := strings.Replace(program.ReadFile(t, input("aws-auth/healthy-crlf.yaml")), "mapRoles:", "maproles:", 1)
	program.Options{Stdin: awsAuth}.Run(t, 1, []string{"replay", "--aws-auth", "-"}, "Unauthorized", "Spell the key mapRoles")
}

func TestUserDataIsSealedIn(t *testing.T) {
	t.Parallel()
	dir := program.WriteFiles(t, map[string]string{"private": "the user's own"})
	before := program.Sysctls()
	script := `#!/bin/bash
		exec 2>/dev/null
		escaped() { echo "escaped: $1"; exit 1; }
		cat ` + dir + `/private && escaped "read a file of the user's"
		echo x >/opt/eksdrill/host/escaped && escaped "wrote to /usr"
		/opt/eksdrill/host/bin/mount -o remount,bind,rw /opt/eksdrill/host && escaped "remounted /usr"
		echo "$(</proc/sys/vm/max_map_count)" >/proc/sys/vm/max_map_count && escaped "set a sysctl"
		[[ $(</proc/net/route) == *$'\t00000000\t'*$'\t0003\t'* ]] && escaped "has a default route"
		[[ $AWS_SECRET_ACCESS_KEY ]] && escaped "sees the user's credentials"
		grep -q invocation_id /proc/keys && escaped "has the use of the kernel's keyrings"
		/etc/eks/bootstrap.sh demo`
	result, text := replay(t, program.Options{Stdin: script, Env: []string{"AWS_SECRET_ACCESS_KEY=the-users-own"}}, "--user-data", "-")
	if _, err := os.Stat("/usr/escaped"); result.Verdict != "healthy" || err == nil || program.Sysctls() != before {
		t.Errorf("the node was not sealed:\n%s", text)
	}
}

func TestReplayRefusesWhatIsNoInput(t *testing.T) {
	t.Parallel()
	var bomb bytes.Buffer
	writer := gzip.NewWriter(&bomb)
	_, _ = writer.Write(bytes.Repeat([]byte("#"), 8<<20))
	_ = writer.Close()
	for _, test := range []struct{ flag, content, says string }{
		{"--user-data", " \n", "is empty"},
		{"--user-data", "\x7fELF\x02\x00\x00", "binary"},
		{"--user-data", "Dear all,\nthe cluster is down.\n", "not user data"},
		{"--user-data", "#!/bin/bash\n" + strings.Repeat("true\n", 4000), "16 KB"},
		{"--user-data", bomb.String(), "unpacks to more than"},
		{"--aws-auth", "", "is empty"},
		{"--aws-auth", "\x7fELF\x02\x00\x00", "binary"},
		{"--aws-auth", "kind: Deployment\n", "no ConfigMap named aws-auth"},
		{"--aws-auth", "kind: ConfigMap\nmetadata: {name: aws-auth}\ndata:\n  mapRoles:\n  - rolearn: x\n", "mapRoles: |"},
		{"--aws-auth", "kind: ConfigMap\nmetadata: {name: aws-auth}\n", "--node-role"},
	} {
		program.Options{Stdin: test.content}.Run(t, 2, []string{"replay", test.flag, "-"}, test.says)
	}
}

func TestReplayKeepsItsReportAndItsLab(t *testing.T) {
	t.Parallel()
	lab := program.Connect(program.Options{}.Start(t, "replay", "--aws-auth", program.Root("examples/aws-auth/mapped-twice.yaml"), "--out", "out", "--keep"))
	if running := lab.Running(); len(running) != 1 {
		t.Errorf("the kept lab has the instances %v", running)
	}
	lab.Interrupt().Expect(1, "BROKEN", "tls: internal error", "from deployer")
	if trial := lab.Record("out/run.json").Trials[0]; trial.Stage != "certificate" || !strings.Contains(lab.Read("out/report.html"), "deployer") {
		t.Errorf("the record has stage %q, or the report does not name the requester", trial.Stage)
	}
}
