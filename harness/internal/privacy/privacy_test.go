package privacy

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/eksdrill/eksdrill/harness/internal/evidence"
	"github.com/eksdrill/eksdrill/reports"
)

func printed(origin reports.Origin, text string) evidence.Quote {
	return evidence.Quote{Text: text, Origin: origin}
}

// No name gives these away, and each must stay out of whatever quotes it.
func TestAValueIsMaskedWhateverItsSyntax(t *testing.T) {
	for secret, file := range map[string]string{
		"sunshine":             `pw = "sunshine"`,
		"Tr0ub4dor":            "docker login -u bob -p Tr0ub4dor r.example.test",
		"Ym9iOmh1bnRlcjI":      `{"auths":{"r":{"auth":"Ym9iOmh1bnRlcjI="}}}`,
		"hunter2":              `{"auths":{"r":{"auth":"Ym9iOmh1bnRlcjI="}}}`,
		"correct horse staple": `PHRASE='correct horse staple'`,
		"tskey-k7Qx":           "vpn up --authkey=tskey-k7Qx",
		"w0rd":                 "url: https://bob:p@ss-w0rd!@mirror.example.test/v2",
		"ghp_abcXYZ":           "git clone https://ghp_abcXYZ:x-oauth-basic@example.test/a",
		"qwErtyUiop":           "cat >key <<E\nqwErtyUiop==\nE",
		"a1b2c3d4":             `Environment="DD_SITE=eu" "DD_ID=a1b2c3d4"`,
		"tango-mango":          `bootstrap.sh a --kubelet-extra-args '--v=2 --code=tango-mango'`,
		"пароль1":              "x: пароль1\r\n",
	} {
		f := New([]string{file}, nil)
		for _, shown := range []string{
			f.Quote(printed(reports.FromUpstream, `err="bad value \"`+secret+`\""`)).Text,
			f.Quote(printed(reports.FromStandIn, "nodeadm: cannot use "+secret)).Text,
			f.Quote(printed(reports.FromScript, "cp: cannot stat '"+secret+"': No such file or directory")).Text,
			f.Quote(printed(reports.FromScript, "cat: "+secret+": No such file or directory")).Text,
			f.Quote(printed(reports.FromScript, "+ echo "+secret)).Text,
			f.Place(evidence.Place{File: "part-001", Line: 1, Code: file}).String(),
			f.Request("sysctl -w a.b=" + secret),
			f.Outline(file),
		} {
			if strings.Contains(shown, secret) {
				t.Errorf("of %q, it shows %q", file, shown)
			}
		}
	}
}

func TestASecretThatAScriptComputesIsWithheldToo(t *testing.T) {
	const secret = "Zq81computed"
	f := New([]string{"#!/bin/bash\nfetch-secret"}, nil)
	e := f.Evidence(evidence.Node{
		Trace: &evidence.Trace{Lacks: secret, Unchecked: []string{"modprobe " + secret}},
		Journal: evidence.Journal{
			{Quote: printed(reports.FromScript, secret)},
			{Quote: printed(reports.FromScript, "part-001: line 2: "+secret+": command not found")},
			{Quote: printed(reports.FromUpstream, `level=info msg="starting cri plugin" config="{\"password\":\"`+secret+`\"}"`)},
			{Quote: printed(reports.FromUpstream, "Started run-r1.service - /usr/bin/agent "+secret)},
			{Quote: printed(reports.FromStandIn, "cannot unmarshal !!str `"+secret+"...` into bool")},
		},
	})
	if saved, _ := json.Marshal(e); strings.Contains(string(saved), secret) || !strings.Contains(string(saved), "--show-secrets") {
		t.Errorf("got %s", saved)
	}
}

func TestWhatADiagnosisNeedsIsKept(t *testing.T) {
	f := New([]string{`echo "Starting the failed unit"
/etc/eks/bootstrap.sh payments --kubelet-extra-args '--node-labels=team=Blue7 --register-with-taints=gpu9=yes:NoSchedule --max-pods=58'
aws sts assume-role --role-arn arn:aws:iam::111122223333:role/Deployer2
cp /opt/corp/policy.json /etc/corp`}, []string{"payments"})
	for _, line := range []evidence.Quote{
		printed(reports.FromUpstream, "Starting: cluster payments failed, with team=Blue7, gpu9=yes:NoSchedule and --max-pods=58"),
		printed(reports.FromUpstream, "access denied to arn:aws:iam::111122223333:role/Deployer2"),
		printed(reports.FromScript, "cp: cannot stat '/opt/corp/policy.json': No such file or directory"),
		printed(reports.FromScript, "/var/lib/cloud/instance/scripts/part-001: line 3: terraform: command not found"),
	} {
		if got := f.Quote(line); got != line {
			t.Errorf("%q became %q", line.Text, got.Text)
		}
	}
	for code, want := range map[string]string{
		"sudo docker login -p x1": "sudo docker", "DB_PASS=abc1 migrate": "DB_PASS=…", "until curl -s a; do": "until curl", "Xy7secret": "",
	} {
		if got := f.Place(evidence.Place{Code: code}).Code; got != want {
			t.Errorf("%q is shown as %q", code, got)
		}
	}
	const unit = "[Service]\nRequires=corp-agent.service\nExecStart=/usr/bin/kubelet --max-pods=58 --x=abc\n"
	if got := f.Outline(unit); got != strings.Replace(unit, "abc", "…", 1) {
		t.Errorf("the outline is %q", got)
	}
}

func FuzzAnUnusualValueIsNeverShown(f *testing.F) {
	f.Add(`a = "`, `"`)
	f.Add("run --flag=", " x")
	f.Fuzz(func(t *testing.T, before, after string) {
		const secret = "S3cr3tV4lu3xx9"
		file := before + " " + secret + " " + after
		if neededForDiagnosis.MatchString(file) {
			return
		}
		filter := New([]string{file}, nil)
		if shown := filter.Log("error: "+secret) + filter.Outline(file); strings.Contains(shown, secret) {
			t.Errorf("of %q, it shows %q", file, shown)
		}
	})
}
