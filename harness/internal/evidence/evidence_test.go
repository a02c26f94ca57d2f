package evidence

import (
	"slices"
	"strings"
	"testing"
	"time"
)

const exported = `{"__CURSOR":"a","__REALTIME_TIMESTAMP":"1700000000000250","_PID":"1","SYSLOG_IDENTIFIER":"systemd","UNIT":"kubelet.service","MESSAGE_ID":"39f53479d3a045ac8e11786248231fbf","MESSAGE":"Started Kubernetes Kubelet."}
{"__CURSOR":"b","__REALTIME_TIMESTAMP":"1700000001000000","_PID":"52","SYSLOG_IDENTIFIER":"kubelet","_SYSTEMD_UNIT":"kubelet.service","MESSAGE":"\"command failed\" err=<"}
{"__CURSOR":"c","__REALTIME_TIMESTAMP":"1700000001000000","_PID":"9","SYSLOG_IDENTIFIER":"kubelet","_SYSTEMD_UNIT":"cloud-final.service","MESSAGE":[104,105,255]}
{"__CURSOR":"d","__REALTIME_TIMESTAMP":"1700000001000000","_PID":"52","SYSLOG_IDENTIFIER":"kubelet","_SYSTEMD_UNIT":"kubelet.service","MESSAGE":"\tbad label"}
{"__CURSOR":"e","__REALTIME_TIMESTAMP":"1700000002000000","_PID":"9","SYSLOG_IDENTIFIER":"cloud-init","MESSAGE":"curl: a lab has no network"}
{"__CURSOR":"f","__REALTIME_TIMESTAMP":"17000`

const traced = "run\t/a\t2\nlacks\tyum\nfail\t/a\t2\t127\nunchecked\tsysctl -p\nrun\t/a\t5\nlacks\tdnf\nrun\t/a\t5\nunchecked\tsysctl -p\n" +
	"said\tcurl: a lab has no network\n"

func TestAJournalIsReadByItsFields(t *testing.T) {
	journal, cursor := Journal(nil).Append(exported)
	var trace Trace
	trace.Append(traced)
	trace.Credit(journal)
	var got []string
	for _, entry := range journal {
		got = append(got, entry.String())
	}
	want := []string{
		"Started Kubernetes Kubelet. [upstream]", `"command failed" err=< bad label [upstream]`,
		"hi? [script]", "curl: a lab has no network [stand-in]",
	}
	if !slices.Equal(got, want) || cursor != "e" {
		t.Errorf("got %q, up to %s", got, cursor)
	}
	if starts := journal.Changes("kubelet", Started); len(starts) != 1 || !starts[0].At.Equal(time.Unix(1700000000, 250000)) {
		t.Errorf("the starts are %v", starts)
	}
}

func TestATraceTellsWhereAScriptIs(t *testing.T) {
	var got Trace
	for line := range strings.Lines(traced) {
		got.Append(line)
	}
	second, fifth := Place{File: "/a", Line: 2}, Place{File: "/a", Line: 5}
	if got.Current != fifth || got.Visits != 2 || got.Failed != second || got.Lacks != "yum" || got.LackedAt != second || len(got.Unchecked) != 1 {
		t.Errorf("got %+v", got)
	}
}

func TestAQueuedUnitIsStillBooting(t *testing.T) {
	units := ParseUnits("Id=cloud-final.service\nActiveState=inactive\nJob=17\n\nId=kubelet.service\nActiveState=activating\nSubState=auto-restart\nJob=\n")
	if e := (Node{Machine: &Machine{Units: units}}); !e.Booting() || e.Unit("kubelet") != (Unit{State: "activating", SubState: "auto-restart"}) {
		t.Errorf("got %+v", units)
	}
}

func FuzzParsers(f *testing.F) {
	f.Add(exported)
	f.Add(traced)
	f.Fuzz(func(t *testing.T, text string) {
		journal, cursor := Journal(nil).Append(text)
		var trace Trace
		trace.Append(text)
		if _, unnamed := ParseUnits(text)[""]; unnamed || len(journal) > 0 && cursor == "" || trace.Current != (Place{}) && trace.Visits == 0 {
			t.Errorf("%q gives a unit with no name, entries with no cursor, or a line that never ran", text)
		}
	})
}
