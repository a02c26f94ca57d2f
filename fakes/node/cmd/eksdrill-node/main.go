//go:build linux

// Command eksdrill-node starts a lab machine and stands in for the AMI's own
// programs on it. It goes by the name it is called under, or its first argument.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/eksdrill/eksdrill/fakes/node/glue"
	"github.com/eksdrill/eksdrill/fakes/node/machine"
)

func main() {
	commands := map[string]func(context.Context, []string) error{
		"machine":      machine.Run,
		"boot":         machine.Boot,
		"listen":       machine.Listen,
		"runc":         machine.Runc,
		"files-read":   machine.FilesRead,
		"guard-kernel": machine.GuardKernel,
		"timer":        machine.Timer,
		"ssm-agent":    glue.Agent,
	}
	standIns := map[string]func(context.Context, []string) error{
		"aws":          glue.AWS,
		"bootstrap.sh": glue.Bootstrap,
		"cloud-init":   glue.CloudInit,
		"nodeadm":      glue.Nodeadm,
	}
	args := os.Args
	if strings.HasPrefix(filepath.Base(args[0]), "eksdrill-node") && len(args) > 1 {
		args = args[1:]
	}
	name := filepath.Base(args[0])
	if standIn, ok := standIns[name]; ok {
		if err := standIn(context.Background(), args[1:]); err != nil {
			glue.Say("%s: %v", name, err)
			os.Exit(1)
		}
		return
	}
	err := errors.New("no such command")
	if command, ok := commands[name]; ok {
		err = command(context.Background(), args[1:])
	}
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", name, err)
		os.Exit(1)
	}
}
