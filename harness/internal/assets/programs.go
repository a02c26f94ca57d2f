// Package assets builds the pinned upstream programs from Go modules, once, into
// the user's cache folder.
package assets

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strings"

	"github.com/eksdrill/eksdrill/fakes/node"
	"github.com/eksdrill/eksdrill/internal"
)

// Each Kubernetes release has a go.mod and a go.sum here, under other names
// because go:embed leaves nested modules out. ci/pins.sh updates them.
//
//go:embed pins
var pins embed.FS

// Kubernetes is the release of the control plane, and of kubelet by default.
const Kubernetes = "1.37"

// Kubelets maps each release that an image can choose to its program's name.
func Kubelets() map[string]string {
	return map[string]string{"1.36": "kubelet-1.36", Kubernetes: "kubelet"}
}

type program struct {
	name, pkg, release string
}

const (
	kubernetes = "k8s.io/kubernetes/cmd/"
	containerd = "github.com/containerd/containerd/v2/cmd/"
	ownModule  = "github.com/eksdrill/eksdrill/"
)

func lookUp(name string) (program, error) {
	switch name {
	case "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubeadm", "kubectl", "kubelet":
		return program{name, kubernetes + name, Kubernetes}, nil
	case "kubelet-1.36":
		return program{name, kubernetes + "kubelet", "1.36"}, nil
	case "containerd", "containerd-shim-runc-v2", "ctr":
		return program{name, containerd + name, Kubernetes}, nil
	case "eksdrill-node", "eksdrill-pod":
		return program{name, ownModule + "fakes/node/cmd/" + name, Kubernetes}, nil
	}
	pkg, known := map[string]string{
		"etcd":                         "go.etcd.io/etcd/server/v3",
		"runc":                         "github.com/opencontainers/runc",
		"aws-iam-authenticator":        "sigs.k8s.io/aws-iam-authenticator/cmd/aws-iam-authenticator",
		"aws-cloud-controller-manager": "k8s.io/cloud-provider-aws/cmd/aws-cloud-controller-manager",
		"pod-identity-webhook":         "github.com/aws/amazon-eks-pod-identity-webhook",
	}[name]
	if !known {
		return program{}, fmt.Errorf("no pinned program is called %q", name)
	}
	return program{name, pkg, Kubernetes}, nil
}

func (p program) needsCgo() bool { return p.name == "runc" }

// output is the name that go build gives the program.
func (p program) output() string { return path.Base(strings.TrimSuffix(p.pkg, "/v3")) }

func (p program) pin(extension string) []byte {
	content, _ := pins.ReadFile("pins/" + p.release + extension) // embedded
	return content
}

// ownSource is the code of eksdrill's own programs, by its folder in the module.
func ownSource() map[string]embed.FS {
	return map[string]embed.FS{"fakes/node": node.Source, "internal": internal.Source}
}

// key changes whenever the program would.
func (p program) key() string {
	digest := sha256.New()
	fmt.Fprintln(digest, p.pkg, runtime.GOARCH, compilerFlags)
	digest.Write(p.pin(".mod"))
	if strings.HasPrefix(p.pkg, ownModule) {
		sources := ownSource()
		for _, dir := range slices.Sorted(maps.Keys(sources)) {
			_ = fs.WalkDir(sources[dir], ".", func(name string, _ fs.DirEntry, _ error) error {
				if content, err := sources[dir].ReadFile(name); err == nil && !strings.Contains(name, "_test") {
					digest.Write(content)
				}
				return nil
			})
		}
	}
	return fmt.Sprintf("%s-%x", p.name, digest.Sum(nil)[:6])
}

var requirement = regexp.MustCompile(`(?m)^(?:require |\t)(\S+) (v\S+)`)

// Version returns the pinned version of an upstream program, or "" for any other name.
func Version(name string) string {
	p, err := lookUp(name)
	if err != nil {
		return ""
	}
	for _, match := range requirement.FindAllStringSubmatch(string(p.pin(".mod")), -1) {
		if strings.HasPrefix(p.pkg+"/", match[1]+"/") {
			return match[2]
		}
	}
	return ""
}
