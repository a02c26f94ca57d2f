package kind

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/kind/pkg/apis/config/v1alpha4"
	"sigs.k8s.io/kind/pkg/cluster"
	kindexec "sigs.k8s.io/kind/pkg/exec"
	"sigs.k8s.io/yaml"

	"github.com/eksdrill/eksdrill/fakes/cloud"
	"github.com/eksdrill/eksdrill/fakes/node"
	"github.com/eksdrill/eksdrill/harness/internal/lab"
)

func (s *substrate) controlPlane() string { return s.name + "-control-plane" }

// StartControlPlane asks kind for no readiness wait, whose timeout it reports as
// success; the lab checks for itself.
func (s *substrate) StartControlPlane(ctx context.Context, plane lab.ControlPlane) (string, error) {
	config, err := s.clusterConfig(plane)
	if err != nil {
		return "", err
	}
	kubeconfig := filepath.Join(s.dir, "kind.kubeconfig") // or kind would edit the user's
	if err := s.engine.provider().Create(s.name, cluster.CreateWithV1Alpha4Config(config), cluster.CreateWithKubeconfigPath(kubeconfig), cluster.CreateWithRetain(true)); err != nil {
		return "", fmt.Errorf("kind: %w%s", err, outputOf(err))
	}
	// As on EKS, the control plane is no Node. Its pods run on without kubelet. Until the
	// controller manager has done some work it may still exit, and need kubelet to start it again.
	retire := `export KUBECONFIG=/etc/kubernetes/admin.conf
		kubectl wait --for=create --timeout=3m serviceaccount/default && systemctl stop kubelet && kubectl delete node "$0"`
	if _, err := s.engine.run(ctx, "exec", s.controlPlane(), "sh", "-c", retire, s.controlPlane()); err != nil {
		return "", err
	}
	if err := s.follow(ctx, s.controlPlane(), true); err != nil {
		return "", err
	}
	published, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	if err != nil {
		return "", err
	}
	return strings.TrimPrefix(published.Host, "https://"), nil
}

func (s *substrate) clusterConfig(plane lab.ControlPlane) (*v1alpha4.Cluster, error) {
	mounts := []v1alpha4.Mount{{HostPath: s.dir, ContainerPath: s.dir}}
	readOnly := func(host, inside string) {
		mounts = append(mounts, v1alpha4.Mount{HostPath: host, ContainerPath: inside, Readonly: true})
	}
	for _, name := range []string{lab.CAPair + ".crt", lab.CAPair + ".key"} {
		readOnly(filepath.Join(plane.PKI, name), "/etc/kubernetes/pki/"+name) // kubeadm keeps a CA that it finds
	}
	for name, path := range s.config.Programs {
		readOnly(path, filepath.Join(node.BinDir, name))
	}
	patch, err := kubeadmPatch(plane)
	return &v1alpha4.Cluster{
		Nodes:                []v1alpha4.Node{{Role: v1alpha4.ControlPlaneRole, Image: s.config.KindImage, ExtraMounts: mounts}},
		Networking:           v1alpha4.Networking{DisableDefaultCNI: true, KubeProxyMode: "none", ServiceSubnet: cloud.ServiceCIDR},
		KubeadmConfigPatches: []string{patch, "kind: KubeletConfiguration\nfailCgroupV1: false\n"},
	}, err
}

// kubeadmPatch is in kubeadm's v1beta4, which kind uses from Kubernetes 1.36.
func kubeadmPatch(plane lab.ControlPlane) (string, error) {
	type object = map[string]any
	extraArgs := func(flags map[string]string) (args []object) {
		for _, name := range slices.Sorted(maps.Keys(flags)) {
			args = append(args, object{"name": name, "value": flags[name]})
		}
		return args
	}
	controllerManager := maps.Clone(plane.ControllerManager)
	controllerManager["allocate-node-cidrs"] = "false"
	patch, err := yaml.Marshal(object{
		"kind": "ClusterConfiguration",
		"dns":  object{"disabled": true},
		"etcd": object{"local": object{"extraArgs": extraArgs(map[string]string{"unsafe-no-fsync": "true"})}},
		"apiServer": object{
			"extraArgs":    extraArgs(plane.APIServer),
			"extraVolumes": []object{{"name": "lab", "hostPath": plane.PKI, "mountPath": plane.PKI, "readOnly": true}},
		},
		"controllerManager": object{"extraArgs": extraArgs(controllerManager)},
		"scheduler":         object{"extraArgs": extraArgs(map[string]string{"leader-elect": "false"})},
	})
	return string(patch), err
}

// outputOf returns the end of what a command of kind's printed before it failed.
func outputOf(err error) string {
	failed := kindexec.RunErrorForError(err)
	if failed == nil {
		return ""
	}
	return "\n" + string(failed.Output[max(0, len(failed.Output)-1500):])
}
