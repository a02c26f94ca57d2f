package lab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/rpc"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/eksdrill/eksdrill/fakes/certs"
	"github.com/eksdrill/eksdrill/fakes/cloud"
	"github.com/eksdrill/eksdrill/fakes/node"
	"github.com/eksdrill/eksdrill/harness/internal/clock"
)

// RoleVariable tells a re-executed binary which supervisor to be.
const RoleVariable = "EKSDRILL_SUPERVISOR"

// The files that a supervisor inherits.
const (
	controlFD = 3 + iota
	kubernetesFD
	awsFD
)

// A Client controls a lab. The lab ends when the Client is closed or its process dies.
type Client struct {
	Access
	rpc        *rpc.Client
	supervisor *exec.Cmd
	stderr     *logBuffer
}

// Start runs supervisor, a command that ends up calling Serve, and has it start a lab.
func Start(ctx context.Context, supervisor *exec.Cmd, config Config) (*Client, error) {
	control, inherited, err := connections(ctx)
	if err != nil {
		return nil, err
	}
	c := &Client{rpc: rpc.NewClient(control), supervisor: supervisor, stderr: new(logBuffer)}
	supervisor.ExtraFiles, supervisor.Stderr = inherited, c.stderr
	// Ctrl-C is for the parent, which still has logs to collect.
	supervisor.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	err = supervisor.Start()
	for _, file := range inherited {
		_ = file.Close()
	}
	if err != nil {
		return nil, errors.Join(err, c.rpc.Close())
	}
	if c.Access, err = call[Access](ctx, c, "Start", config); err != nil {
		_ = c.Close()
		return nil, fmt.Errorf("starting the lab: %w", err)
	}
	return c, nil
}

// connections makes the control socket, and the two loopback listeners on the host.
func connections(ctx context.Context) (control net.Conn, inherited []*os.File, err error) {
	syscall.ForkLock.RLock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(pair[0])
		syscall.CloseOnExec(pair[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, err
	}
	ours := os.NewFile(uintptr(pair[0]), "control")
	defer ours.Close()
	inherited = []*os.File{os.NewFile(uintptr(pair[1]), "control")}
	for range 2 {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return nil, nil, err
		}
		file, err := listener.(*net.TCPListener).File()
		if err := errors.Join(err, listener.Close()); err != nil {
			return nil, nil, err
		}
		inherited = append(inherited, file)
	}
	control, err = net.FileConn(ours)
	return control, inherited, err
}

// Close ends the lab, and returns once nothing of it is left.
func (c *Client) Close() error {
	_ = c.rpc.Close()
	if err := c.supervisor.Wait(); err != nil {
		return fmt.Errorf("ending the lab: %w: %s", err, c.stderr.tail())
	}
	return nil
}

func call[Reply, Args any](ctx context.Context, c *Client, method string, args Args) (Reply, error) {
	var reply, none Reply
	select {
	case <-ctx.Done():
		return none, context.Cause(ctx)
	case done := <-c.rpc.Go("Control."+method, args, &reply, nil).Done:
		if _, remote := errors.AsType[rpc.ServerError](done.Error); done.Error != nil && !remote {
			return none, fmt.Errorf("the lab's supervisor has ended: %s", strings.TrimSpace(c.stderr.tail()+"\n"+strings.TrimPrefix(done.Error.Error(), io.ErrUnexpectedEOF.Error())))
		}
		return reply, done.Error
	}
}

func command[Args any](ctx context.Context, c *Client, method string, args Args) error {
	_, err := call[Nothing](ctx, c, method, args)
	return err
}

// Advance lets a little lab time pass, at most limit. It fails if the lab is no
// longer sound. With acted, the caller has just acted on the cluster.
func (c *Client) Advance(ctx context.Context, limit time.Duration, acted bool) ([]clock.Skip, error) {
	return call[[]clock.Skip](ctx, c, "Advance", AdvanceArgs{limit, acted})
}

// Wait returns nil when ctx ends or, before that, the failure that ended the lab.
func (c *Client) Wait(ctx context.Context) error {
	if err := command(ctx, c, "Wait", Nothing(false)); ctx.Err() == nil {
		return err
	}
	return nil
}

// SetRules changes the certificate controller's rules.
func (c *Client) SetRules(ctx context.Context, rules certs.Rules) error {
	return command(ctx, c, "SetRules", rules)
}

// SetClusterStatus changes what DescribeCluster reports.
func (c *Client) SetClusterStatus(ctx context.Context, status string) error {
	return command(ctx, c, "SetClusterStatus", status)
}

// SetDomainName changes the domain that DHCP gives new instances.
func (c *Client) SetDomainName(ctx context.Context, domain string) error {
	return command(ctx, c, "SetDomainName", domain)
}

// AssignPublicIP gives an instance a public address, and returns it.
func (c *Client) AssignPublicIP(ctx context.Context, instance string) (string, error) {
	return call[string](ctx, c, "AssignPublicIP", instance)
}

// Inject scripts a fault in the fake AWS, and returns its number.
func (c *Client) Inject(ctx context.Context, fault cloud.Fault) (int, error) {
	return call[int](ctx, c, "Inject", fault)
}

// Hits returns how many calls a fault has struck.
func (c *Client) Hits(ctx context.Context, fault int) (int, error) {
	return call[int](ctx, c, "Hits", fault)
}

// Lift ends a fault.
func (c *Client) Lift(ctx context.Context, fault int) error { return command(ctx, c, "Lift", fault) }

// Calls counts the calls that the fake AWS has had.
func (c *Client) Calls(ctx context.Context) (map[cloud.Call]int, error) {
	return call[map[cloud.Call]int](ctx, c, "Calls", Nothing(false))
}

// StartWebhook starts pod-identity-webhook, in place of one that is running, and
// returns its process's number in this lab, from 1, once it listens.
func (c *Client) StartWebhook(ctx context.Context, options WebhookOptions) (int, error) {
	return call[int](ctx, c, "StartWebhook", options)
}

// ConnectWebhook lets the webhook reach the API server, or refuses its connections.
func (c *Client) ConnectWebhook(ctx context.Context, connected bool) error {
	return command(ctx, c, "ConnectWebhook", connected)
}

// ServerCertificate has the cluster's CA issue one.
func (c *Client) ServerCertificate(ctx context.Context, hosts ...string) (certs.KeyPair, error) {
	return call[certs.KeyPair](ctx, c, "ServerCertificate", hosts)
}

// Log returns the output of one of the control plane's programs.
func (c *Client) Log(ctx context.Context, program string) (string, error) {
	return call[string](ctx, c, "Log", program)
}

// Find returns the last line of that output that holds text, or "".
func (c *Client) Find(ctx context.Context, program, text string) (string, error) {
	log, err := c.Log(ctx, program)
	at := strings.LastIndex(log, text)
	if at < 0 {
		return "", err
	}
	line, _, _ := strings.Cut(log[strings.LastIndexByte(log[:at], '\n')+1:], "\n")
	return line, nil
}

// Logs returns the output of the control plane's programs, and can add each running machine's journal.
func (c *Client) Logs(ctx context.Context, withJournals bool) (map[string]string, error) {
	return call[map[string]string](ctx, c, "Logs", withJournals)
}

// Execute runs a script on an instance, with none of SSM's faults and limits.
// It returns "" if nothing there takes commands.
func (c *Client) Execute(ctx context.Context, instance, script string) (string, error) {
	return call[string](ctx, c, "Execute", ExecuteArgs{instance, script})
}

// Remains returns the journal, in JSON, and the trace of a machine that has powered itself off.
func (c *Client) Remains(ctx context.Context, instance string) (journal, trace string, err error) {
	remains, err := call[node.Remains](ctx, c, "Remains", instance)
	return remains.Journal, remains.Trace, err
}

// Report tells what the models have done, and what has held the clock.
func (c *Client) Report(ctx context.Context) (Report, error) {
	return call[Report](ctx, c, "Report", Nothing(false))
}
