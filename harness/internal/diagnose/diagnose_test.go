package diagnose

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/eksdrill/eksdrill/harness/internal/evidence"
)

type judged struct {
	node *story
	// want is the verdict, the stage and the cause.
	want string
}

func kubeletExits(line string) *story {
	return booted().crashes("kubelet", `E0302 09:00:30.2 1 run.go:72] "command failed" err="`+line+`"`, 4)
}

func userDataCases() []judged {
	const unhandled = "2026-03-02 09:00:07,007 - __init__.py[WARNING]: Unhandled non-multipart (text/x-not-multipart) userdata: "
	looping := func(s *story) { s.Trace.Visits = 60 }
	lacking := func(s *story) { s.Trace.Lacks = "yum" }
	const missing = "cp: cannot stat '/etc/eks/max-pods.txt': No such file or directory"
	return []judged{
		{userDataFails(unhandled + `'b'\\ufeff#!/bin/bash'...'`), "broken user-data byte-order-mark"},
		{launched().logs("cloud-init", unhandled+`'b'\\ufeff#!'...'`).becomes("cloud-final", evidence.Started).startsKubelet().serves(),
			"broken user-data byte-order-mark"},
		{userDataFails(unhandled + `'b'echo hi'...'`), "broken user-data no-shebang"},
		{userDataFails(`/tmp/a.sh: line 2: $'\r': command not found`), "broken user-data carriage-return"},
		{userDataFails("!!!!!!!!!! ERROR: bootstrap.sh has been removed from AL2023-based EKS AMIs."), "broken user-data bootstrap-on-al2023"},
		{userDataFails(`{"level":"fatal","msg":"Command failed","error":"CIDR is missing in cluster configuration"}`),
			"broken user-data nodeconfig-incomplete"},
		{userDataFails(`fatal nodeadm/main.go:36 Command failed {"error": "no config in chain"}`), "broken user-data nodeconfig-invalid"},
		{userDataFails("2026-03-02T09:00:07+0000 [eks-bootstrap] ERROR: cluster name is not defined!"), "broken user-data bootstrap-arguments"},
		{userDataFails("part-001: line 9: syntax error: unexpected end of file"), "broken user-data script-syntax"},
		{userDataFails("operation error EC2: DescribeInstances, exceeded maximum number of attempts"), "broken user-data aws-unreachable"},
		{userDataFails("util.py[WARNING]: Failed running /var/lib/cloud/instance/scripts/part-001 [1]"), "broken user-data user-data-failed"},
		{userDataFails("it went wrong"), "broken user-data user-data-failed"},
		{launched().becomes("cloud-final", evidence.Started), "broken user-data no-bootstrap"},
		{userDataFails("yum: command not found").with(lacking), "inconclusive user-data lab-lacks"},
		{userDataFails(missing), "inconclusive user-data lab-lacks"},
		{userDataFails(missing).onEKS(), "broken user-data user-data-failed"},
		{userDataFails(missing).with(func(s *story) { s.Setup.Removed = []string{"/etc/eks/max-pods.txt"} }), "broken user-data image-lacks"},
		{launched().with(looping).wait(BootLimit), "broken user-data endless-loop"},
		{launched().wait(BootLimit), "inconclusive user-data blocked"},
		{launched().wait(BootLimit).onEKS(), "broken user-data blocked"},
		{launched().with(endedBy("Client.InstanceInitiatedShutdown")), "broken user-data powered-off"},
		{launched().with(endedBy("Client.InstanceInitiatedShutdown")).with(lacking), "inconclusive user-data lab-lacks"},
		{joined().with(lacking), "inconclusive  lab-lacks"},
		{joined().logs("cloud-init", missing).with(func(s *story) { s.Trace.Current.File = "part-001" }), "healthy  "},
		{joined().with(func(s *story) { s.Machine = &evidence.Machine{} }), "inconclusive  agent-silent"},
		{joined().with(func(s *story) { s.Probe.InterruptedSeconds = 45 }), "broken logs interrupted"},
		{joined().with(func(s *story) { s.Probe.InterruptedSeconds, s.LastFault = 45, s.At }), "healthy  "},
		{joined().becomes("cloud-final", evidence.Failed), "warning  step-failed"},
		{joined().becomes("nodeadm-config", evidence.Failed), "warning  nodeadm-failed"},
		{joined().with(func(s *story) { s.Setup.WindowsLineEnds = true }), "warning  windows-line-ends"},
	}
}

func endedBy(reason string) func(*story) {
	return func(s *story) {
		s.EC2, s.Machine = &evidence.EC2{State: "terminated", Reason: reason}, &evidence.Machine{}
	}
}

func daemonCases() []judged {
	const refused = "dial tcp 10.0.0.10:10250: connect: connection refused"
	ends := func(line string) *story {
		return joined().stopsServing(refused).systemd("kubelet", "", line).becomes("kubelet", evidence.Failed).wait(time.Hour)
	}
	return []judged{
		{launched().with(func(s *story) { s.Machine = &evidence.Machine{} }), "broken launch no-agent"},
		{launched().with(endedBy("Client.UserInitiatedShutdown")), "inconclusive launch instance-ended"},
		{booted().crashes("containerd", "containerd: failed to load TOML: toml: table registry already exists", 3), "broken runtime runtime-failed"},
		{joined().stopsServing("rpc error").becomes("containerd", evidence.Stopped), "broken runtime containerd-stopped"},
		{joined().stopsServing(refused).becomes("kubelet", evidence.Stopped).becomes("containerd", evidence.Stopped), "broken kubelet kubelet-stopped"},
		{kubeletExits("unable to load client CA file /etc/kubernetes/pki/ca.crt: open: no such file or directory"), "broken kubelet ca-missing"},
		{kubeletExits("unable to load root certificates: unable to parse bytes as PEM block"), "broken kubelet ca-invalid"},
		{kubeletExits("failed to parse kubelet flag: unknown flag: --container-runtime"), "broken kubelet kubelet-flag"},
		{kubeletExits("unknown flag: --container-runtime").with(func(s *story) { s.Setup.AnyKubelet = true }), "inconclusive kubelet other-kubelet"},
		{kubeletExits("failed to validate kubelet flags: unknown 'kubernetes.io' or 'k8s.io' labels specified"), "broken kubelet reserved-label"},
		{kubeletExits(`failed to parse kubelet flag: invalid argument \"\" for \"--max-pods\"`), "broken kubelet kubelet-flag-value"},
		{kubeletExits("Failed to start ContainerManager"), "inconclusive kubelet lab-lacks-for-kubelet"},
		{kubeletExits("Failed to start ContainerManager").onEKS(), "broken kubelet lab-lacks-for-kubelet"},
		{kubeletExits("failed to load kubelet config file: cannot unmarshal string into Go struct field"), "broken kubelet kubelet-config"},
		{kubeletExits("something that nobody has seen"), "broken kubelet kubelet-failed"},
		// A crash loop is found in the instant in which its daemon is up, too.
		{kubeletExits("unable to load root certificates").becomes("kubelet", evidence.Started), "broken kubelet ca-invalid"},
		{ends("kubelet.service: Service reached runtime time limit. Stopping."), "broken kubelet unit-time-limit"},
		{ends("kubelet.service: Control process exited, code=exited, status=1/FAILURE"), "broken kubelet unit-step-failed"},
		{ends("kubelet.service: Main process exited, code=killed, status=9/KILL"), "broken kubelet daemon-killed"},
		{joined().crashes("kubelet", "bye", 2).wait(time.Minute).startsKubelet(), "broken kubelet keeps-restarting"},
		{booted().crashes("kubelet", "not yet", 2).startsKubelet().serves(), "warning  kubelet-restarted"},
		// One past crash is not a cause.
		{booted().crashes("kubelet", "command failed", 1).startsKubelet().registers(csr(evidence.Pending)), "broken certificate csr-pending"},
	}
}

func accessCases() []judged {
	const unmapped = "Identity is not mapped"
	entry := func(arn string) string { return "- rolearn: " + arn + "\n" }
	refused := func(err string) *story { return booted().startsKubelet().isRefused(err) }
	return []judged{
		{refused("getting credentials: exec: executable aws not found"), "broken authenticate credential-plugin"},
		{refused("tls: failed to verify certificate: x509: certificate signed by unknown authority"), "broken authenticate wrong-ca"},
		{refused("dial tcp 10.0.0.1:443: i/o timeout"), "inconclusive authenticate unreachable"},
		{refused("dial tcp 10.0.0.1:443: i/o timeout").onEKS(), "broken authenticate unreachable"},
		{unauthorized("failed querying private DNS from EC2 API for node i-0"), "broken authenticate cluster-role-denied"},
		{unauthorized("sts getCallerIdentity was throttled"), "broken authenticate sts-failing"},
		{unauthorized(unmapped), "broken authenticate unmapped"},
		{unauthorized(unmapped).onEKS(), "broken authenticate unauthorized"},
		{unauthorized(unmapped).hasAWSAuth("maproles", entry(role)), "broken authenticate miscased-key"},
		{unauthorized(unmapped).hasAWSAuth("mapRoles", "- [").cannotParseAWSAuth(), "broken authenticate aws-auth-unparsed"},
		{unauthorized(unmapped).hasAWSAuth("mapRoles", entry("arn:aws:iam::111122223333:role/eks/node")), "broken authenticate role-path"},
		{unauthorized(unmapped).hasAWSAuth("mapRoles", entry("arn:aws:iam::111122223333:instance-profile/node")), "broken authenticate instance-profile"},
		{joined().stopsServing("Unauthorized").logs("kubelet", `E0302 "Failed to update lease" err="Unauthorized"`), "broken authenticate unauthorized"},
		{refused(`nodes is forbidden: User \"system:node:\" cannot create resource`), "broken register empty-node-name"},
		{refused(`nodes \"a\" is forbidden: node \"b\" is not allowed to modify node \"a\"`), "broken register name-mismatch"},
		{refused(`nodes is forbidden: User \"a\" cannot create resource \"nodes\"`), "broken register not-in-system-nodes"},
		// An earlier 401 that has passed is not the cause either.
		{refused("Unauthorized").isRefused(`nodes \"a\" is forbidden: is not allowed to set the following labels`), "broken register register-failed"},
		{joined().hasAWSAuth("mapRoles", entry(role)+entry(role)), "warning  shadowed-entry"},
		{joined().cannotParseAWSAuth(), "warning  section-unparsed"},
	}
}

func clusterCases() []judged {
	registered := func(csrs ...evidence.CSR) *story { return booted().startsKubelet().registers(csrs...) }
	ready := func(status, message string) *story {
		return registered().with(func(s *story) { s.Kubernetes.Ready, s.Kubernetes.ReadyMessage = status, message })
	}
	noPod := func() *story {
		return registered(csr(evidence.Issued)).with(func(s *story) { s.Kubernetes.PodRuns = false })
	}
	another := csr(evidence.Pending)
	another.Requester = "builder"
	return []judged{
		{joined(), "healthy  "},
		{ready("False", "container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady"), "broken ready no-cni"},
		{ready("Unknown", "Kubelet stopped posting node status."), "broken ready kubelet-silent"},
		{ready("False", "PLEG is not healthy"), "broken ready unknown"},
		{registered(), "broken certificate no-csr"},
		{registered(another), "broken certificate csr-wrong-requester"},
		{registered(another, csr(evidence.Approved)), "broken certificate csr-not-issued"},
		{registered(csr(evidence.Denied)), "broken certificate csr-denied"},
		{noPod().logs("kubelet", `"Error syncing pod" err="failed to get sandbox image"`), "inconclusive pod sandbox-image"},
		{noPod().logs("kubelet", `"Error syncing pod, skipping"`).onEKS(), "broken pod pod-failed"},
		{joined().stopsServing("not Ready").with(func(s *story) { s.Probe.Workload = true }), "broken pod workload-failed"},
		{joined().stopsServing("Forbidden (user=kube-apiserver-kubelet-client)"), "broken logs logs-failed"},
		// What was not collected is not taken for what is not there.
		{&story{}, "inconclusive  too-little-evidence"},
		{registered(csr(evidence.Issued)).with(func(s *story) { s.Probe = nil }), "inconclusive  too-little-evidence"},
	}
}

func TestEveryCause(t *testing.T) {
	// Replay reads these off the files, with no node.
	covered := map[string]bool{"proxy": true, "other-system": true, "other-partition": true}
	for _, test := range slices.Concat(userDataCases(), daemonCases(), accessCases(), clusterCases()) {
		// Evidence is judged as it is saved.
		var saved evidence.Node
		encoded, err := json.Marshal(test.node.Node)
		if err := errors.Join(err, json.Unmarshal(encoded, &saved)); err != nil {
			t.Fatal(err)
		}
		d := Node(saved)
		covered[d.Cause.ID] = true
		if got := fmt.Sprint(d.Verdict, " ", d.Stage, " ", d.Cause.ID); got != test.want {
			t.Errorf("want %q, got %q from\n%s", test.want, got, saved.Journal)
		}
	}
	for _, row := range table() {
		if !covered[row.ID] {
			t.Errorf("no case has the cause %s", row.ID)
		}
	}
}

func TestEveryRowIsComplete(t *testing.T) {
	ids := map[string]bool{}
	for _, row := range table() {
		atOdds := row.MayBeTheLab && row.Certain || (row.Match == "") != (row.Stages == nil)
		if row.Cause.Cause == "" || row.Fix == "" || ids[row.ID] || atOdds {
			t.Errorf("row %q is incomplete, repeated or at odds with itself", row.ID)
		}
		ids[row.ID] = true
	}
}

// Whatever else is missing from the evidence, only a probe that passes makes a node healthy.
func TestNoNodeIsHealthyUnseen(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 20 {
		for _, test := range slices.Concat(userDataCases(), daemonCases(), accessCases(), clusterCases()) {
			e := test.node.Node
			for _, drop := range []func(){
				func() { e.Machine = nil }, func() { e.Journal = nil }, func() { e.Kubernetes = nil },
				func() { e.Probe = nil }, func() { e.Trace = nil }, func() { e.EC2 = nil },
			} {
				if random.IntN(3) == 0 {
					drop()
				}
			}
			if d := Node(e); !e.Probe.Passes() && d.Verdict.Severity() < Inconclusive.Severity() {
				t.Errorf("%s is %s", test.want, d.Verdict)
			}
		}
	}
}

func TestWhenToGiveUp(t *testing.T) {
	for name, test := range map[string]struct {
		node       *story
		failingFor time.Duration
		want       bool
	}{
		"two crashes":                         {booted().crashes("kubelet", "", 2), time.Minute, false},
		"a crash loop":                        {booted().crashes("kubelet", "", 10), 2 * time.Minute, true},
		"a crash loop that user data may end": {launched().crashes("kubelet", "", 30), 4 * time.Minute, false},
		"a long step":                         {launched().wait(9 * time.Minute), 9 * time.Minute, false},
		"an endless step":                     {launched().wait(BootLimit), BootLimit, true},
		"just after a long step":              {launched().wait(9*time.Minute).becomes("cloud-final", evidence.Started), 9 * time.Minute, false},
		"a stall":                             {booted().startsKubelet().wait(joinLimit), joinLimit, true},
		"an instance that is gone":            {launched().with(endedBy("Server.InternalError")), 0, true},
	} {
		if got := WillNotJoin(test.node.Node, test.failingFor); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
