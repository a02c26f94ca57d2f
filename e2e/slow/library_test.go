//go:build slow

package slow

import (
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/eksdrill/eksdrill/e2e/program"
)

func TestAScenarioInAnotherModule(t *testing.T) {
	t.Parallel()
	files := map[string]string{
		"go.sum": program.ReadFile(t, program.Root("go.sum")),
		"go.mod": strings.Replace(program.ReadFile(t, program.Root("go.mod")), "module github.com/eksdrill/eksdrill",
			"module example.com/drills\nrequire github.com/eksdrill/eksdrill v0.0.0\nreplace github.com/eksdrill/eksdrill => "+strconv.Quote(program.Root()), 1),
	}
	page := program.ReadFile(t, program.Root("docs/writing-a-scenario.md"))
	for _, block := range regexp.MustCompile("(?s)`(\\w+\\.go)`:\n\n```go\n(.*?)```").FindAllStringSubmatch(page, -1) {
		files[block[1]] = block[2]
	}
	dir := program.WriteFiles(t, files)
	goTool := program.Options{Name: "go", Dir: dir}
	goTool.Run(t, 0, []string{"test", "-count=1", "-timeout=0", "-ldflags=-s", "-args", "-eksdrill.out=tested"})
	goTool.Run(t, 0, []string{"build", "-ldflags=-s", "-o", "drills"})

	own := program.Options{Name: filepath.Join(dir, "drills"), Dir: dir}
	own.Run(t, 0, []string{"list"}, "stopped-kubelet/start-kubelet")
	own.Run(t, 0, []string{"report", "tested/run.json"}, "recovered", "connection refused")
	compared := own.Run(t, 3, strings.Fields("compare --baseline al2 --candidate al2023 --trials 1 --out compared"), "stopped-kubelet/start-kubelet", "--trials 4")
	if !strings.Contains(compared.Read("compared/report.html"), "kubelet is stopped") {
		t.Error("the report does not show the scenario's fault")
	}
	own.Run(t, 0, []string{"run", "--dry-run"}, "Trials to run: 1")
}
