package drive

import (
	"testing"
	"time"
)

const report = `MainPID=0
NRestarts=0
Id=cloud-final.service
ActiveState=inactive
Job=17

MainPID=52
NRestarts=3
Id=kubelet.service
ActiveState=activating
Job=
@ca 3
1700000000.000250 systemd[1]: Started kubelet.service - Kubernetes Kubelet.
1700000001.000000 cloud-init[9]: + set -x
1700000002.000000 cloud-init[9]: cp: no such file
`

func TestParseHost(t *testing.T) {
	host := parseHost(report)
	if host.Units["kubelet"] != (Unit{State: "activating", Restarts: 3, PID: 52}) || host.CABytes != 3 || !host.Booting() || host.Crashes() != 3 {
		t.Errorf("got %+v", host)
	}
	if starts := host.Starts("kubelet"); len(starts) != 1 || !starts[0].At.Equal(time.Unix(1700000000, 250000)) {
		t.Errorf("the starts are %v", starts)
	}
	if output := host.BootOutput(); len(output) != 1 || output[0] != "cp: no such file" {
		t.Errorf("the boot's output is %q", output)
	}
}

func FuzzParseHost(f *testing.F) {
	f.Add(report)
	f.Fuzz(func(t *testing.T, text string) {
		for _, line := range parseHost(text).Lines {
			if _, _ = unitChange(line); line.Source == "" {
				t.Errorf("%q has a line with no source", text)
			}
		}
	})
}
