package program

import (
	"encoding/json"
	"testing"
)

// A ReplayResult is what `replay --json` prints.
type ReplayResult struct {
	Verdict, Stage, Evidence, Cause, Fix, Image string
	Notes, NotChecked                           []string
	Roles                                       []struct{ NodeRole, Verdict string }
}

// ReplayInput is the path of one of the files that tests replay.
func ReplayInput(name string) string { return Root("e2e/testdata/replay", name) }

// Replay returns a result and its text, having checked that the result explains
// itself and agrees with the exit code.
func (o Options) Replay(t *testing.T, args ...string) (ReplayResult, string) {
	t.Helper()
	process := o.Start(t, append([]string{"replay", "--json"}, args...)...)
	code := process.Wait()
	var result ReplayResult
	if err := json.Unmarshal([]byte(process.Out()), &result); err != nil {
		t.Fatalf("%v\n%s", err, process.Text())
	}
	if want := map[string]int{"broken": 1, "inconclusive": 3}[result.Verdict]; code != want {
		t.Errorf("exit code %d for %s, want %d", code, result.Verdict, want)
	}
	if result.Verdict != "healthy" && (result.Evidence == "" || result.Cause == "" || result.Fix == "") || len(result.NotChecked) == 0 {
		t.Errorf("the result does not explain itself:\n%s", process.Out())
	}
	return result, process.Out()
}
