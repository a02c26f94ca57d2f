package glue

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/eksdrill/eksdrill/fakes/node"
	"github.com/eksdrill/eksdrill/internal/trace"
)

// Bootstrap stands in for /etc/eks/bootstrap.sh of the last Amazon Linux 2 AMIs.
func Bootstrap(ctx context.Context, args []string) error {
	note(trace.Bootstrap)
	options, words := parseOptions(args)
	if len(words) == 0 || words[0] == "" {
		return errors.New("ERROR: cluster name is not defined!") //nolint:staticcheck // the script's words
	}
	option := func(name, variable string) string {
		value, given := options[name]
		delete(options, name)
		if !given {
			return os.Getenv(variable)
		}
		return value
	}
	details, err := standIn(ctx, node.Details{
		Name: words[0], Endpoint: option("apiserver-endpoint", "APISERVER_ENDPOINT"), CA: option("b64-cluster-ca", "B64_CLUSTER_CA"),
	})
	if err != nil {
		return err
	}
	join, encodedCA := membership{cluster: details.Name, endpoint: details.Endpoint}, details.CA
	extraArgs := option("kubelet-extra-args", "KUBELET_EXTRA_ARGS")
	if option("ip-family", "IP_FAMILY") == "ipv6" {
		return lacks("IPv6")
	}
	if file := option("containerd-config-file", "CONTAINERD_CONFIG_FILE"); file != "" {
		if err := run(ctx, "cp", file, "/etc/containerd/config.toml"); err != nil {
			return err
		}
	}
	for name, value := range options {
		note(trace.Unchecked, "bootstrap.sh --"+name+" "+value)
	}

	if join.self, err = describeSelf(ctx, metadataPatience); err != nil {
		return err
	}
	if join.endpoint == "" || encodedCA == "" {
		cluster, err := awaitCluster(ctx, join.self, join.cluster)
		if err != nil {
			return err
		}
		join.endpoint, encodedCA = aws.ToString(cluster.Endpoint), aws.ToString(cluster.CertificateAuthority.Data)
	}
	if join.ca, err = base64.StdEncoding.DecodeString(encodedCA); err != nil {
		return fmt.Errorf("--b64-cluster-ca: base64: invalid input: %w", err)
	}
	if join.nodeName, err = join.self.privateDNSName(ctx, patience{20, 6 * time.Second}); err != nil {
		return err
	}
	dropIn := "[Service]\nEnvironment='%s=%s'\n"
	if err := errors.Join(
		join.writeCredentials(),
		writeFile("/etc/systemd/system/kubelet.service.d/10-kubelet-args.conf", fmt.Appendf(nil, dropIn, "KUBELET_ARGS", strings.Join(join.kubeletFlags(), " ")), 0o644),
		writeFile("/etc/systemd/system/kubelet.service.d/30-kubelet-extra-args.conf", fmt.Appendf(nil, dropIn, "KUBELET_EXTRA_ARGS", extraArgs), 0o644),
	); err != nil {
		return err
	}
	for _, step := range []string{"daemon-reload", "enable --quiet --no-reload containerd kubelet", "restart containerd", "start kubelet"} {
		if err := run(ctx, "systemctl", strings.Fields(step)...); err != nil {
			return err
		}
	}
	return nil
}

// parseOptions splits arguments into "--name value" pairs and the other words.
func parseOptions(args []string) (options map[string]string, words []string) {
	options = map[string]string{}
	for i := 0; i < len(args); i++ {
		name, isOption := strings.CutPrefix(args[i], "--")
		if name, value, joined := strings.Cut(name, "="); isOption && joined {
			options[name] = value
		} else if isOption && i+1 < len(args) {
			i++
			options[name] = args[i]
		} else {
			words = append(words, args[i])
		}
	}
	return options, words
}
