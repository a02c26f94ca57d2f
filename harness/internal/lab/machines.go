package lab

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"syscall"
	"time"

	"github.com/eksdrill/eksdrill/fakes/cloud"
	"github.com/eksdrill/eksdrill/fakes/node"
	"github.com/eksdrill/eksdrill/harness/internal/boot"
	"github.com/eksdrill/eksdrill/harness/internal/clock"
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
	if l.clock.FastForwards() {
		spec.ClockFilter = clock.Filter()
	}
	connect := func() {
		defer release()
		// If this fails the machine has too, and RunMachine says why.
		conn, listeners, err := handover.receive(running, len(spec.Listen))
		if err != nil {
			return
		}
		go serve(running, listeners[0], l.machineHandler(machine.InstanceID, metadata))
		go serve(running, listeners[1], l.cloud)
		go forward(running, listeners[2], l.apiAddress)
		go l.followBoots(running, conn)
	}
	if err := l.substrate.RunMachine(running, machine, spec, func() { go connect() }); err != nil && ctx.Err() == nil {
		l.fail(fmt.Errorf("the machine of %s failed: %w", machine.InstanceID, err))
	}
}

// followBoots puts each boot of a machine on the clock.
func (l *lab) followBoots(ctx context.Context, conn *net.UnixConn) {
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	for {
		var booted node.Boot
		message := make([]byte, binary.Size(booted))
		fds, err := receiveFiles(conn, message, 2)
		if err != nil {
			return
		}
		_, _ = binary.Decode(message, binary.NativeEndian, &booted) // of the right size
		_ = syscall.SetNonblock(fds[0], true)                       // so that Go's poller takes it
		go l.clock.Follow(ctx, clock.Machine{
			Calls: os.NewFile(uintptr(fds[0]), "calls"), Uptime: os.NewFile(uintptr(fds[1]), "uptime"),
			MonotonicShift: booted.MonotonicShift, BoottimeShift: booted.BoottimeShift,
		})
	}
}

// machineHandler adds what the stand-ins on a machine ask of the lab to its metadata service.
func (l *lab) machineHandler(instance string, metadata http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("/", metadata)
	mux.HandleFunc("POST "+node.StandInPath, func(w http.ResponseWriter, r *http.Request) {
		var details node.Details
		if json.NewDecoder(r.Body).Decode(&details) == nil {
			_ = json.NewEncoder(w).Encode(l.standIn(details)) // the caller may have left
		}
	})
	mux.HandleFunc("POST "+node.PausePath, func(_ http.ResponseWriter, r *http.Request) {
		var pause node.Pause
		if json.NewDecoder(r.Body).Decode(&pause) == nil && l.clock.Sleep(r.Context(), pause.For) == nil {
			l.ledger.note("how often and how long the boot programs try a failing call again", pause.For)
		}
	})
	mux.HandleFunc("POST "+node.RemainsPath, func(_ http.ResponseWriter, r *http.Request) {
		var remains node.Remains
		if json.NewDecoder(r.Body).Decode(&remains) == nil {
			l.remains.Store(instance, remains)
		}
	})
	return mux
}

// standIn puts the lab's details for the user's. A value that no node could use stays as it is.
func (l *lab) standIn(details node.Details) node.Details {
	if !l.config.StandsIn {
		return details
	}
	var only []*x509.Certificate
	for _, raw := range l.config.StandsInOnlyFor {
		only = append(only, &x509.Certificate{Raw: raw})
	}
	if details.Name != "" {
		details.Name = l.config.Cluster
	}
	if boot.IsEndpoint(details.Endpoint) {
		details.Endpoint = l.endpoint()
	}
	if boot.IsCA(details.CA, only) {
		details.CA = base64.StdEncoding.EncodeToString(l.authority.Cert)
	}
	return details
}

// collectLogs can add the journal of each running machine.
func (l *lab) collectLogs(ctx context.Context, withJournals bool) map[string]string {
	logs := l.daemons.allLogs()
	if !withJournals || l.lifetime.Err() != nil {
		return logs
	}
	for instance := range l.machines.Range {
		journal, err := l.execute(ctx, instance.(string), "journalctl --no-pager --no-hostname -o short-iso-precise")
		if err != nil {
			journal = fmt.Sprintf("the journal could not be read: %v\n", err)
		}
		logs[instance.(string)] = journal
	}
	return logs
}

// execute returns "" for an instance on which nothing takes commands.
func (l *lab) execute(ctx context.Context, instance, script string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	result, err := l.cloud.Execute(ctx, instance, script)
	if errors.Is(err, cloud.ErrNoAgent) {
		return "", nil
	}
	return result.Stdout, err
}
