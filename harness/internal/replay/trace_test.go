package replay

import (
	"reflect"
	"testing"
)

const sample = "run\t/a\t2\nlacks\tyum\nfail\t/a\t2\t127\nunchecked\tsysctl -p\nrun\t/a\t5\nlacks\tdnf\nrun\t/a\t5\nunchecked\tsysctl -p\n"

func TestParseTrace(t *testing.T) {
	want := trace{current: place{"/a", 5}, visits: 2, failed: place{"/a", 2}, lacks: "yum", lackedAt: place{"/a", 2}, unchecked: []string{"sysctl -p"}}
	if got := parseTrace(sample); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v", got)
	}
}

func FuzzParseTrace(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, text string) {
		if got := parseTrace(text); got.current != (place{}) && got.visits == 0 {
			t.Errorf("%q is at a line that it never ran", text)
		}
	})
}
