// Package eksami knows how AWS names its EKS-optimized AMIs.
package eksami

import "fmt"

// A Family is a way of joining a cluster.
type Family string

// The families.
const (
	AL2    Family = "al2"    // user data calls /etc/eks/bootstrap.sh
	AL2023 Family = "al2023" // nodeadm reads a NodeConfig from the user data
)

// Name is the name that AWS gives a release of an EKS-optimized AMI.
func Name(family Family, architecture, kubernetes, release string) string {
	switch {
	case family == AL2023:
		return fmt.Sprintf("amazon-eks-node-al2023-%s-standard-%s-%s", architecture, kubernetes, release)
	case architecture == "arm64":
		return fmt.Sprintf("amazon-eks-arm64-node-%s-%s", kubernetes, release)
	}
	return fmt.Sprintf("amazon-eks-node-%s-%s", kubernetes, release)
}

// Parameter is the SSM parameter that holds the id of a release, or of "recommended".
func Parameter(family Family, architecture, kubernetes, release string) string {
	line := "amazon-linux-2"
	if family == AL2023 {
		line = "amazon-linux-2023/" + architecture + "/standard"
	} else if architecture == "arm64" {
		line += "-arm64"
	}
	if release != "recommended" {
		release = Name(family, architecture, kubernetes, release)
	}
	return fmt.Sprintf("/aws/service/eks/optimized-ami/%s/%s/%s/image_id", kubernetes, line, release)
}
