package boot

import (
	"encoding/base64"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/eksdrill/eksdrill/fakes/certs"
	"github.com/eksdrill/eksdrill/internal/eksami"
	"github.com/eksdrill/eksdrill/internal/userdata"
)

var lab = Script{Cluster: Cluster{Name: "lab", Endpoint: "https://127.0.0.1:1", CA: "TEFC", CIDR: "172.20.0.0/16"}}

func newCA(t *testing.T) string {
	t.Helper()
	authority, err := certs.NewAuthority()
	if err != nil {
		t.Fatal(err)
	}
	return base64.StdEncoding.EncodeToString(authority.Cert)
}

func load(t *testing.T, text string) *Document {
	t.Helper()
	document, err := Load([]byte(text))
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return document
}

const nodeConfig = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec:\n  cluster:\n"

func TestOnlyTheClusterIsReplaced(t *testing.T) {
	ca := newCA(t)
	for name, test := range map[string]struct {
		before, after string
		family        eksami.Family
	}{
		"arguments": {
			"#!/bin/bash\nmkdir /etc/prod\nretry 3 sudo /etc/eks/bootstrap.sh --b64-cluster-ca CA \\\n  prod --apiserver-endpoint 'https://a.invalid' # prod\n",
			"#!/bin/bash\nmkdir /etc/prod\nretry 3 sudo /etc/eks/bootstrap.sh --b64-cluster-ca 'TEFC' \\\n  'lab' --apiserver-endpoint 'https://127.0.0.1:1' # prod\n", eksami.AL2,
		},
		"variables, one of them unknown": {
			"#!/bin/bash\nexport N=prod\nC=$(fetch)\n/etc/eks/bootstrap.sh \"${N}\" --b64-cluster-ca $C\n",
			"#!/bin/bash\nexport N=prod\nC=$(fetch)\n/etc/eks/bootstrap.sh 'lab' --b64-cluster-ca 'TEFC'\n", eksami.AL2,
		},
		"values that no node could use": {
			"#!/bin/bash\n/etc/eks/bootstrap.sh prod --b64-cluster-ca None --apiserver-endpoint None\n",
			"#!/bin/bash\n/etc/eks/bootstrap.sh 'lab' --b64-cluster-ca None --apiserver-endpoint None\n", eksami.AL2,
		},
		"runcmd": {
			"#cloud-config\nruncmd:\n  - [/etc/eks/bootstrap.sh, prod]\n",
			"#cloud-config\nruncmd:\n  - '''/etc/eks/bootstrap.sh'' ''lab'''\n", eksami.AL2,
		},
		"NodeConfig": {
			nodeConfig + "    name: prod\n    certificateAuthority: CA\n    cidr: 10.100.0.0/16 # theirs\n",
			nodeConfig + "    name: lab\n    certificateAuthority: TEFC\n    cidr: 10.100.0.0/16 # theirs\n", eksami.AL2023,
		},
		"NodeConfig in a here-document": {
			"#!/bin/bash\nN=prod\ncat >/n.yaml <<EOF\n" + nodeConfig + "    name: $N\nEOF\nnodeadm init -c file:///n.yaml\n",
			"#!/bin/bash\nN=prod\ncat >/n.yaml <<EOF\n" + nodeConfig + "    name: lab\nEOF\nnodeadm init -c file:///n.yaml\n", eksami.AL2023,
		},
	} {
		document := load(t, strings.Replace(test.before, " CA", " "+ca, 1))
		parts, _ := document.For(lab, Target{Family: document.Family})
		if len(parts) != 1 || parts[0].Body != test.after || document.Cluster != "prod" || document.Family != test.family {
			t.Errorf("%s: cluster %q of %s became\n%s", name, document.Cluster, document.Family, parts[0].Body)
		}
	}
}

func TestAnotherClustersCAStays(t *testing.T) {
	theirs := newCA(t)
	document := load(t, "#!/bin/bash\n/etc/eks/bootstrap.sh prod --b64-cluster-ca "+theirs)
	for given, stays := range map[string]bool{theirs: false, newCA(t): true} {
		only, _ := ParseCA([]byte(given))
		if parts, _ := document.For(lab, Target{Family: eksami.AL2, OnlyCA: only}); strings.Contains(parts[0].Body, theirs) != stays {
			t.Errorf("the CA stays: want %t", stays)
		}
	}
}

func TestInALabAScriptIsLeftAsItIs(t *testing.T) {
	const script = "#!/bin/bash\n/etc/eks/bootstrap.sh prod --b64-cluster-ca \"$(echo None)\"\n"
	if parts, _ := load(t, script).For(lab, Target{Family: eksami.AL2, AtRunTime: true}); parts[0].Body != script {
		t.Errorf("it became %q", parts[0].Body)
	}
}

func TestAScenariosChangesGoOnTop(t *testing.T) {
	al2 := load(t, "#!/bin/bash\n/etc/eks/bootstrap.sh prod\n").Parts
	if _, err := (Changes{OtherCA: "x"}).OnTopOf(al2, eksami.AL2); err == nil {
		t.Error("a change to the bootstrap's arguments was dropped")
	}
	parts, err := Changes{Before: "echo one\nexit 7"}.OnTopOf(al2, eksami.AL2)
	output, failed := exec.CommandContext(t.Context(), "bash", "-c", parts[0].Body).Output()
	if err != nil || string(output) != "one\n" || fmt.Sprint(failed) != "exit status 7" || strings.Count(parts[0].Body, "\n") != 2 {
		t.Errorf("%q printed %q: %v, %v", parts[0].Body, output, failed, err)
	}
	parts, err = Changes{OtherCA: "x"}.OnTopOf(load(t, nodeConfig+"    name: prod\n    certificateAuthority: a\n").Parts, eksami.AL2023)
	if spec, _, _ := userdata.MergeNodeConfigs(parts); err != nil || spec.Cluster.Name != "prod" || spec.Cluster.CertificateAuthority != "x" {
		t.Errorf("got %+v, %v", spec.Cluster, err)
	}
}

func TestAFragmentGetsABootstrap(t *testing.T) {
	for text, family := range map[string]eksami.Family{
		"#!/bin/bash\n# /etc/eks/bootstrap.sh prod\n":             eksami.AL2,
		"#!/bin/bash\necho hello\n":                               eksami.AL2023,
		strings.Replace(nodeConfig, "cluster:", "kubelet: {}", 1): eksami.AL2023,
	} {
		document := load(t, text)
		if parts, _ := document.For(lab, Target{Family: family}); document.Family != family || len(parts) != 2 || !strings.Contains(parts[1].Body, "TEFC") {
			t.Errorf("%q: %s, %+v", text, document.Family, parts)
		}
	}
}

func TestOwnUserDataReadsBack(t *testing.T) {
	script := lab
	script.Name, script.KubeletFlags, script.KubeletConfig = "it's", []string{"--a=b"}, `"maxPods": 58`
	for _, family := range []eksami.Family{eksami.AL2, eksami.AL2023} {
		data, err := Encode(script.Parts(family))
		if document := load(t, string(data)); err != nil || document.Cluster != "it's" || document.Family != family {
			t.Errorf("%s: %+v, %v", family, document, err)
		}
	}
}

func TestLargeUserDataIsCompressed(t *testing.T) {
	data, err := Encode([]userdata.Part{{Type: userdata.Shell, Body: strings.Repeat("true\n", 5000)}})
	if parts, _ := userdata.Parse(data); err != nil || len(data) > 1000 || len(parts[0].Body) != 25000 {
		t.Errorf("%d bytes, %v", len(data), err)
	}
}

func FuzzLoad(f *testing.F) {
	for _, seed := range []string{"#!/bin/sh\nA=$A$A\n/etc/eks/bootstrap.sh $A <<E\n$(b)\nE\n", nodeConfig + "    name: a\n", "#cloud-config\nwrite_files: [{content: /etc/eks/bootstrap.sh a}]"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if document, err := Load(data); err == nil && document.Foreign == "" {
			if parts, _ := document.For(lab, Target{Family: document.Family}); len(parts) < len(document.Parts) {
				t.Errorf("%q lost a part", data)
			}
		}
	})
}
