// Package program runs the built eksdrill for the end-to-end tests, as a user would.
package program

import (
	"bytes"
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/eksdrill/eksdrill/reports"
)

// Root is the top of the checkout.
func Root(path ...string) string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(append([]string{filepath.Dir(file), "..", ".."}, path...)...)
}

// Main builds eksdrill and the lab's programs, puts it first on PATH, and runs the tests.
func Main(m *testing.M) {
	if flag.Parse(); testing.Short() {
		fmt.Println("the end-to-end tests need a lab, which -short leaves out")
		return
	}
	dir, err := os.MkdirTemp("", "e2e-")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "eksdrill")
	for _, args := range [][]string{{"go", "build", "-C", Root(), "-ldflags=-s", "-o", binary, "./cmd/eksdrill"}, {binary, "doctor", "--build"}} {
		if output, err := exec.CommandContext(context.Background(), args[0], args[1:]...).CombinedOutput(); err != nil {
			panic(fmt.Sprintf("%v: %v\n%s", args, err, output))
		}
	}
	if err := os.Setenv("PATH", dir+":"+os.Getenv("PATH")); err != nil {
		panic(err)
	}
	m.Run()
}

// A Process is a command that has been started.
type Process struct {
	*exec.Cmd
	t              *testing.T
	stdout, stderr syncBuffer
	ended          chan struct{}
	mark           string
}

// Options change how a command is run.
type Options struct {
	// Name is the program; the default is eksdrill.
	Name  string
	Dir   string
	Env   []string
	Stdin string
	// Prepare may change the command before it starts.
	Prepare func(*exec.Cmd)
}

// Start starts a command in an empty folder, with none of the user's settings for AWS or eksdrill.
func (o Options) Start(t *testing.T, args ...string) *Process {
	t.Helper()
	if o.Name == "" {
		o.Name = "eksdrill"
	}
	if o.Dir == "" {
		o.Dir = t.TempDir()
	}
	p := &Process{Cmd: exec.CommandContext(t.Context(), o.Name, args...), t: t, ended: make(chan struct{}), mark: "E2E_MARK=" + rand.Text()}
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "AWS_") || strings.HasPrefix(entry, "EKSDRILL_") && !strings.HasPrefix(entry, "EKSDRILL_KIND_IMAGE=")
	})
	p.Env = slices.Concat(inherited, []string{p.mark, "AWS_EC2_METADATA_DISABLED=true", "AWS_CONFIG_FILE=/dev/null", "AWS_SHARED_CREDENTIALS_FILE=/dev/null"}, o.Env)
	p.Dir, p.Stdin, p.Stdout, p.Stderr = o.Dir, strings.NewReader(o.Stdin), &p.stdout, &p.stderr
	p.Cancel, p.WaitDelay = func() error { return p.Process.Signal(os.Interrupt) }, 2*time.Minute
	if o.Prepare != nil {
		o.Prepare(p.Cmd)
	}
	if err := p.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		_ = p.Cmd.Wait() // the exit code is read from ProcessState
		close(p.ended)
	}()
	t.Cleanup(func() { <-p.ended })
	return p
}

// Run runs a command, and fails the test unless it exits with code and prints each of the texts.
func (o Options) Run(t *testing.T, code int, args []string, texts ...string) *Process {
	t.Helper()
	return o.Start(t, args...).Expect(code, texts...)
}

// Run is Options.Run with no options, and the arguments in one string.
func Run(t *testing.T, code int, args string, texts ...string) *Process {
	t.Helper()
	return Options{}.Run(t, code, strings.Fields(args), texts...)
}

// Wait returns the exit code.
func (p *Process) Wait() int {
	<-p.ended
	return p.ProcessState.ExitCode()
}

// Expect waits for the end, and checks the exit code and the output.
func (p *Process) Expect(code int, texts ...string) *Process {
	p.t.Helper()
	if got := p.Wait(); got != code {
		p.t.Fatalf("%v exited with %d, not %d:\n%s", p.Args, got, code, p.Text())
	}
	for _, text := range texts {
		if !strings.Contains(p.Text(), text) {
			p.t.Errorf("%v did not print %q:\n%s", p.Args, text, p.Text())
		}
	}
	return p
}

// Out is the standard output so far.
func (p *Process) Out() string { return p.stdout.String() }

// Text is all the output so far.
func (p *Process) Text() string { return p.stderr.String() + p.stdout.String() }

// Until waits for something to become true while the process runs.
func (p *Process) Until(what string, holds func() bool) {
	p.t.Helper()
	Eventually(p.t, what, func() bool {
		select {
		case <-p.ended:
			if !holds() {
				p.t.Fatalf("%v ended before %s:\n%s", p.Args, what, p.Text())
			}
			return true
		default:
			return holds()
		}
	})
}

// Await waits until the process has printed text.
func (p *Process) Await(text string) {
	p.t.Helper()
	p.Until("printing "+text, func() bool { return strings.Contains(p.Text(), text) })
}

// Interrupt is Ctrl-C.
func (p *Process) Interrupt() *Process {
	_ = p.Process.Signal(syscall.SIGINT) // Expect tells if it had ended before
	return p
}

// Eventually polls until something holds, and fails the test after ten minutes.
func Eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.After(10 * time.Minute); !holds(); {
		select {
		case <-deadline:
			t.Fatalf("gave up waiting for %s", what)
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// Record loads a record, by its path from the process's folder.
func (p *Process) Record(path string) reports.Run {
	p.t.Helper()
	run, err := reports.Load(filepath.Join(p.Dir, path))
	if err != nil {
		p.t.Fatalf("%v\n%s", err, p.Text())
	}
	return run
}

// Read returns a file, by its path from the process's folder.
func (p *Process) Read(path string) string {
	p.t.Helper()
	return ReadFile(p.t, filepath.Join(p.Dir, path))
}

// ReadFile returns a file's text.
func ReadFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// WriteFiles writes executable files into a new folder, and returns that.
func WriteFiles(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, []byte(content), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

type syncBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (b *syncBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.Write(p)
}

func (b *syncBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buffer.String()
}
