//go:build slow

package slow

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/eksdrill/eksdrill/e2e/program"
)

// Every made-up secret holds this, and no name gives it away.
const secretMark = "Hush9"

// expectNoSecret looks at the terminal and at every file that was written.
func expectNoSecret(t *testing.T, run *program.Process) {
	t.Helper()
	texts := map[string]string{"the terminal": run.Text()}
	err := fs.WalkDir(os.DirFS(run.Dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			texts[path] = run.Read(path)
		}
		return err
	})
	if err != nil || len(texts) < 10 {
		t.Fatalf("read %d files: %v", len(texts), err)
	}
	for place, text := range texts {
		if strings.Contains(text, secretMark) {
			t.Errorf("%s holds a secret", place)
		}
	}
}

func TestTheValuesOfAnImageStayOutOfResults(t *testing.T) {
	t.Parallel()
	image := imageWith(t, map[string]string{
		"rootfs/etc/containerd/config.d/mirror.toml":              "[plugins.a.registry.configs.b.auth]\nauth = \"Hush9aaaa\"\n",
		"rootfs/etc/systemd/system/containerd.service.d/env.conf": "[Service]\nEnvironment=AGENT=Hush9bbbb \"not valid Hush9cccc\"\n",
	})
	expectNoSecret(t, program.Run(t, 3, "compare healthy-join --trials 1 --out out --baseline al2023 --candidate "+image, "AGENT="))
}

func TestWhatUserDataHoldsAndPrintsStaysOutOfResults(t *testing.T) {
	t.Parallel()
	user := program.Options{Stdin: `#!/bin/bash -x
		LICENCE='two Hush9aaaa words'
		echo "Hush$((4 + 5))computed"
		/etc/eks/bootstrap.sh demo --kubelet-extra-args --vendor-code=Hush9bbbb`}
	expectNoSecret(t, user.Run(t, 3, strings.Fields("replay --user-data - --out out"), "unknown flag: --vendor-code"))

	shown := user.Run(t, 3, strings.Fields("replay --user-data - --out out --show-secrets"))
	program.Options{Name: "grep", Dir: shown.Dir}.Run(t, 0, []string{"-r", "Hush9computed", "out/logs"})
}
