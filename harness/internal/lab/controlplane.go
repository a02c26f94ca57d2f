package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/eksdrill/eksdrill/fakes/certs"
	"github.com/eksdrill/eksdrill/fakes/cloud"
)

const startTimeout = 3 * time.Minute

// controllersLeftOut are those of kube-controller-manager that a lab does not run.
var controllersLeftOut = []string{
	// It would sign whatever is approved.
	"csrsigning",
	// A lab has no volumes, devices, metrics or pod network, and every skip would pay for their upkeep.
	"attachdetach", "persistentvolume-binder", "persistentvolume-expander", "pv-protection", "pvc-protection", "ephemeral-volume",
	"volumeattributesclass-protection-controller", "selinux-warning-controller",
	"resource-claim-controller", "device-taint-eviction-controller",
	"horizontalpodautoscaling", "resourcequota", "service-cidr-controller", "endpointslicemirroring",
	"validatingadmissionpolicy-status-controller", "legacy-serviceaccount-token-cleaner-controller",
}

// Kubeconfig returns a kubeconfig for one server and one client certificate.
func Kubeconfig(server string, ca []byte, client certs.KeyPair) []byte {
	content, _ := clientcmd.Write(clientcmdapi.Config{ // these types always encode
		Clusters:       map[string]*clientcmdapi.Cluster{"lab": {Server: server, CertificateAuthorityData: ca}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"lab": {ClientCertificateData: client.Cert, ClientKeyData: client.Key}},
		Contexts:       map[string]*clientcmdapi.Context{"lab": {Cluster: "lab", AuthInfo: "lab"}},
		CurrentContext: "lab",
	})
	return content
}

func (l *lab) writePKI(files map[string][]byte) error {
	failures := []error{os.MkdirAll(l.pki(""), 0o700)}
	for name, content := range files {
		failures = append(failures, os.WriteFile(l.pki(name), content, 0o600))
	}
	return errors.Join(failures...)
}

func (l *lab) startControlPlane(ctx context.Context, admin certs.KeyPair) error {
	serving, err := l.authority.Server("127.0.0.1", "localhost")
	if err != nil {
		return err
	}
	if err := l.writePKI(map[string][]byte{
		CAPair + ".crt": l.authority.Cert, CAPair + ".key": l.authority.Key,
		ServingPair + ".crt": serving.Cert, ServingPair + ".key": serving.Key,
		AdminPair + ".crt": admin.Cert, AdminPair + ".key": admin.Key,
		// The authenticator's names for its own serving certificate.
		"cert.pem": serving.Cert, "key.pem": serving.Key,
		AdminKubeconfig:            Kubeconfig("https://"+APIAddr, l.authority.Cert, admin),
		"authenticator.kubeconfig": Kubeconfig("https://127.0.0.1:21362/authenticate", l.authority.Cert, certs.KeyPair{}),
	}); err != nil {
		return err
	}
	connect := func(address string) (err error) {
		l.rest = &rest.Config{
			Host: "https://" + address, QPS: -1,
			TLSClientConfig: rest.TLSClientConfig{CAData: l.authority.Cert, CertData: admin.Cert, KeyData: admin.Key},
		}
		if l.kube, err = kubernetes.NewForConfig(l.rest); err != nil {
			return err
		}
		return awaitStart(ctx, "kube-apiserver", l.checkAPIServer)
	}
	l.apiAddress, err = l.substrate.StartControlPlane(ctx, ControlPlane{
		PKI: l.pki(""),
		APIServer: map[string]string{
			"authorization-mode":                       "Node,RBAC",
			"enable-admission-plugins":                 "NodeRestriction",
			"authentication-token-webhook-config-file": l.pki("authenticator.kubeconfig"),
			"kubelet-certificate-authority":            l.pki(CAPair + ".crt"),
			"kubelet-preferred-address-types":          "InternalIP",
			"service-cluster-ip-range":                 cloud.ServiceCIDR,
			// Upkeep that no short-lived cluster needs, and that every skip would pay for.
			"enable-priority-and-fairness":  "false",
			"etcd-compaction-interval":      "0",
			"etcd-count-metric-poll-period": "0",
			"etcd-db-metric-poll-interval":  "0",
			"watch-cache":                   "false",
		},
		ControllerManager: map[string]string{"controllers": "*,-" + strings.Join(controllersLeftOut, ",-"), "leader-elect": "false"},
		Run:               func(program string, args ...string) { l.daemons.start(ctx, program, args, nil) },
		AwaitAPI:          connect,
	})
	if err != nil {
		return err
	}
	return connect(l.apiAddress)
}

func (l *lab) checkAPIServer(ctx context.Context) error {
	return l.kube.CoreV1().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error()
}

// awaitStart polls in wall time: the lab's clock has nothing to skip yet.
func awaitStart(ctx context.Context, what string, check func(context.Context) error) error {
	var last error
	err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, startTimeout, true, func(ctx context.Context) (bool, error) {
		last = check(ctx)
		return last == nil, nil
	})
	if err != nil {
		return fmt.Errorf("%s did not become ready: %w", what, last)
	}
	return nil
}
