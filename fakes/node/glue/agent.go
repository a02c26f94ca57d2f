package glue

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime/debug"
	"strings"
	"time"

	"github.com/eksdrill/eksdrill/fakes/node"
)

// Agent stands in for the SSM agent: it asks the lab for commands and runs them.
func Agent(ctx context.Context, _ []string) error {
	for self := rand.Text(); ; {
		reply, err := callLab(ctx, node.NextCommandPath, self)
		if err != nil {
			return err
		}
		var command node.Command
		if err := errors.Join(json.NewDecoder(reply.Body).Decode(&command), reply.Body.Close()); err != nil {
			return err
		}
		go func() {
			if err := tellLab(ctx, node.CommandResultPath, new(execute(ctx, command))); err != nil {
				fmt.Fprintln(os.Stderr, err)
			}
			debug.FreeOSMemory() // there is one agent for each machine
		}()
	}
}

func execute(ctx context.Context, command node.Command) node.Result {
	var stdout, stderr strings.Builder
	shell := exec.CommandContext(ctx, "/bin/sh", "-c", command.Script)
	shell.Stdout, shell.Stderr = &stdout, &stderr
	shell.WaitDelay = time.Second // a job left in the background may keep the pipes open
	if err := shell.Run(); shell.ProcessState == nil {
		stderr.WriteString(err.Error())
	}
	return node.Result{ID: command.ID, ExitCode: shell.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
}
