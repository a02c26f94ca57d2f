package diagnose

import (
	"time"

	"github.com/eksdrill/eksdrill/harness/internal/evidence"
	"github.com/eksdrill/eksdrill/reports"
)

// A story builds a node's evidence, a second at a time.
type story struct {
	evidence.Node
	pid int
}

func launched() *story {
	start := time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)
	return &story{pid: 100, Node: evidence.Node{
		Instance: "i-0123456789abcdef0", Launched: start, At: start, Setup: evidence.Setup{InLab: true, OwnUserData: true},
		Machine: &evidence.Machine{Units: map[string]evidence.Unit{"cloud-final": {State: "activating"}}},
		Journal: evidence.Journal{}, Trace: &evidence.Trace{}, Kubernetes: &evidence.Kubernetes{},
		Probe: &evidence.Probe{Failure: evidence.Told("there is no Node")},
	}}
}

func (s *story) wait(d time.Duration) *story {
	s.At = s.At.Add(d)
	return s
}

func (s *story) add(entry evidence.Entry) *story {
	entry.At = s.wait(time.Second).At
	s.Journal = append(s.Journal, entry)
	return s
}

func (s *story) logs(source, text string) *story {
	return s.add(evidence.Entry{Source: source, Unit: source, PID: s.pid, Quote: evidence.Quote{Text: text, Origin: reports.FromUpstream}})
}

func (s *story) systemd(unit string, change evidence.Change, text string) *story {
	return s.add(evidence.Entry{Source: "systemd", Unit: unit, PID: 1, Change: change, Quote: evidence.Quote{Text: text, Origin: reports.FromUpstream}})
}

func (s *story) becomes(unit string, change evidence.Change) *story {
	s.Machine.Units[unit] = evidence.Unit{State: map[evidence.Change]string{
		evidence.Started: "active", evidence.Stopped: "inactive", evidence.Failed: "failed",
	}[change]}
	if change == evidence.Started {
		s.pid++
	}
	return s.systemd(unit, change, unit+".service: "+string(change))
}

func (s *story) with(change func(*story)) *story {
	change(s)
	return s
}

func userDataFails(line string) *story {
	return launched().logs("cloud-init", line).becomes("cloud-final", evidence.Failed)
}

func booted() *story {
	return launched().becomes("cloud-final", evidence.Started).becomes("containerd", evidence.Started)
}

func (s *story) crashes(unit, line string, times int) *story {
	for range times {
		s.wait(5*time.Second).becomes(unit, evidence.Started).logs(unit, line).becomes(unit, evidence.Failed)
	}
	return s
}

func (s *story) startsKubelet() *story {
	return s.becomes("kubelet", evidence.Started).logs("kubelet", `I0302 09:00:05.1 1 server.go:1289] "Started kubelet"`)
}

func (s *story) isRefused(err string) *story {
	return s.logs("kubelet", `E0302 09:00:41.2 1 kubelet_node_status.go:93] "Unable to register node with API server" err="`+err+`"`)
}

// unauthorized is a node that gets 401, of which the authenticator logs the reason.
func unauthorized(reason string) *story {
	s := booted().startsKubelet().isRefused("Unauthorized")
	denial := evidence.Quote{Text: `level=warning msg="access denied" error="` + reason + `"`, Origin: reports.FromUpstream}
	s.Authenticator = evidence.Journal{{Source: "aws-iam-authenticator", Quote: denial}}
	return s
}

const role = "arn:aws:iam::111122223333:role/node"

func (s *story) hasAWSAuth(key, mapRoles string) *story {
	s.AWSAuth = evidence.ReadAWSAuth(map[string]string{key: mapRoles}, role)
	return s
}

func (s *story) cannotParseAWSAuth() *story {
	line := evidence.Quote{Text: `level=warning msg="Errors parsing configmap: [yaml: line 3]"`, Origin: reports.FromUpstream}
	s.Authenticator = append(evidence.Journal{{Source: "aws-iam-authenticator", Quote: line}}, s.Authenticator...)
	return s
}

func (s *story) registers(csrs ...evidence.CSR) *story {
	s.logs("kubelet", `I0302 09:00:06.1 1 kubelet_node_status.go:78] "Successfully registered node"`)
	s.Kubernetes = &evidence.Kubernetes{Name: "ip-10-0-0-10", Ready: "True", CSRs: csrs, PodRuns: true}
	s.Probe.Failure = evidence.Quote{Text: "remote error: tls: internal error", Origin: reports.FromUpstream}
	return s
}

func csr(state evidence.CSRState) evidence.CSR {
	return evidence.CSR{Name: "csr-4m2xq", Requester: "system:node:a", Subject: "system:node:a", State: state}
}

func (s *story) serves() *story {
	s.registers(csr(evidence.Issued)).wait(15 * time.Second)
	s.Probe = &evidence.Probe{FirstPass: s.At}
	return s.wait(5 * time.Minute)
}

func joined() *story { return booted().startsKubelet().serves() }

func (s *story) stopsServing(failure string) *story {
	s.Probe.Failure = evidence.Quote{Text: failure, Origin: reports.FromUpstream}
	return s
}

func (s *story) onEKS() *story {
	s.Setup.InLab, s.Trace, s.Authenticator = false, nil, nil
	return s
}
