package lab

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	certv1 "k8s.io/api/certificates/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	certinformers "k8s.io/client-go/informers/certificates/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/eksdrill/eksdrill/fakes/certs"
	"github.com/eksdrill/eksdrill/fakes/cloud"
	"github.com/eksdrill/eksdrill/fakes/node"
	"github.com/eksdrill/eksdrill/harness/internal/eks"
)

const stsProxyAddr = "127.0.0.1:3128"

var (
	//go:embed authenticator.yaml
	authenticatorConfig string
	//go:embed cloud.conf
	cloudControllerConfig string
)

// startEKS adds to a Kubernetes control plane what makes it an EKS one.
func (l *lab) startEKS(ctx context.Context) error {
	listeners, err := l.listen(ctx, node.AWSAddr, node.MetadataAddr, stsProxyAddr)
	if err != nil {
		return err
	}
	go serve(ctx, listeners[0], l.cloud)
	go serve(ctx, listeners[1], l.cloud.ControlPlaneMetadata(ClusterRole))

	backends := map[string]string{"API": "DynamicFile"}[l.config.AuthenticationMode]
	if backends == "" {
		backends = "DynamicFile, EKSConfigMap" // the first with a match wins, as on EKS
	}
	if err := errors.Join(
		l.serveSTS(ctx, listeners[2]),
		l.writeAccessEntries(nil),
		l.allowServingCertificates(ctx),
		l.writePKI(map[string][]byte{
			"authenticator.yaml": fmt.Appendf(nil, authenticatorConfig, l.config.Cluster, backends, l.pki(""), l.pki(AdminKubeconfig), l.pki("access-entries.json")),
			"cloud.conf":         fmt.Appendf(nil, cloudControllerConfig, Region, cloud.VPCID, cloud.SubnetID, l.config.Cluster, node.AWSAddr),
		}),
	); err != nil {
		return err
	}
	role := l.cloud.NewSession(ClusterRole, "control-plane")
	env := []string{
		"AWS_REGION=" + Region, "AWS_ENDPOINT_URL_EC2=http://" + node.AWSAddr,
		"AWS_ACCESS_KEY_ID=" + role.AccessKeyID, "AWS_SECRET_ACCESS_KEY=" + role.SecretAccessKey, "AWS_SESSION_TOKEN=" + role.SessionToken,
		// The authenticator calls STS under its real name only.
		"HTTPS_PROXY=http://" + stsProxyAddr, "SSL_CERT_FILE=" + l.pki(CAPair+".crt"),
	}
	authenticator := l.daemons.start(ctx, "aws-iam-authenticator", []string{"server", "--config", l.pki("authenticator.yaml")}, env)
	cloudController := l.daemons.start(ctx, "aws-cloud-controller-manager", []string{
		"--cloud-provider=aws", "--cloud-config=" + l.pki("cloud.conf"), "--kubeconfig=" + l.pki(AdminKubeconfig), "--v=2",
		"--controllers=cloud-node,cloud-node-lifecycle", "--configure-cloud-routes=false", "--leader-elect=false", "--secure-port=0",
	}, env)

	return errors.Join(
		l.startCertificateController(ctx, role),
		authenticator.await(ctx, "Starting the h.ec2Provider"),
		cloudController.await(ctx, `Started "cloud-node-`),
		awaitStart(ctx, "kube-controller-manager", func(ctx context.Context) error {
			_, err := l.kube.CoreV1().ServiceAccounts("default").Get(ctx, "default", metav1.GetOptions{})
			return err
		}),
	)
}

// listen opens listeners beside the API server.
func (l *lab) listen(ctx context.Context, addresses ...string) ([]net.Listener, error) {
	handover, err := newHandover(l.dir)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	helper := l.substrate.Command(ctx, "eksdrill-node", slices.Concat([]string{"listen", handover.path()}, addresses), nil)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if output, err := helper.CombinedOutput(); err != nil {
			stop(fmt.Errorf("listening on %v: %w: %s", addresses, err, output))
		}
	}()
	conn, listeners, err := handover.receive(ctx, len(addresses))
	<-ended
	if err == nil {
		err = conn.Close()
	}
	return listeners, errors.Join(context.Cause(ctx), err)
}

// writeAccessEntries hands access entries to the real authenticator, along with
// the cluster's creator, whom EKS admits in every mode.
func (l *lab) writeAccessEntries(entries []cloud.AccessEntry) error {
	type mapping struct {
		RoleARN  string   `json:"rolearn,omitempty"`
		UserARN  string   `json:"userarn,omitempty"`
		Username string   `json:"username"`
		Groups   []string `json:"groups"`
	}
	file := map[string][]mapping{"mapUsers": {{UserARN: l.adminARN, Username: AdminUser, Groups: []string{"system:masters"}}}}
	for _, entry := range entries {
		file["mapRoles"] = append(file["mapRoles"], mapping{RoleARN: entry.Principal, Username: entry.Username, Groups: entry.Groups})
	}
	content, err := json.Marshal(file)
	if err != nil {
		return err
	}
	return os.WriteFile(l.pki("access-entries.json"), content, 0o600)
}

// allowServingCertificates creates EKS's role that the approver checks for.
func (l *lab) allowServingCertificates(ctx context.Context) error {
	return l.grant(ctx, "eks:node-bootstrapper",
		[]rbacv1.Subject{{Kind: rbacv1.GroupKind, Name: "system:bootstrappers"}, {Kind: rbacv1.GroupKind, Name: "system:nodes"}},
		rbacv1.PolicyRule{APIGroups: []string{certv1.GroupName}, Resources: []string{"certificatesigningrequests/selfnodeserver"}, Verbs: []string{"create"}})
}

func (l *lab) grant(ctx context.Context, name string, subjects []rbacv1.Subject, rules ...rbacv1.PolicyRule) error {
	meta := metav1.ObjectMeta{Name: name}
	if _, err := l.kube.RbacV1().ClusterRoles().Create(ctx, &rbacv1.ClusterRole{ObjectMeta: meta, Rules: rules}, metav1.CreateOptions{}); err != nil {
		return err
	}
	binding := &rbacv1.ClusterRoleBinding{ObjectMeta: meta, Subjects: subjects, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: name}}
	_, err := l.kube.RbacV1().ClusterRoleBindings().Create(ctx, binding, metav1.CreateOptions{})
	return err
}

func (l *lab) startCertificateController(ctx context.Context, role aws.Credentials) error {
	inLabTime := func(_ []string, attribute slog.Attr) slog.Attr {
		if attribute.Key == slog.TimeKey {
			return slog.Time(slog.TimeKey, l.clock.Date())
		}
		return attribute
	}
	l.controller = &certs.Controller{
		Kube: l.kube, Authority: l.authority, Clock: l.clock, Note: l.ledger.note,
		Log: slog.New(slog.NewTextHandler(l.daemons.log("certificate-controller"), &slog.HandlerOptions{ReplaceAttr: inLabTime})),
		EC2: ec2.New(ec2.Options{
			Region: Region, BaseEndpoint: aws.String("http://" + node.AWSAddr), HTTPClient: inProcess{l.cloud},
			Credentials: credentials.StaticCredentialsProvider{Value: role},
			Retryer:     aws.NopRetryer{}, // the SDK's retries would wait in wall time
		}),
	}
	observe := func(object any) {
		l.clock.NoteActivity()
		l.controller.Observe(ctx, object.(*certv1.CertificateSigningRequest))
	}
	informer := certinformers.NewFilteredCertificateSigningRequestInformer(l.kube, 0, nil, eks.WatchForever)
	if _, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: observe, UpdateFunc: func(_, object any) { observe(object) }}); err != nil {
		return err
	}
	go informer.RunWithContext(ctx)
	return nil
}
