//go:build slow

package slow

import (
	"encoding/base64"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/eksdrill/eksdrill/e2e/program"
)

func TestReplayGivesTheExpectedVerdicts(t *testing.T) {
	t.Parallel()
	rows := strings.Split(strings.TrimSpace(program.ReadFile(t, program.ReplayInput("expected.tsv"))), "\n")[1:]
	for _, row := range rows {
		fields := strings.Split(row, "\t")
		file, image, verdicts, stage, says := fields[0], fields[1], strings.Split(fields[2], "|"), fields[3], fields[5]
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			result, text := program.Options{}.Replay(t, "--"+filepath.Dir(file), program.ReplayInput(file), "--image", image,
				"--node-role", "arn:aws:iam::111122223333:role/demo-node", "--cluster-ca", program.ReplayInput("ca/demo-cluster-ca.crt"))
			if !slices.Contains(verdicts, result.Verdict) || stage != "-" && result.Stage != stage || says != "-" && !strings.Contains(text, says) {
				t.Errorf("want %v at stage %s, saying %q; got:\n%s", verdicts, stage, says, text)
			}
		})
	}
}

func TestReplayOfFilesAsPeopleHoldThem(t *testing.T) {
	t.Parallel()
	shell := program.ReadFile(t, program.ReplayInput("user-data/al2-healthy-plain-shell.sh"))
	nodeConfig := program.ReadFile(t, program.ReplayInput("user-data/al2023-healthy-nodeconfig.yaml"))
	ca := base64.StdEncoding.EncodeToString([]byte(program.ReadFile(t, program.ReplayInput("ca/demo-cluster-ca.crt"))))
	windows := func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") }
	for name, test := range map[string]struct{ userData, verdict, says string }{
		"NodeConfig with BOM and CRLF": {"\ufeff" + windows(nodeConfig), "healthy", `"image": "al2023"`},
		"script with CRLF":             {windows(shell), "warning", "CRLF"},
		"script with BOM":              {"\ufeff" + shell, "broken", "byte order mark"},
		"a package":                    {strings.Replace(shell, "\n\n", "\nyum install -y jq\n", 1), "inconclusive", "line 3 of part-001: yum"},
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
		"a CA from a command":          {"#!/bin/bash\nCA=$(echo " + ca + " | tr -d ' ')\n/etc/eks/bootstrap.sh demo --b64-cluster-ca \"$CA\" --apiserver-endpoint https://demo.invalid\n", "healthy", "stood in"},
		"a node that powers off":       {"#!/bin/bash\n/etc/eks/bootstrap.sh demo\nsleep 100\nshutdown -h now\n", "broken", "powered itself off"},
		"an error that is handled":     {"#!/bin/bash -e\nrm /tmp/old.lock || true\n/etc/eks/bootstrap.sh demo\n", "healthy", "notChecked"},
		"a fragment with a BOM":        {"\ufeff#!/bin/bash\necho hi\n", "broken", "byte order mark"},
		"a restart in a long log":      {"#!/bin/bash\nseq 300\n/etc/eks/bootstrap.sh demo\nsleep 3\nsystemctl restart containerd\nseq 300\n", "warning", "CSR window"},
		"a proxy":                      {"#!/bin/bash\nexport HTTPS_PROXY=http://user:hunter2@proxy.invalid:3128\n/etc/eks/bootstrap.sh demo\n", "inconclusive", "proxy"},
		"Bottlerocket":                 {"[settings.kubernetes]\ncluster-name = \"demo\"\n", "inconclusive", "Bottlerocket"},
		"Windows":                      {"<powershell>\nStart-EKSBootstrap.ps1\n</powershell>\n", "inconclusive", "Windows"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			result, text := program.Options{Stdin: test.userData}.Replay(t, "--user-data", "-")
			if result.Verdict != test.verdict || !strings.Contains(text, test.says) {
				t.Errorf("want %s, saying %q; got:\n%s", test.verdict, test.says, text)
			}
		})
	}
}
