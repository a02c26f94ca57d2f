package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/rpc"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/eksdrill/eksdrill/fakes/certs"
	"github.com/eksdrill/eksdrill/fakes/cloud"
	"github.com/eksdrill/eksdrill/fakes/node"
	"github.com/eksdrill/eksdrill/harness/internal/clock"
)

// Nothing is the argument or reply of a call that has none.
type Nothing bool

// AdvanceArgs are the arguments of Client.Advance.
type AdvanceArgs struct {
	Limit time.Duration
	Acted bool
}

// ExecuteArgs are the arguments of Client.Execute.
type ExecuteArgs struct{ Instance, Script string }

// Serve is the supervisor's main function. It returns, with the lab taken down,
// when the control socket closes.
func Serve(substrate Substrate) error {
	// Standard error may be a pipe to a parent that was killed.
	signal.Ignore(syscall.SIGPIPE)
	files := InheritedFiles()
	control, err := net.FileConn(files[0])
	kubernetes, err1 := net.FileListener(files[1])
	aws, err2 := net.FileListener(files[2])
	for _, file := range files {
		_ = file.Close() // or every daemon would inherit it
	}
	if err := errors.Join(err, err1, err2); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	l := newLab(ctx, substrate, kubernetes, aws)
	server := rpc.NewServer()
	if err := server.Register(&Control{l}); err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { _ = control.Close() })
	server.ServeConn(&watchedConn{control, stop})
	return substrate.Close()
}

// InheritedFiles are the control socket and the listeners that Start passed on.
func InheritedFiles() []*os.File {
	return []*os.File{os.NewFile(controlFD, "control"), os.NewFile(kubernetesFD, "kubernetes"), os.NewFile(awsFD, "aws")}
}

// watchedConn reports the end of a connection at once; ServeConn first waits for calls.
type watchedConn struct {
	net.Conn
	ended func()
}

func (c *watchedConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err != nil {
		c.ended()
	}
	return n, err
}

// Control is the supervisor's side of Client, where each method is described.
type Control struct{ lab *lab }

func (c *Control) Start(config Config, access *Access) (err error) {
	*access, err = c.lab.start(c.lab.lifetime, config)
	return err
}

func (c *Control) Advance(args AdvanceArgs, skips *[]clock.Skip) (err error) {
	if args.Acted {
		c.lab.clock.NoteActivity()
	}
	*skips, err = c.lab.clock.Advance(c.lab.lifetime, args.Limit)
	return c.lab.explain(err)
}

func (c *Control) Wait(_ Nothing, _ *Nothing) error {
	<-c.lab.lifetime.Done()
	return c.lab.explain(nil)
}

func (c *Control) SetRules(rules certs.Rules, _ *Nothing) error {
	c.lab.controller.SetRules(rules)
	return nil
}

func (c *Control) SetClusterStatus(status string, _ *Nothing) error {
	c.lab.cloud.SetClusterStatus(status)
	return nil
}

func (c *Control) SetDomainName(domain string, _ *Nothing) error {
	c.lab.cloud.SetDomainName(domain)
	return nil
}

func (c *Control) AssignPublicIP(instance string, address *string) error {
	ip, err := c.lab.cloud.AssignPublicIP(instance)
	*address = ip.String()
	return err
}

func (c *Control) Inject(fault cloud.Fault, number *int) error {
	if err := fault.Validate(); err != nil {
		return fmt.Errorf("the fault in AWS can have no effect: %w", err)
	}
	*number = c.lab.cloud.Inject(fault)
	return nil
}

func (c *Control) Hits(fault int, hits *int) error {
	*hits = c.lab.cloud.Hits(fault)
	return nil
}

func (c *Control) Lift(fault int, _ *Nothing) error {
	c.lab.cloud.Lift(fault)
	return nil
}

func (c *Control) Calls(_ Nothing, calls *map[cloud.Call]int) error {
	*calls = c.lab.cloud.Calls()
	return nil
}

func (c *Control) StartWebhook(options WebhookOptions, number *int) (err error) {
	*number, err = c.lab.webhook.start(c.lab.lifetime, options)
	return c.lab.explain(err)
}

func (c *Control) ConnectWebhook(connected bool, _ *Nothing) error {
	return c.lab.webhook.connect(c.lab.lifetime, connected)
}

func (c *Control) ServerCertificate(hosts []string, pair *certs.KeyPair) (err error) {
	*pair, err = c.lab.authority.Server(hosts...)
	return err
}

func (c *Control) Log(program string, log *string) error {
	*log = c.lab.daemons.log(program).String()
	return nil
}

func (c *Control) Logs(withJournals bool, logs *map[string]string) error {
	*logs = c.lab.collectLogs(context.WithoutCancel(c.lab.lifetime), withJournals)
	return nil
}

func (c *Control) Execute(args ExecuteArgs, output *string) (err error) {
	*output, err = c.lab.execute(c.lab.lifetime, args.Instance, args.Script)
	return c.lab.explain(err)
}

func (c *Control) Remains(instance string, remains *node.Remains) error {
	if stored, found := c.lab.remains.Load(instance); found {
		*remains = stored.(node.Remains)
	}
	return nil
}

func (c *Control) Report(_ Nothing, report *Report) error {
	*report = Report{c.lab.ledger.all(), c.lab.clock.Held()}
	return nil
}
