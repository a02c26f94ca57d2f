package e2e

import (
	"bytes"
	"compress/gzip"
	"os"
	"strings"
	"testing"

	"github.com/eksdrill/eksdrill/e2e/program"
)

func TestReplayTriesEachNodeRole(t *testing.T) {
	t.Parallel()
	awsAuth := program.ReadFile(t, program.ReplayInput("aws-auth/healthy-linux-windows-fargate.yaml"))
	result, text := program.Options{Stdin: "\ufeffkind: Namespace\n---\n" + awsAuth}.Replay(t, "--aws-auth", "-")
	if result.Verdict != "healthy" || len(result.Roles) != 2 || !strings.Contains(text, "mapped for Fargate") || !strings.Contains(text, "access entries") {
		t.Errorf("want two healthy roles, and Fargate's left out; got:\n%s", text)
	}
}

func TestReplayNamesAKeyInTheWrongCase(t *testing.T) {
	t.Parallel()
	awsAuth := strings.Replace(program.ReadFile(t, program.ReplayInput("aws-auth/healthy-crlf.yaml")), "mapRoles:", "maproles:", 1)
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
	result, text := program.Options{Stdin: script, Env: []string{"AWS_SECRET_ACCESS_KEY=the-users-own"}}.Replay(t, "--user-data", "-")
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
