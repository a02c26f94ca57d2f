// Package lab is a real control plane and the fakes around it. It runs in a
// supervisor process, which specs reach through two forwarded ports and a Client.
// A Substrate says how the control plane and the machines start.
package lab

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/eksdrill/eksdrill/fakes/certs"
	"github.com/eksdrill/eksdrill/fakes/cloud"
	"github.com/eksdrill/eksdrill/harness/internal/image"
)

// What every lab has in common.
const (
	Region  = "us-west-2"
	Account = "111122223333"
	// ClusterRole is the role under which the control plane calls AWS.
	ClusterRole = "eksdrill-cluster"
	// AdminUser is the IAM user whose credentials a lab hands out.
	AdminUser = "eksdrill-admin"
)

// The fakes' own types that a Client takes.
type (
	// Rules are the certificate controller's.
	Rules = certs.Rules
	// A Fault has an Effect on the Calls that it selects.
	Fault = cloud.Fault
	// An Effect is what a Fault does.
	Effect = cloud.Effect
	// A Call is a caller, a service and an action.
	Call = cloud.Call
)

// AnotherCA makes a valid CA that no cluster has, in base64.
func AnotherCA() (string, error) {
	authority, err := certs.NewAuthority()
	if err != nil {
		return "", err
	}
	return base64.StdEncoding.EncodeToString(authority.Cert), nil
}

// Config describes a lab.
type Config struct {
	Cluster            string
	AuthenticationMode string
	// Programs holds the host path of each pinned program.
	Programs map[string]string
	Images   []image.Image
	Realtime bool
	Quirks   cloud.Quirks
	// CNIDelay is how long a node waits for its network configuration.
	CNIDelay time.Duration
	// StandsIn has the boot programs put the lab's name, endpoint and CA for those that user data gives.
	StandsIn bool
	// StandsInOnlyFor holds, in DER, the only CAs that they replace, if it is set.
	StandsInOnlyFor [][]byte
	// KindImage is the base image of the kind backend.
	KindImage string
}

// ImageID is the AMI id of an image in a lab.
func ImageID(i image.Image) string {
	digest := sha256.Sum256([]byte(i.Name))
	return fmt.Sprintf("ami-0%x", digest[:8])
}

// Access is how to reach a lab that has started.
type Access struct {
	AWSEndpoint string
	Credentials aws.Credentials
	// Admin is a client certificate, so that no fault in AWS blinds the observer.
	Admin certs.KeyPair
	// RealtimeReason is why the clock cannot fast-forward, if it was asked to.
	RealtimeReason string
}

// Programs lists what a lab on the given backend runs.
func Programs(backend string, images ...image.Image) []string {
	names := strings.Fields(`aws-iam-authenticator aws-cloud-controller-manager
		containerd containerd-shim-runc-v2 ctr runc eksdrill-node eksdrill-pod`)
	if backend == "local" {
		names = append(names, "etcd", "kube-apiserver", "kube-controller-manager")
	}
	for _, i := range images {
		names = append(names, i.Kubelet)
	}
	return names
}
