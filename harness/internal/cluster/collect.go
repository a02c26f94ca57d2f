package cluster

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/eksdrill/eksdrill/harness/internal/eks"
	"github.com/eksdrill/eksdrill/harness/internal/evidence"
	"github.com/eksdrill/eksdrill/internal/trace"
	"github.com/eksdrill/eksdrill/internal/userdata"
)

//go:embed inspect.sh
var inspectScript string

const (
	// freshFor is how long a look at a machine stands for it, unless a script has run there since.
	freshFor = 5 * time.Second
	// One inspection reads at most so many chunks of so many bytes.
	maxChunk  = 8 << 20
	maxChunks = 32
)

// An inspection is what has been read from a machine so far.
type inspection struct {
	machine *evidence.Machine
	ec2     *evidence.EC2
	journal evidence.Journal
	trace   evidence.Trace
	// cursor and traceBytes say where the next look goes on.
	cursor     string
	traceBytes int
	freshUntil time.Duration
}

func (i *inspection) expire() { i.freshUntil = 0 }

// Glance returns the node's evidence, from a look at the machine in the last few seconds.
func (n *Node) Glance(ctx context.Context) (evidence.Node, error) {
	if n.cluster.Now() >= n.inspection.freshUntil {
		if err := n.inspect(ctx); err != nil {
			return evidence.Node{}, err
		}
	}
	return n.Known(), nil
}

// Collect returns all the evidence that there is of the node, as of now.
func (n *Node) Collect(ctx context.Context) (evidence.Node, error) {
	if err := n.inspect(ctx); err != nil {
		return evidence.Node{}, err
	}
	e := n.Known()
	if n.cluster.Lab == nil {
		return e, nil
	}
	n.readCode(ctx, &e.Trace.Current, &e.Trace.Failed, &e.Trace.LackedAt)
	var err error
	e.Authenticator, err = n.cluster.Authenticator(ctx, n.ID)
	return e, err
}

// Known returns the evidence collected so far, and asks nothing.
func (n *Node) Known() evidence.Node {
	c, seen := n.cluster, &n.inspection
	e := evidence.Node{
		Instance: n.ID, Launched: c.timeline.Moment(n.launched), At: c.timeline.Moment(cmp.Or(n.ended, time.Now())),
		Setup: c.Setup, LastFault: c.lastFault, AWSAuth: n.AWSAuth, Kubernetes: c.kubernetesOf(n.ID),
		EC2: seen.ec2, Machine: seen.machine, Journal: seen.journal,
	}
	if c.Lab != nil {
		e.Trace = new(seen.trace)
	}
	if n.probe.made {
		e.Probe = &evidence.Probe{FirstPass: c.timeline.Moment(n.probe.firstPass), InterruptedSeconds: n.probe.interrupted.Seconds()}
		if failure := n.probe.last.Failure(); failure != nil {
			e.Probe.Failure = failure.Quote
		}
	}
	return e
}

func (n *Node) inspect(ctx context.Context) error {
	seen := &n.inspection
	if n.terminated() {
		seen.machine = &evidence.Machine{}
		return nil
	}
	for range maxChunks {
		report, err := n.shell(ctx, n.inspectCommand())
		if err != nil {
			return fmt.Errorf("inspecting %s: %w", n.ID, err)
		}
		seen.freshUntil = n.cluster.Now() + freshFor
		if report == "" {
			return n.inspectSilent(ctx)
		}
		if seen.take(report); len(report) < maxChunk {
			break
		}
	}
	return nil
}

func (n *Node) inspectCommand() string {
	seen := n.inspection
	// A custom AMI may still hold the journal of its build.
	from := fmt.Sprintf("--since=@%d", n.launched.Add(-time.Minute).Unix())
	if seen.cursor != "" {
		from = "--after-cursor=" + seen.cursor
	}
	return fmt.Sprintf("fields=%s from=%s most=%d trace=%s trace_from=%d\n%s",
		evidence.JournalFields, userdata.Quote(from), maxChunk, trace.File, seen.traceBytes+1, inspectScript)
}

// take reads the output of inspect.sh.
func (i *inspection) take(report string) {
	units, rest, _ := strings.Cut(report, "@ca ")
	size, rest, _ := strings.Cut(rest, "\n")
	journal, traced, _ := strings.Cut(rest, "\n@trace\n")
	i.machine = &evidence.Machine{Units: evidence.ParseUnits(units), CABytes: -1}
	if bytes, err := strconv.Atoi(strings.TrimSpace(size)); err == nil {
		i.machine.CABytes = bytes
	}
	i.append(journal, traced[:strings.LastIndexByte(traced, '\n')+1])
}

func (i *inspection) append(journal, traced string) {
	var cursor string
	i.journal, cursor = i.journal.Append(journal)
	i.cursor = cmp.Or(cursor, i.cursor)
	i.traceBytes += len(traced)
	i.trace.Append(traced)
	i.trace.Credit(i.journal)
}

// inspectSilent is for a machine that does not answer. What its units last did holds no longer.
func (n *Node) inspectSilent(ctx context.Context) error {
	state, err := n.describe(ctx)
	if err != nil {
		return err
	}
	seen := &n.inspection
	seen.machine, seen.ec2 = &evidence.Machine{}, state
	if lab := n.cluster.Lab; lab != nil && state.PoweredOff() {
		journal, traced, err := lab.Remains(ctx, n.ID)
		seen.journal, seen.trace = nil, evidence.Trace{}
		seen.append(journal, traced)
		return err
	}
	return nil
}

func (n *Node) describe(ctx context.Context) (*evidence.EC2, error) {
	state, reason, err := n.cluster.API.InstanceState(ctx, n.ID)
	return &evidence.EC2{State: state, Reason: reason}, err
}

// shell returns a script's whole output, or "" if the instance takes no commands.
func (n *Node) shell(ctx context.Context, script string) (string, error) {
	if lab := n.cluster.Lab; lab != nil {
		return lab.Execute(ctx, n.ID, script)
	}
	output, err := n.cluster.API.Read(ctx, n.ID, script)
	if errors.Is(err, eks.ErrNoAgent) {
		return "", nil
	}
	return output, err
}

func (n *Node) readCode(ctx context.Context, places ...*evidence.Place) {
	for _, place := range places {
		if place.File != "" && place.Line > 0 {
			// If this fails, the line's number alone will do.
			code, _ := n.shell(ctx, fmt.Sprintf("sed -n %dp %s", place.Line, userdata.Quote(place.File)))
			place.Code = strings.TrimSpace(code)
		}
	}
}

// Authenticator returns the lines of a lab's authenticator that can concern an instance.
func (c *Cluster) Authenticator(ctx context.Context, instance string) (evidence.Journal, error) {
	log, err := c.Lab.Log(ctx, evidence.Authenticator)
	return evidence.AuthenticatorLines(log, instance), err
}
