package causes

import (
	"regexp"
	"testing"

	"github.com/eksdrill/eksdrill/reports"
)

func TestEveryRowIsComplete(t *testing.T) {
	ids := map[string]bool{}
	for _, row := range table() {
		if _, err := regexp.Compile(row.Match); err != nil || row.Cause == "" || row.Fix == "" || ids[row.ID] || row.Lab && row.Certain {
			t.Errorf("row %q is incomplete, repeated or at odds with itself: %v", row.ID, err)
		}
		ids[row.ID] = true
	}
}

func TestAnUnknownFailureIsNeverCalledCertain(t *testing.T) {
	for _, stage := range reports.Stages() {
		if found := Diagnose(stage, nil); found.ID == "" || found.Certain {
			t.Errorf("stage %s falls back on row %q", stage, found.ID)
		}
	}
}

func TestTheMoreSpecificRowWinsWithItsLastLine(t *testing.T) {
	found := Diagnose(reports.StageAuthenticate, []string{"1 failed querying private DNS", "2 failed querying private DNS", "3 Unauthorized"})
	if found.ID != "cluster-role-denied" || found.Evidence[0] != '2' {
		t.Errorf("got %+v", found)
	}
}
