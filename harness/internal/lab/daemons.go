package lab

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/eksdrill/eksdrill/fakes/node"
)

// daemons runs the programs beside the API server, and keeps every log of the lab.
type daemons struct {
	substrate Substrate
	fail      context.CancelCauseFunc

	mu   sync.Mutex
	logs map[string]*logBuffer
}

type daemon struct {
	program string
	log     *logBuffer
	from    int // where in log this process's output starts
	stop    func()
}

// start runs a program until ctx ends or it is stopped. If it ends by itself, so does the lab.
func (d *daemons) start(ctx context.Context, program string, args, env []string) daemon {
	ctx, cancel := context.WithCancel(ctx)
	log := d.log(program)
	started := daemon{program: program, log: log, from: len(log.String())}
	env = append(runtimeSettings(program), env...)
	command := d.substrate.Command(ctx, program, args, env)
	command.Stdout, command.Stderr = log, log
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := command.Run(); ctx.Err() == nil {
			d.fail(fmt.Errorf("%s ended unexpectedly (%v):\n%s", program, err, log.tail())) //nolint:errorlint // err is nil for exit status 0
		}
	}()
	started.stop = func() {
		cancel()
		<-ended
	}
	return started
}

// runtimeSettings suit a Go program to a short life on a clock that skips.
func runtimeSettings(program string) []string {
	memory := "96MiB"
	if program == "kube-apiserver" {
		memory = "320MiB"
	}
	return []string{
		"AWS_EC2_METADATA_SERVICE_ENDPOINT=http://" + node.MetadataAddr,
		// A skip wakes every daemon at once, and each would spin on every core.
		"GOMAXPROCS=1",
		// With any other GOGC, Go collects every two minutes, which is twice a second in a stall.
		"GOGC=off", "GOMEMLIMIT=" + memory,
	}
}

// await returns once the process has logged text.
func (d daemon) await(ctx context.Context, text string) error {
	return awaitStart(ctx, d.program, func(context.Context) error {
		if strings.Contains(d.log.String()[d.from:], text) {
			return nil
		}
		return fmt.Errorf("its log ends:\n%s", d.log.tail())
	})
}

func (d *daemons) log(name string) *logBuffer {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.logs[name] == nil {
		d.logs[name] = new(logBuffer)
	}
	return d.logs[name]
}

func (d *daemons) allLogs() map[string]string {
	d.mu.Lock()
	defer d.mu.Unlock()
	logs := map[string]string{}
	for name, log := range d.logs {
		logs[name] = log.String()
	}
	return logs
}

// A logBuffer keeps the first maxLog bytes written to it.
type logBuffer struct {
	mu      sync.Mutex
	content bytes.Buffer
}

const maxLog = 64 << 20

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.content.Len() < maxLog {
		b.content.Write(p)
	}
	return len(p), nil
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.content.String()
}

func (b *logBuffer) tail() string {
	lines := strings.Split(strings.TrimSpace(b.String()), "\n")
	return strings.Join(lines[max(0, len(lines)-6):], "\n")
}
