package replay

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/eksdrill/eksdrill/harness/internal/causes"
	"github.com/eksdrill/eksdrill/internal/userdata"
)

// notChecked lists what every replay of this input leaves open.
func (in *Input) notChecked() []string {
	open := slices.Concat([]string{
		"the AMI's kernel and packages: no AMI was booted",
		"IAM permissions, security groups, routes, DNS and pod networking",
		"kubelet settings that the lab overrides: cgroupDriver, cgroupsPerQOS, cpuCFSQuota, enforceNodeAllocatable, cgroupRoot, kubeReservedCgroup, systemReservedCgroup, kubeletCgroups, runtime-cgroups, evictionHard, imageGCHighThresholdPercent, localStorageCapacityIsolation, failSwapOn, makeIPTablesUtilChains",
		"containerd settings that the lab overrides: snapshotter, SystemdCgroup, BinaryName, base_runtime_spec, oom_score, AppArmor and seccomp; and registries, as nothing is pulled",
	}, in.skipped)
	if in.awsAuth != nil {
		open = append(open, "access entries: this assumes that the node role has none, as one would take precedence over aws-auth")
	} else {
		open = append(open, "aws-auth and access entries: the lab mapped the node role rightly")
	}
	if in.userData != nil && in.userData.DroppedBOM {
		open = append(open, "the byte order mark at the start of the user data, which was dropped; make sure that the launch template has none")
	}
	return open
}

var (
	proxy    = regexp.MustCompile(`(?i)^[^#]*\bhttps?_proxy["']?\s*[=:]\s*\S`)
	powerOff = regexp.MustCompile(`^[^#]*\b(shutdown|poweroff)\b`)
)

// beyondALab finds what makes booting a node pointless.
func (in *Input) beyondALab() (Finding, bool) {
	for _, role := range in.roles {
		if !strings.HasPrefix(role, "arn:aws:") {
			return newFinding(Inconclusive, causes.Named("other-partition"), role, ""), true
		}
	}
	if in.userData == nil {
		return Finding{}, false
	}
	if system := in.userData.Foreign; system != "" {
		return newFinding(Inconclusive, causes.Named("other-system"), "the user data is for "+system, ""), true
	}
	if line := findLine(in.userData.Parts, proxy); line != "" {
		return newFinding(Inconclusive, causes.Named("proxy"), "", line), true
	}
	return Finding{}, false
}

// findLine quotes the first line that matches, or returns "".
func findLine(parts []userdata.Part, pattern *regexp.Regexp) string {
	for i, part := range parts {
		for number, line := range strings.Split(part.Body, "\n") {
			if pattern.MatchString(line) {
				return fmt.Sprintf("line %d of part-%03d: %.160s", number+1, i+1, strings.TrimSpace(line))
			}
		}
	}
	return ""
}
