//go:build slow

package slow

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/eksdrill/eksdrill/e2e/program"
)

func TestNoResultIsLost(t *testing.T) {
	t.Parallel()
	user := program.Options{Dir: program.WriteFiles(t, map[string]string{"out/baseline.json": "someone else's"})}
	const again = "run healthy-join --out out --force"

	shell := program.Options{Name: "sh", Dir: user.Dir}
	first := shell.Run(t, 0, []string{"-c", "eksdrill " + again + " 2>&1 | head -1"})
	if record := first.Record("out/run.json"); len(record.Trials) != 1 || record.Incomplete {
		t.Fatalf("with its output closed, the run recorded %d trials", len(record.Trials))
	}
	record := first.Read("out/run.json")

	second := user.Start(t, strings.Fields(again)...)
	second.Find("etcd")
	user.Run(t, 2, strings.Fields(again), "another eksdrill")
	second.Interrupt().Expect(2)
	logs, _ := os.ReadDir(filepath.Join(user.Dir, "out/logs"))
	if second.Read("out/run.json") != record || len(logs) != 1 || second.Read("out/baseline.json") != "someone else's" {
		t.Error("a run that finished no trial has changed the folder")
	}
	if text := second.Text(); strings.Contains(text, "EKS") || strings.Contains(text, "cannot") {
		t.Errorf("an early Ctrl-C was blamed on something else:\n%s", text)
	}
}
