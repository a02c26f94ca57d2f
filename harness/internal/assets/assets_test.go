package assets

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

func TestTheHarnessSharesCompiledPackagesWithThePrograms(t *testing.T) {
	versions := func(mod []byte) map[string]string {
		found := map[string]string{}
		for _, match := range requirement.FindAllStringSubmatch(string(mod), -1) {
			found[match[1]] = match[2]
		}
		return found
	}
	own, _ := os.ReadFile("../../../go.mod")
	pinned, shared := versions(program{release: Kubernetes}.pin(".mod")), 0
	for module, version := range versions(own) {
		if theirs, both := pinned[module]; both && theirs != "v0.0.0" {
			if shared++; theirs != version {
				t.Errorf("%s is %s in go.mod and %s in the pins, so it and all above it are compiled twice", module, version, theirs)
			}
		}
	}
	if makefile, _ := os.ReadFile("../../../Makefile"); shared < 50 || !strings.Contains(string(makefile), compilerFlags) {
		t.Errorf("only %d modules are shared, or the Makefile lacks %s", shared, compilerFlags)
	}
}

// emptyCache moves eksdrill's cache, and keeps Go's.
func emptyCache(t *testing.T) {
	t.Helper()
	goCache, err := exec.CommandContext(t.Context(), "go", "env", "GOCACHE").Output()
	if err != nil {
		t.Fatal(err)
	}
	t.Setenv("GOCACHE", strings.TrimSpace(string(goCache)))
	t.Setenv("XDG_CACHE_HOME", filepath.Join(t.TempDir(), "a cache"))
}

// builds counts how often a build starts, and calls then.
type builds struct {
	atomic.Int32
	then func()
}

func (b *builds) Write(p []byte) (int, error) {
	if strings.Contains(string(p), "packages to compile") {
		if b.Add(1); b.then != nil {
			b.then()
		}
	}
	return len(p), nil
}

var smallest = []string{"eksdrill-pod"}

func ensure(t *testing.T, progress io.Writer) string {
	t.Helper()
	paths, err := Store{Progress: progress}.Ensure(t.Context(), smallest)
	if err != nil {
		t.Error(err)
	} else if output, err := exec.CommandContext(t.Context(), "bash", "-c", `exec -a echo "$0" works`, paths[smallest[0]]).Output(); string(output) != "works\n" {
		t.Errorf("the program printed %q, %v", output, err)
	}
	return paths[smallest[0]]
}

func TestAProgramIsBuiltOnceWhateverHappens(t *testing.T) {
	emptyCache(t)
	ctx, interrupt := context.WithCancel(t.Context())
	if _, err := (Store{Progress: &builds{then: interrupt}}).Ensure(ctx, smallest); err == nil {
		t.Fatal("an interrupted build succeeded")
	}

	var count builds
	var racers sync.WaitGroup
	for range 4 {
		racers.Go(func() { ensure(t, &count) })
	}
	racers.Wait()
	path := ensure(t, &count)
	content, _ := os.ReadFile(path)
	_ = os.WriteFile(path, content, 0o755) // as a restored CI cache does, with a new time
	if ensure(t, &count); count.Load() != 1 {
		t.Fatalf("built %d times", count.Load())
	}

	content[len(content)/2]++
	for _, damaged := range [][]byte{content, content[:100]} {
		_ = os.WriteFile(path, damaged, 0o755)
		ensure(t, &count)
	}
	if count.Load() != 3 {
		t.Errorf("built %d times, with the program damaged twice", count.Load())
	}
}

func TestOwnProgramsNeedNoToolchain(t *testing.T) {
	emptyCache(t)
	own := t.TempDir()
	_ = os.WriteFile(filepath.Join(own, "runc"), nil, 0o755)
	goOnly := t.TempDir()
	_ = os.WriteFile(filepath.Join(goOnly, "go"), nil, 0o755)
	t.Setenv("PATH", goOnly)
	t.Setenv("CC", "")
	if paths, err := (Store{Own: own}).Ensure(t.Context(), []string{"runc"}); err != nil || paths["runc"] != filepath.Join(own, "runc") {
		t.Errorf("got %v, %v", paths, err)
	}
	if _, err := (Store{}).Ensure(t.Context(), []string{"runc"}); !strings.Contains(fmt.Sprint(err), "apt-get install gcc") {
		t.Errorf("without a C compiler: %v", err)
	}
}
