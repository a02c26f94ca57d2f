//go:build slow

package slow

import (
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/eksdrill/eksdrill/e2e/program"
)

func checkInstalled(t *testing.T, path, version string) {
	t.Helper()
	installed := program.Options{Name: path}
	installed.Run(t, 0, []string{"version"}, version)
	installed.Run(t, 0, []string{"completion", "bash"}, "complete -o default")
	installed.Run(t, 0, []string{"__complete", "run", "miss"}, "missing-ca/rerun-bootstrap")
	installed.Run(t, 0, []string{"run", "healthy-join"}, "recovered")
}

func TestInstalling(t *testing.T) {
	t.Parallel()
	// A repository of the files as they are now, committed or not.
	repository := t.TempDir()
	shell := program.Options{Name: "sh", Dir: repository}
	commit := strings.TrimSpace(shell.Run(t, 0, []string{"-ec", `(cd "$0" && git ls-files -z --cached --others --exclude-standard | tar -c --null --ignore-failed-read -T -) | tar -x
		git init -q; git add .; git -c user.name=test -c user.email=test@example.com commit -qm test; git rev-parse --short=7 HEAD`, program.Root()}).Out())

	shell.Run(t, 0, []string{"-ec", "make dist PLATFORMS=linux/" + runtime.GOARCH + "; tar -xzf dist/*.tar.gz --strip-components 1 -C dist"})
	checkInstalled(t, filepath.Join(repository, "dist/eksdrill"), commit)

	program.Options{Name: "go", Env: []string{
		"GOBIN=" + repository, "GOPRIVATE=github.com/eksdrill", "GIT_ALLOW_PROTOCOL=file",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + repository + ".insteadOf", "GIT_CONFIG_VALUE_0=https://github.com/eksdrill/eksdrill",
	}}.Run(t, 0, []string{"install", "github.com/eksdrill/eksdrill/cmd/eksdrill@" + commit})
	checkInstalled(t, filepath.Join(repository, "eksdrill"), commit)
}
