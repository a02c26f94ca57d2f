package lab

import (
	"context"
	"net"
	"net/netip"
	"path/filepath"
	"sync"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/eksdrill/eksdrill/fakes/certs"
	"github.com/eksdrill/eksdrill/fakes/cloud"
	"github.com/eksdrill/eksdrill/harness/internal/assets"
	"github.com/eksdrill/eksdrill/harness/internal/clock"
	"github.com/eksdrill/eksdrill/internal/eksami"
)

type lab struct {
	// lifetime ends with the supervisor or, with the cause, when a part of the lab fails.
	lifetime  context.Context //nolint:containedctx // net/rpc passes none
	fail      context.CancelCauseFunc
	substrate Substrate
	// The host's listeners.
	hostKubernetes, hostAWS net.Listener

	config     Config
	dir        string
	apiAddress string
	adminARN   string
	clock      *clock.Clock
	authority  *certs.Authority
	cloud      *cloud.Cloud
	rest       *rest.Config
	kube       kubernetes.Interface
	controller *certs.Controller
	daemons    *daemons
	webhook    *webhook
	ledger     ledger
	machines   sync.Map // the ids of the running ones
	remains    sync.Map // the node.Remains of those that powered off, by id
}

func newLab(ctx context.Context, substrate Substrate, kubernetes, aws net.Listener) *lab {
	l := &lab{substrate: substrate, hostKubernetes: kubernetes, hostAWS: aws}
	l.lifetime, l.fail = context.WithCancelCause(ctx)
	l.daemons = &daemons{substrate: substrate, fail: l.fail, logs: map[string]*logBuffer{}}
	l.webhook = &webhook{lab: l}
	return l
}

// explain prefers the failure that ended the lab to the errors that follow from it.
func (l *lab) explain(err error) error {
	if cause := context.Cause(l.lifetime); cause != nil {
		return cause
	}
	return err
}

// endpoint works on the host and on every machine.
func (l *lab) endpoint() string { return "https://" + l.hostKubernetes.Addr().String() }

func (l *lab) pki(name string) string { return filepath.Join(l.dir, "pki", name) }

func (l *lab) start(ctx context.Context, config Config) (access Access, err error) {
	defer func() { err = l.explain(err) }()
	l.config = config
	var subnet netip.Prefix
	if l.dir, subnet, err = l.substrate.Prepare(ctx, config); err != nil {
		return access, err
	}
	if l.authority, err = certs.NewAuthority(); err != nil {
		return access, err
	}
	if access.Admin, err = l.authority.Client("eksdrill", "system:masters"); err != nil {
		return access, err
	}
	if err := l.startControlPlane(ctx, access.Admin); err != nil {
		return access, err
	}
	l.clock = clock.New(nil)
	if !config.Realtime {
		if processes, err := l.substrate.Processes(ctx); err != nil {
			access.RealtimeReason = err.Error()
		} else {
			l.clock = clock.New(processes)
		}
	}
	l.ledger.now = l.clock.Date
	l.cloud = cloud.New(ctx, l.cloudConfig(subnet))
	l.adminARN, access.Credentials = l.cloud.NewUser(AdminUser)
	access.AWSEndpoint = "http://" + l.hostAWS.Addr().String()
	if err := l.startEKS(ctx); err != nil {
		return access, err
	}
	go forward(ctx, l.hostKubernetes, l.apiAddress)
	go serve(ctx, l.hostAWS, l.cloud)
	return access, nil
}

func (l *lab) cloudConfig(subnet netip.Prefix) cloud.Config {
	config := cloud.Config{
		Account: Account, Region: Region, Subnet: subnet, Quirks: l.config.Quirks,
		Clock: l.clock, Machines: l, Note: l.ledger.note,
		AccessEntriesChanged: func(entries []cloud.AccessEntry) {
			if err := l.writeAccessEntries(entries); err != nil {
				l.fail(err)
			}
		},
		Cluster: cloud.Cluster{
			Name: l.config.Cluster, Version: assets.Kubernetes, Status: "ACTIVE", AuthenticationMode: l.config.AuthenticationMode,
			Endpoint: l.endpoint(), CA: l.authority.Cert,
			Tags: map[string]string{"eksdrill/disposable": "true"},
		},
	}
	for _, i := range l.config.Images {
		listed := cloud.Image{ID: ImageID(i), Name: i.Name, Architecture: "x86_64"}
		if i.Release != "" {
			listed.Name = eksami.Name(i.Family, "x86_64", assets.Kubernetes, i.Release)
			listed.Parameter = eksami.Parameter(i.Family, "x86_64", assets.Kubernetes, i.Release)
		}
		config.Images = append(config.Images, listed)
	}
	return config
}
