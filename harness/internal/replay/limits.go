package replay

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/eksdrill/eksdrill/harness/internal/diagnose"
	"github.com/eksdrill/eksdrill/harness/internal/evidence"
	"github.com/eksdrill/eksdrill/harness/internal/privacy"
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
		open = append(open, "aws-auth and access entries: the lab mapped the node role correctly")
	}
	if in.userData != nil && in.userData.DroppedBOM {
		open = append(open, "the byte order mark at the start of the user data, which was dropped; make sure that the launch template has none")
	}
	return open
}

var proxy = regexp.MustCompile(`(?i)^[^#]*\bhttps?_proxy["']?\s*[=:]\s*\S`)

// beyondALab reads, in the files themselves, what makes booting a node pointless.
func (in *Input) beyondALab(showSecrets bool) (diagnose.Diagnosis, bool) {
	beyond := func(id string, line evidence.Quote) diagnose.Diagnosis {
		return diagnose.Diagnosis{Verdict: diagnose.Inconclusive, Cause: diagnose.Named(id), Evidence: line}
	}
	for _, role := range in.roles {
		if !strings.HasPrefix(role, "arn:aws:") {
			return beyond("other-partition", evidence.Told("%s", role)), true
		}
	}
	if in.userData == nil {
		return diagnose.Diagnosis{}, false
	}
	if system := in.userData.Foreign; system != "" {
		return beyond("other-system", evidence.Told("the user data is for %s", system)), true
	}
	var filter privacy.Filter
	if !showSecrets {
		filter = privacy.New(in.userData.Texts(), nil)
	}
	d := beyond("proxy", evidence.Told("it sets a proxy"))
	d.Place = filter.Place(findLine(in.userData.Parts, proxy))
	return d, d.Place.File != ""
}

// findLine returns the first line that matches, or no place.
func findLine(parts []userdata.Part, pattern *regexp.Regexp) evidence.Place {
	for i, part := range parts {
		for number, line := range strings.Split(part.Body, "\n") {
			if pattern.MatchString(line) {
				return evidence.Place{File: fmt.Sprintf("part-%03d", i+1), Line: number + 1, Code: strings.TrimSpace(line)}
			}
		}
	}
	return evidence.Place{}
}
