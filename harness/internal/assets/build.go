package assets

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

// compilerFlags are the Makefile's too, so that both share compiled packages.
const compilerFlags = "-gcflags=all=-dwarf=false"

// What a package and a link cost, in seconds of one core, for the first estimate.
const (
	secondsPerPackage = 0.17
	secondsPerLink    = 5
)

type builder struct {
	cache    string
	lock     *os.File
	progress io.Writer
	// downloading is set once the user has been told.
	downloading bool
}

// A batch is the programs that one go build can make.
type batch struct {
	dir      string
	programs []program
}

func (b *builder) build(ctx context.Context, programs []program) error {
	work := filepath.Join(b.cache, "build")
	if err := os.RemoveAll(work); err != nil {
		return err
	}
	defer os.RemoveAll(work)
	fmt.Fprintf(b.progress, "Building %d of the lab's programs into %s. This happens once.\n", len(programs), b.cache)

	batches := map[string]*batch{}
	for _, p := range programs {
		key := fmt.Sprint(p.release, "-", p.needsCgo())
		if batches[key] == nil {
			batches[key] = &batch{dir: filepath.Join(work, key)}
		}
		batches[key].programs = append(batches[key].programs, p)
	}
	meter := meter{out: b.progress, links: len(programs)}
	for _, batch := range batches {
		if err := batch.writeModule(); err != nil {
			return err
		}
		// This also downloads the modules.
		err := b.goTool(ctx, batch, func(line string) { meter.total += strings.Count(line, "stale") }, "list", "-deps", "-f", "{{if .Stale}}stale{{end}}")
		if err != nil {
			return err
		}
	}
	meter.start()
	for _, batch := range batches {
		if err := b.compile(ctx, batch, &meter); err != nil {
			return err
		}
	}
	fmt.Fprintf(b.progress, "Built in %s.\n", time.Since(meter.began).Round(time.Second))
	return nil
}

func (b *batch) writeModule() error {
	for dir, source := range ownSource() {
		if err := os.CopyFS(filepath.Join(b.dir, dir), source); err != nil {
			return err
		}
	}
	return errors.Join(
		os.WriteFile(filepath.Join(b.dir, "go.mod"), b.programs[0].pin(".mod"), 0o644),
		os.WriteFile(filepath.Join(b.dir, "go.sum"), b.programs[0].pin(".sum"), 0o644),
	)
}

func (b *builder) compile(ctx context.Context, batch *batch, meter *meter) error {
	const stamp = "-X k8s.io/component-base/version."
	release := batch.programs[0].release
	major, minor, _ := strings.Cut(release, ".")
	ldflags := fmt.Sprintf("-s %[1]sgitVersion=%s %[1]sgitMajor=%[3]s %[1]sgitMinor=%[4]s", stamp, Version(Kubelets()[release]), major, minor)
	if err := b.goTool(ctx, batch, meter.compiled, "build", "-v", "-ldflags", ldflags, "-o", "out/"); err != nil {
		return err
	}
	for _, p := range batch.programs {
		built, path := filepath.Join(batch.dir, "out", p.output()), filepath.Join(b.cache, "bin", p.key())
		// Everyone may run it, whatever the umask: a lab is another user.
		if err := errors.Join(os.Chmod(built, 0o755), os.Rename(built, path)); err != nil { //nolint:gosec // a program
			return err
		}
		if err := seal(path); err != nil {
			return err
		}
	}
	return nil
}

// goTool runs a go command on a batch's packages, and shows each line of its output to see.
func (b *builder) goTool(ctx context.Context, batch *batch, see func(line string), args ...string) error {
	command := exec.CommandContext(ctx, "go", args...)
	for _, p := range batch.programs {
		command.Args = append(command.Args, p.pkg)
	}
	command.Dir = batch.dir
	command.Env = append(os.Environ(), "GOFLAGS=-buildvcs=false "+compilerFlags, "GOWORK=off", "GOOS=linux", "GOARCH="+runtime.GOARCH, "GOGC=400", "CGO_ENABLED=0")
	if batch.programs[0].needsCgo() {
		command.Env = append(command.Env, "CGO_ENABLED=1", "CC="+cCompiler())
	}
	// If this process is killed, the build that outlives it keeps the lock.
	command.ExtraFiles = []*os.File{b.lock}
	command.Cancel = func() error { return command.Process.Signal(os.Interrupt) }
	output, err := command.StdoutPipe()
	if command.Stderr = command.Stdout; err == nil {
		err = command.Start()
	}
	if err != nil {
		return err
	}
	var last []string
	for lines := bufio.NewScanner(output); lines.Scan(); {
		line := lines.Text()
		if !strings.HasPrefix(line, "go: downloading") {
			see(line)
			last = append(last[max(0, len(last)-10):], line)
		} else if !b.downloading {
			b.downloading = true
			fmt.Fprintln(b.progress, "  downloading Go modules")
		}
	}
	if err := command.Wait(); err != nil {
		return errors.Join(ctx.Err(), fmt.Errorf("go %s: %w\n%s", args[0], err, strings.Join(last, "\n")))
	}
	return nil
}

// A meter estimates from typical costs at first, then from the pace so far.
type meter struct {
	out                io.Writer
	total, done, links int
	began, shown       time.Time
}

func (m *meter) start() {
	m.began, m.shown = time.Now(), time.Now()
	fmt.Fprintf(m.out, "  %d packages to compile: about %s on %d cores\n", m.total, m.left(1), runtime.NumCPU())
}

func (m *meter) compiled(string) {
	if m.done++; time.Since(m.shown) > 20*time.Second && m.done <= m.total {
		m.shown = time.Now()
		pace := time.Since(m.began).Seconds() * float64(runtime.NumCPU()) / (float64(m.done) * secondsPerPackage)
		trust := float64(m.done) / float64(m.total)
		fmt.Fprintf(m.out, "  %d of %d packages, about %s left\n", m.done, m.total, m.left(1+trust*(pace-1)))
	}
}

func (m *meter) left(pace float64) time.Duration {
	seconds := pace * (float64(m.total-m.done)*secondsPerPackage + float64(m.links)*secondsPerLink) / float64(runtime.NumCPU())
	return max(time.Duration(seconds*float64(time.Second)).Round(10*time.Second), 5*time.Second)
}
