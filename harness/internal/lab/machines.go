package lab

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/eksdrill/eksdrill/fakes/cloud"
	"github.com/eksdrill/eksdrill/fakes/node"
)

// Run implements cloud.Machines. A machine that cannot be started is the lab's
// failure, and never a finding about the image.
func (l *lab) Run(ctx context.Context, machine cloud.Machine, metadata http.Handler) {
	release := l.clock.Hold()
	defer release()
	running, stop := context.WithCancel(ctx)
	defer stop()
	l.machines.Store(machine.InstanceID, nil)
	defer l.machines.Delete(machine.InstanceID)

	handover, err := newHandover(l.dir)
	if err != nil {
		l.fail(err)
		return
	}
	spec := node.Spec{
		Hostname: machine.Hostname, Layer: layerDir(l.dir, machine.ImageID), Socket: handover.path(),
		Listen: []string{node.MetadataAddr, node.AWSAddr, l.hostKubernetes.Addr().String()},
	}
	connect := func() {
		defer release()
		// If this fails the machine has too, and RunMachine says why.
		if listeners, err := handover.receive(running, len(spec.Listen)); err == nil {
			go serve(running, listeners[0], metadata)
			go serve(running, listeners[1], l.cloud)
			go forward(running, listeners[2], l.apiAddress)
		}
	}
	if err := l.substrate.RunMachine(running, machine, spec, func() { go connect() }); err != nil && ctx.Err() == nil {
		l.fail(fmt.Errorf("the machine of %s failed: %w", machine.InstanceID, err))
	}
}

func (l *lab) keepJournal(ctx context.Context, instance string) {
	ctx, cancel := context.WithTimeout(ctx, 15*time.Second)
	defer cancel()
	log := l.daemons.log(instance)
	result, err := l.cloud.Execute(ctx, instance, "journalctl --no-pager --no-hostname -o short-iso-precise")
	if err != nil {
		result.Stdout = fmt.Sprintf("the journal could not be read: %v\n", err)
	}
	_, _ = io.WriteString(log, result.Stdout)
	l.machines.Delete(instance)
}

func (l *lab) collectLogs(ctx context.Context) map[string]string {
	for instance := range l.machines.Range {
		if l.lifetime.Err() == nil {
			l.keepJournal(ctx, instance.(string))
		}
	}
	return l.daemons.allLogs()
}
