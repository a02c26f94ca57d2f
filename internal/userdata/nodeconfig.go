package userdata

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// NodeSpec is the spec of one or more merged NodeConfig documents.
type NodeSpec struct {
	Cluster struct {
		Name                 string `json:"name"`
		APIServerEndpoint    string `json:"apiServerEndpoint"`
		CertificateAuthority string `json:"certificateAuthority"`
		CIDR                 string `json:"cidr"`
	} `json:"cluster"`
	Kubelet struct {
		Config map[string]json.RawMessage `json:"config"`
		Flags  []string                   `json:"flags"`
	} `json:"kubelet"`
	Containerd struct {
		Config          string                     `json:"config"`
		BaseRuntimeSpec map[string]json.RawMessage `json:"baseRuntimeSpec"`
	} `json:"containerd"`
	Instance     map[string]json.RawMessage `json:"instance"`
	FeatureGates map[string]bool            `json:"featureGates"`
}

// ErrNoNodeConfig means that no part holds a NodeConfig.
var ErrNoNodeConfig = errors.New("could not find NodeConfig within UserData")

// MergeNodeConfigs merges the NodeConfig parts as nodeadm does: later values
// win, and kubelet flags add up. It also returns each containerd configuration.
func MergeNodeConfigs(parts []Part) (spec NodeSpec, containerd []string, err error) {
	found := false
	for _, part := range parts {
		if part.Type != NodeConfig {
			continue
		}
		document, err := decodeNodeConfig(part)
		if err != nil {
			return NodeSpec{}, nil, fmt.Errorf("failed to decode node config: %w", err)
		}
		found = true
		spec.merge(document)
		if config := document.Containerd.Config; config != "" {
			containerd = append(containerd, config)
		}
	}
	if !found {
		return NodeSpec{}, nil, ErrNoNodeConfig
	}
	return spec, containerd, nil
}

// decodeNodeConfig reads only a part's first YAML document, and only keys in the
// right letter case, as nodeadm does.
func decodeNodeConfig(part Part) (NodeSpec, error) {
	var document struct {
		APIVersion string   `json:"apiVersion"`
		Kind       string   `json:"kind"`
		Spec       NodeSpec `json:"spec"`
	}
	encoded, err := utilyaml.ToJSON([]byte(part.Body))
	if err == nil {
		err = utiljson.Unmarshal(encoded, &document)
	}
	switch {
	case part.CutOff:
		return NodeSpec{}, errors.New("the MIME document has no closing boundary")
	case err != nil:
		return NodeSpec{}, err
	case document.APIVersion != "node.eks.aws/v1alpha1" || document.Kind != "NodeConfig":
		return NodeSpec{}, fmt.Errorf("no kind %q in version %q", document.Kind, document.APIVersion)
	}
	return document.Spec, nil
}

func (s *NodeSpec) merge(next NodeSpec) {
	s.Cluster.Name = cmp.Or(next.Cluster.Name, s.Cluster.Name)
	s.Cluster.APIServerEndpoint = cmp.Or(next.Cluster.APIServerEndpoint, s.Cluster.APIServerEndpoint)
	s.Cluster.CertificateAuthority = cmp.Or(next.Cluster.CertificateAuthority, s.Cluster.CertificateAuthority)
	s.Cluster.CIDR = cmp.Or(next.Cluster.CIDR, s.Cluster.CIDR)
	s.Kubelet.Flags = append(s.Kubelet.Flags, next.Kubelet.Flags...)
	for key, later := range next.Kubelet.Config {
		// Only a mapping such as featureGates merges; any other value is replaced.
		if merged, err := jsonpatch.MergePatch(s.Kubelet.Config[key], later); err == nil && later[0] == '{' {
			next.Kubelet.Config[key] = merged
		}
	}
	s.Kubelet.Config = union(s.Kubelet.Config, next.Kubelet.Config)
	s.Containerd.BaseRuntimeSpec = union(s.Containerd.BaseRuntimeSpec, next.Containerd.BaseRuntimeSpec)
	s.Instance = union(s.Instance, next.Instance)
	s.FeatureGates = union(s.FeatureGates, next.FeatureGates)
}

func union[V any](earlier, later map[string]V) map[string]V {
	merged := map[string]V{}
	maps.Copy(merged, earlier)
	maps.Copy(merged, later)
	return merged
}
