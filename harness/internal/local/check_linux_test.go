package local

import (
	"strings"
	"testing"
)

func TestEachHostGetsItsOwnRemedy(t *testing.T) {
	for _, test := range []struct {
		setting, value, failure string
		systemdRun, container   bool
		says                    string
	}{
		{setting: "kernel/apparmor_restrict_unprivileged_userns", value: "1", says: "sysctl -w kernel.apparmor_restrict_unprivileged_userns=0"},
		{setting: "kernel/unprivileged_userns_clone", value: "0", says: "sysctl -w kernel.unprivileged_userns_clone=1"},
		{setting: "user/max_user_namespaces", value: "0", container: true, says: "sysctl -w user.max_user_namespaces"},
		{container: true, says: "--privileged"},
		{systemdRun: true, failure: "Failed to connect to bus", says: "loginctl enable-linger"},
		{systemdRun: true, failure: "eksdrill: making a bridge", says: "Linux 5.12"},
	} {
		read := func(name string) string { return map[string]string{test.setting: test.value}[name] }
		if got := remedy(test.failure, test.systemdRun, read, test.container); !strings.Contains(got, test.says) {
			t.Errorf("%+v: %s", test, got)
		}
	}
}
