package runner

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/eksdrill/eksdrill/reports"
)

func TestForceReplacesOnlyItsOwnResultsAndOnlyWithNewOnes(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, fstest.MapFS{
		"run.json": {Data: []byte(`{"version": 1, "trials": [
			{"scenario": "a", "remedy": "b", "outcome": "error", "logs": "moved/logs/001.a.b"},
			{"scenario": "a", "remedy": "b", "outcome": "error", "logs": ".."},
			{"scenario": "a", "remedy": "b", "outcome": "skipped"}]}`)},
		"baseline.json": {}, "report.html": {}, "logs/001.a.b/etcd.log": {}, "logs/mine.log": {},
	}); err != nil {
		t.Fatal(err)
	}
	holds := func(want string) {
		t.Helper()
		top, _ := fs.Glob(os.DirFS(dir), "*")
		logs, _ := fs.Glob(os.DirFS(filepath.Join(dir, "logs")), "*")
		if got := strings.Join(slices.Concat(top, logs), " "); got != want {
			t.Errorf("it holds %s", got)
		}
	}
	if _, err := ClaimFolder(dir, false, "run.json"); err == nil {
		t.Error("results would be replaced unasked")
	}
	folder, err := ClaimFolder(dir, true, "run.json", "report.html")
	if err != nil {
		t.Fatal(err)
	}
	holds("baseline.json logs report.html run.json 001.a.b mine.log")
	if _, err := ClaimFolder(dir, true); err == nil {
		t.Error("two runs share the folder")
	}
	trial := reports.Trial{Logs: folder.StagedLogs("001.c.d")}
	if err := errors.Join(os.MkdirAll(trial.Logs, 0o755), folder.Accept(&trial), folder.Release()); err != nil {
		t.Fatal(err)
	}
	holds("baseline.json logs run.json 001.c.d mine.log")
}
