package glue

import (
	"errors"
	"fmt"
	"os"
	"strings"
)

const (
	caFile     = "/etc/kubernetes/pki/ca.crt"
	kubeconfig = "/var/lib/kubelet/kubeconfig"
	// The image's own template, which chooses the credential plugin.
	kubeconfigTemplate = "/etc/eks/kubeconfig.template"
)

// membership is what both families tell kubelet about its cluster and itself.
type membership struct {
	self              instance
	cluster, endpoint string
	ca                []byte
	nodeName          string
}

// writeCredentials writes the CA unchecked, as both real programs do.
func (m membership) writeCredentials() error {
	template, err := os.ReadFile(kubeconfigTemplate)
	if err != nil {
		return err
	}
	filled := strings.NewReplacer("CLUSTER_NAME", m.cluster, "MASTER_ENDPOINT", m.endpoint, "AWS_REGION", m.self.Region).Replace(string(template))
	return errors.Join(writeFile(caFile, m.ca, 0o644), writeFile(kubeconfig, []byte(filled), 0o644))
}

func (m membership) kubeletFlags() []string {
	return []string{
		"--cloud-provider=external",
		"--node-ip=" + m.self.PrivateIP,
		"--hostname-override=" + m.nodeName,
		fmt.Sprintf("--provider-id=aws:///%s/%s", m.self.AvailabilityZone, m.self.InstanceID),
	}
}
