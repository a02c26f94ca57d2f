package runner

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"
)

func TestForceRemovesOnlyEarlierResults(t *testing.T) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, fstest.MapFS{
		"run.json": {Data: []byte(`{"version": 1, "trials": [
			{"scenario": "a", "remedy": "b", "outcome": "error", "logs": "moved/logs/001.a.b"},
			{"scenario": "a", "remedy": "b", "outcome": "error", "logs": ".."},
			{"scenario": "a", "remedy": "b", "outcome": "skipped"}]}`)},
		"report.html": {}, "logs/001.a.b/etcd.log": {}, "logs/mine.log": {}, "notes.txt": {},
	}); err != nil {
		t.Fatal(err)
	}
	if ClaimFolder(dir, false) == nil {
		t.Error("results were replaced unasked")
	}
	if err := ClaimFolder(dir, true); err != nil {
		t.Fatal(err)
	}
	top, _ := fs.Glob(os.DirFS(dir), "*")
	logs, _ := fs.Glob(os.DirFS(filepath.Join(dir, "logs")), "*")
	if left := slices.Concat(top, logs); !slices.Equal(left, []string{"logs", "notes.txt", "mine.log"}) {
		t.Errorf("left %v", left)
	}
}
