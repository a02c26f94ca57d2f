package glue

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/eksdrill/eksdrill/fakes/node"
	"github.com/eksdrill/eksdrill/internal/trace"
	"github.com/eksdrill/eksdrill/internal/userdata"
)

// Nodeadm stands in for "nodeadm init" of the Amazon Linux 2023 AMIs.
func Nodeadm(ctx context.Context, args []string) error {
	flags := pflag.NewFlagSet("nodeadm", pflag.ContinueOnError)
	skip := flags.StringSliceP("skip", "s", nil, "phases to skip")
	sources := flags.StringSliceP("config-source", "c", []string{"imds://user-data"}, "where the NodeConfig is")
	flags.String("config-cache", "", "unused: the NodeConfig is read afresh")
	if flags.Parse(args) != nil || flags.Arg(0) != "init" {
		return lacks("nodeadm " + strings.Join(args, " "))
	}
	// A NodeConfig that a script has dropped in since the config phase counts too.
	if dropIns, _ := filepath.Glob("/etc/eks/nodeadm.d/*"); !slices.Contains(*skip, "config") || dropIns != nil {
		if err := configureNode(ctx, *sources); err != nil {
			return err
		}
	}
	if slices.Contains(*skip, "run") {
		return nil
	}
	verb := "start"
	if restartsDaemons() {
		verb = "restart"
	}
	if err := run(ctx, "systemctl", verb, "containerd"); err != nil {
		return err
	}
	return run(ctx, "systemctl", verb, "kubelet")
}

var buildTime = regexp.MustCompile(`BUILD_TIME="(.*)"`)

// restartsDaemons reports whether the image's nodeadm restarts daemons that are
// running, as it has since release v20260520. An image with no date is a new one.
func restartsDaemons() bool {
	release, _ := os.ReadFile("/etc/eks/release")
	match := buildTime.FindSubmatch(release)
	if match == nil {
		return true
	}
	built, err := time.Parse(time.UnixDate, string(match[1]))
	return err != nil || built.After(time.Date(2026, time.May, 20, 0, 0, 0, 0, time.UTC))
}

func configureNode(ctx context.Context, sources []string) error {
	var parts []userdata.Part
	fromFile := false
	for _, source := range sources {
		found, err := readConfigSource(ctx, source)
		if err != nil {
			return err
		}
		parts = append(parts, found...)
		fromFile = fromFile || len(found) > 0 && strings.HasPrefix(source, "file://")
	}
	spec, containerd, err := userdata.MergeNodeConfigs(parts)
	if err != nil {
		return err
	}
	if err := validate(spec); err != nil {
		return err
	}
	details := node.Details{Name: spec.Cluster.Name, Endpoint: spec.Cluster.APIServerEndpoint, CA: spec.Cluster.CertificateAuthority}
	if fromFile { // a NodeConfig in the user data itself has been given the lab's details already
		if details, err = standIn(ctx, details); err != nil {
			return err
		}
	}
	join := membership{cluster: details.Name, endpoint: details.Endpoint}
	if join.ca, err = base64.StdEncoding.DecodeString(details.CA); err != nil {
		return fmt.Errorf("failed to decode node config: certificateAuthority: %w", err)
	}
	if join.self, err = describeSelf(ctx, metadataPatience); err != nil {
		return err
	}
	join.nodeName = join.self.InstanceID
	if !spec.FeatureGates["InstanceIdNodeName"] {
		if join.nodeName, err = join.self.privateDNSName(ctx, patience{40, 15 * time.Second}); err != nil {
			return err
		}
	}

	spec.Kubelet.Config["apiVersion"] = json.RawMessage(`"kubelet.config.k8s.io/v1beta1"`)
	spec.Kubelet.Config["kind"] = json.RawMessage(`"KubeletConfiguration"`)
	kubeletConfig, err := json.Marshal(spec.Kubelet.Config)
	files := []string{"--config=/etc/kubernetes/kubelet/config.json", "--config-dir=/etc/kubernetes/kubelet/config.json.d", "--kubeconfig=" + kubeconfig}
	failures := []error{
		err,
		join.writeCredentials(),
		writeFile("/etc/kubernetes/kubelet/config.json.d/40-nodeadm.conf", kubeletConfig, 0o644),
		writeFile("/etc/eks/kubelet/environment", fmt.Appendf(nil, "NODEADM_KUBELET_ARGS=%s\n", strings.Join(slices.Concat(files, join.kubeletFlags(), spec.Kubelet.Flags), " ")), 0o644),
	}
	for i, config := range containerd {
		// nodeadm merges these into its own file, so they are read in its version.
		if !strings.HasPrefix(strings.TrimSpace(config), "version") {
			config = fmt.Sprintf("version = %d\n%s", containerdVersion(config), config)
		}
		failures = append(failures, writeFile(fmt.Sprintf("/etc/containerd/config.d/%02d-nodeadm.toml", i), []byte(config), 0o644))
	}
	return errors.Join(failures...)
}

func containerdVersion(config string) int {
	if strings.Contains(config, "io.containerd.cri.v1") {
		return 3
	}
	return 2
}

func readConfigSource(ctx context.Context, source string) ([]userdata.Part, error) {
	path, isFile := strings.CutPrefix(source, "file://")
	if !isFile {
		return readUserData(ctx)
	}
	paths := []string{path}
	if strings.HasSuffix(path, "/") {
		paths, _ = filepath.Glob(path + "*")
	}
	var parts []userdata.Part
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		found, err := userdata.Parse(content)
		if err != nil {
			return nil, err
		}
		parts = append(parts, found...)
	}
	return parts, nil
}

func validate(spec userdata.NodeSpec) error {
	for _, field := range [][2]string{
		{"Name", spec.Cluster.Name},
		{"Apiserver endpoint", spec.Cluster.APIServerEndpoint},
		{"Certificate authority", spec.Cluster.CertificateAuthority},
		{"CIDR", spec.Cluster.CIDR},
	} {
		if field[1] == "" {
			return fmt.Errorf("%s is missing in cluster configuration", field[0])
		}
	}
	if strings.Contains(spec.Cluster.CIDR, ":") {
		return lacks("IPv6")
	}
	for key := range spec.Instance {
		note(trace.Unchecked, "NodeConfig: instance."+key)
	}
	if len(spec.Containerd.BaseRuntimeSpec) > 0 {
		note(trace.Unchecked, "NodeConfig: containerd.baseRuntimeSpec")
	}
	for gate := range spec.FeatureGates {
		if gate != "InstanceIdNodeName" {
			note(trace.Unchecked, "NodeConfig: featureGates."+gate)
		}
	}
	return nil
}
