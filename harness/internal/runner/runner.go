// Package runner runs trials side by side, each in a child of this process
// because Ginkgo runs a suite once per process, and merges their records.
package runner

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"

	"golang.org/x/sync/semaphore"

	"github.com/eksdrill/eksdrill/harness/internal/suite"
	"github.com/eksdrill/eksdrill/reports"
)

// A Job is one trial to run.
type Job struct {
	suite.Order
	// Side is which record the trial belongs in, and Image its image's name there.
	Side  int
	Image string
	// Alone keeps every other job from running beside it.
	Alone bool
	// Skip is why it cannot run, if it cannot.
	Skip string
}

// A Listener is told of jobs by their index. Calls never overlap.
type Listener interface {
	Step(job int, step string)
	Done(job int, result suite.Result)
}

// Run starts the jobs in order, so many at a time. When ctx ends, the running
// ones are abandoned: they clean up, and give no result.
func Run(ctx context.Context, jobs []Job, parallel int, listener Listener) {
	slots := semaphore.NewWeighted(int64(parallel))
	var running sync.WaitGroup
	var mu sync.Mutex
	for i, job := range jobs {
		weight := job.weight(parallel)
		if slots.Acquire(ctx, weight) != nil {
			break
		}
		running.Go(func() {
			defer slots.Release(weight)
			job.run(ctx, func(message suite.Message) {
				mu.Lock()
				defer mu.Unlock()
				if message.Result == nil {
					listener.Step(i, message.Step)
				} else if ctx.Err() == nil || message.Result.Trial.Outcome != reports.Error {
					listener.Done(i, *message.Result)
				}
			})
		})
	}
	running.Wait()
}

// weight is how many of so many slots the job takes.
func (j Job) weight(slots int) int64 {
	if j.Alone {
		return int64(slots)
	}
	return 1
}

func (j Job) run(ctx context.Context, tell func(suite.Message)) {
	result := &suite.Result{Trial: j.Spec.Record(j.Settings)}
	if j.Skip != "" {
		result.Trial.Outcome, result.Trial.Detail = reports.Skipped, j.Skip
	} else if finished, err := j.runChild(ctx, tell); finished != nil {
		result = finished
	} else {
		result.Trial.Outcome, result.Trial.Detail = reports.Error, reports.Redact("the trial's process ended without a result: "+err.Error())
	}
	tell(suite.Message{Result: result})
}

// runChild returns a result, or else an error.
func (j Job) runChild(ctx context.Context, tell func(suite.Message)) (*suite.Result, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	messages, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer messages.Close()
	var output bytes.Buffer
	child := exec.CommandContext(ctx, self)
	child.Env = append(os.Environ(), suite.ChildVariable+"=1")
	child.Stdout, child.Stderr, child.ExtraFiles = &output, &output, []*os.File{theirs}
	child.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Ctrl-C reaches it as the end of its input
	orders, err := child.StdinPipe()
	if err == nil {
		child.Cancel = orders.Close
		err = child.Start()
	}
	if err := errors.Join(err, theirs.Close()); err != nil {
		return nil, err
	}
	_ = json.NewEncoder(orders).Encode(j.Order) // a child that cannot read it gives no result

	var result *suite.Result
	for decoder := json.NewDecoder(messages); ; {
		var message suite.Message
		if decoder.Decode(&message) != nil {
			break
		}
		if result = message.Result; result == nil {
			tell(message)
		}
	}
	ended := child.Wait()
	return result, fmt.Errorf("%v\n%s", ended, output.Bytes()[max(0, output.Len()-2000):]) //nolint:errorlint // ended may be nil
}
