//go:build slow

package slow

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/eksdrill/eksdrill/e2e/program"
	"github.com/eksdrill/eksdrill/reports"
)

const drill = "run duplicate-aws-auth/approve-csr --out out"

// host is what no run may leave changed.
func host(t *testing.T, temp string) string {
	t.Helper()
	cgroups := program.Options{Name: "find"}.Run(t, 0, []string{"/sys/fs/cgroup", "-ignore_readdir_race", "-name", "eksdrill*"}).Out()
	files, _ := os.ReadDir(temp)
	return fmt.Sprint(program.Sysctls(), program.ReadFile(t, "/proc/self/mountinfo"), cgroups, files)
}

// notAFinding accepts a right result, a clear error, and a run that was itself killed.
func notAFinding(t *testing.T, run *program.Process, what string) {
	t.Helper()
	if code := run.Wait(); code == 1 || code == 3 || code == 2 && !strings.Contains(run.Text(), ": error") && !strings.Contains(run.Text(), "eksdrill: ") {
		t.Errorf("after %s, exit code %d:\n%s", what, code, run.Text())
	}
}

// This is not parallel, since it looks at the whole host.
func TestKillAtRandomMoments(t *testing.T) {
	temp := t.TempDir()
	options := program.Options{Env: []string{"TMPDIR=" + temp}}
	options.Run(t, 0, []string{"doctor"}) // clears what earlier runs have left
	before := host(t, temp)
	random := rand.New(rand.NewPCG(11, 12))
	for round := range 12 {
		run := options.Start(t, strings.Fields(drill)...)
		var family []program.Member
		phase := []string{"start-up", "a trial", "teardown"}[round%3]
		if run.Find("etcd"); phase != "start-up" {
			run.Find("kubelet")
		}
		family = run.Family()
		if phase == "teardown" {
			run.Until("the logs", func() bool {
				logs, _ := filepath.Glob(filepath.Join(run.Dir, "out/*logs/*"))
				return len(logs) > 0
			})
		} else {
			time.Sleep(time.Duration(random.Int64N(int64(2 * time.Second)))) // the random moment, not a wait for anything
		}
		// The first four are the CLI, the trial's process, the keeper and the supervisor.
		victim := family[round/3]
		family = append(family, run.Family()...)
		victim.Kill()
		notAFinding(t, run, fmt.Sprintf("killing process %d of 4 during %s", round/3+1, phase))
		run.AwaitGone(family)
	}
	options.Run(t, 0, strings.Fields(drill))
	if after := host(t, temp); after != before {
		t.Errorf("the host was\n%s\nand is\n%s", before, after)
	}
}

func TestADyingControlPlaneIsAnError(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"etcd", "kube-apiserver", "kube-controller", "aws-iam-authent", "aws-cloud-contr", "systemd"} {
		run := program.Options{}.Start(t, "run", "duplicate-aws-auth/none", "--out", "out")
		run.Find("kubelet")
		run.Find(name).Kill()
		says := map[bool]string{true: "the machine of i-", false: "ended unexpectedly"}[name == "systemd"]
		if trial := run.Expect(2, says).Record("out/run.json").Trials[0]; trial.Outcome != reports.Error {
			t.Errorf("with %s killed, the outcome is %s", name, trial.Outcome)
		}
	}
}

func TestAPausedHarnessBlamesNoNode(t *testing.T) {
	t.Parallel()
	run := program.Options{}.Start(t, "run", "healthy-join", "--realtime")
	run.Find("kubelet")
	family := run.Family()
	for _, member := range family {
		member.Signal(syscall.SIGSTOP)
	}
	time.Sleep(10 * time.Second) // the pause, not a wait for anything
	for _, member := range family {
		member.Signal(syscall.SIGCONT)
	}
	run.Expect(2, "paused")
}

func TestAFullDiskIsAnError(t *testing.T) {
	t.Parallel()
	for _, size := range []string{"4k", "64k"} {
		script := "mkdir out; mount -t tmpfs -o size=" + size + " none out; exec eksdrill " + drill
		program.Options{Name: "unshare"}.Run(t, 2, []string{"--user", "--map-root-user", "--mount", "sh", "-ec", script}, "no space left on device")
	}
}

func TestFourRunsAtOnceFromADamagedCacheInAHostileEnvironment(t *testing.T) {
	t.Parallel()
	var dialled atomic.Int32
	trap := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { dialled.Add(1) }))
	defer trap.Close()

	cache, _ := os.UserCacheDir()
	dir := filepath.Join(t.TempDir(), "a path with spaces & a ' in it")
	goCache := strings.TrimSpace(program.Options{Name: "go"}.Run(t, 0, []string{"env", "GOCACHE"}).Out())
	program.Options{Name: "sh"}.Run(t, 0, []string{"-ec", `mkdir "$1"; cp -a "$0/eksdrill" "$1"; cp "$(command -v eksdrill)" "$1/drill"
		cd "$1/eksdrill/bin"; for path in etcd-????????????; do truncate -s 1000 "$path"; done; rm runc-*.seal; mkdir -p ../build/half-done`, cache, dir})
	options := program.Options{Name: filepath.Join(dir, "drill"), Dir: dir, Env: []string{
		"XDG_CACHE_HOME=" + dir, "GOCACHE=" + goCache, "GOPROXY=off", "TMPDIR=" + dir, "KUBECONFIG=/no/such/file",
		"HTTP_PROXY=" + trap.URL, "HTTPS_PROXY=" + trap.URL, "ALL_PROXY=" + trap.URL, "AWS_ENDPOINT_URL=" + trap.URL, "AWS_EC2_METADATA_SERVICE_ENDPOINT=" + trap.URL,
		"AWS_ACCESS_KEY_ID=AKIAIOSFODNN7EXAMPLE", "AWS_SECRET_ACCESS_KEY=wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", "AWS_PROFILE=production", "AWS_REGION=eu-west-1",
	}}
	var runs []*program.Process
	for range 4 {
		runs = append(runs, options.Start(t, "run", "duplicate-aws-auth/fix-and-restart"))
	}
	builders := slices.DeleteFunc(runs, func(run *program.Process) bool {
		return !strings.Contains(run.Expect(0, "recovered").Text(), "Building 2 of")
	})
	if results, _ := os.ReadDir(filepath.Join(dir, "eksdrill-results")); len(builders) != 1 || len(results) != 4 || dialled.Load() > 0 {
		t.Errorf("%d runs mended the cache, %d left results, and %d requests went to the environment's addresses", len(builders), len(results), dialled.Load())
	}
}
