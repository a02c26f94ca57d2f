package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/eksdrill/eksdrill/fakes/ami"
	"github.com/eksdrill/eksdrill/fakes/cloud"
	"github.com/eksdrill/eksdrill/harness/internal/backend"
	"github.com/eksdrill/eksdrill/harness/internal/boot"
	"github.com/eksdrill/eksdrill/harness/internal/cluster"
	"github.com/eksdrill/eksdrill/harness/internal/eks"
	"github.com/eksdrill/eksdrill/harness/internal/image"
	"github.com/eksdrill/eksdrill/harness/internal/lab"
	"github.com/eksdrill/eksdrill/harness/internal/settings"
	"github.com/eksdrill/eksdrill/harness/internal/textfile"
	"github.com/eksdrill/eksdrill/reports"
)

// labNode is the name of up's launch template, and of the role in it.
const labNode = "lab-node"

func upCommand() *cobra.Command {
	command := &cobra.Command{Use: "up", Short: "Start a lab to poke at with kubectl and the aws CLI, until Ctrl-C", Args: cobra.NoArgs}
	s := settings.Defaults()
	bind(command, s.BindLab, s.BindImage)
	quirks := command.Flags().Bool("quirks", false, "have the habits of real AWS: throttling, eventual consistency, paging, a slow SSM agent and CNI")
	deny := command.Flags().StringSlice("deny", nil, "deny you these `actions`, such as ec2:RunInstances")
	out := command.Flags().String("out", "", "a `folder` for the lab's logs and a count of its AWS calls, written at the end")
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		ctx := command.Context()
		if s.Realtime = true; s.Backend == settings.EKS {
			return errors.New("up starts a lab: use --backend local or kind")
		}
		config, err := upConfig(s.Image, *quirks)
		if err := cmp.Or(err, s.Validate()); err != nil {
			return err
		}
		if err := backend.PrepareLab(ctx, &s, config.Images, []string{"kube-scheduler"}, command.ErrOrStderr()); err != nil {
			return err
		}
		connection, err := backend.StartLab(ctx, s, config)
		if err != nil {
			return err
		}
		defer func() {
			err = errors.Join(err, saveLab(context.WithoutCancel(ctx), connection.Lab, *out), connection.Lab.Close())
		}()
		if err := furnish(ctx, connection, config.Images[0], *deny); err != nil {
			return err
		}
		return stayUp(ctx, command.OutOrStdout(), connection, "aws ec2 run-instances --launch-template LaunchTemplateName="+labNode+" --count 1", "kubectl get nodes,csr")
	}
	return command
}

// upConfig has the chosen image first, then the built-in ones.
func upConfig(chosen string, quirks bool) (config lab.Config, err error) {
	references := []string{cmp.Or(chosen, image.Default)}
	for _, builtin := range ami.Builtins() {
		references = append(references, builtin.Name)
	}
	for _, reference := range references {
		loaded, err := image.Load(reference)
		if err != nil {
			return config, err
		}
		if !slices.ContainsFunc(config.Images, func(i image.Image) bool { return i.Name == loaded.Name }) {
			config.Images = append(config.Images, loaded)
		}
	}
	if quirks {
		config.Quirks, config.CNIDelay = cloud.Quirks{Consistency: time.Second, AgentDelay: 8 * time.Second, ThrottleEvery: 7, PageSize: 2}, 10*time.Second
	}
	return config, nil
}

// furnish gives the lab a node role that may join, and a launch template that uses it.
func furnish(ctx context.Context, c backend.Connection, chosen image.Image, deny []string) error {
	err := cmp.Or(
		c.Admit(ctx, eks.Owner{}, c.RoleARN(labNode)),
		cluster.CreateTemplate(ctx, c.EC2, labNode, lab.ImageID(chosen), labNode, boot.Script{Cluster: c.Details()}.Parts(chosen.Family)),
	)
	for _, action := range deny {
		service, name, _ := strings.Cut(action, ":")
		_, failed := c.Lab.Inject(ctx, cloud.Fault{Call: cloud.Call{Caller: lab.AdminUser, Service: service, Action: name}, Effect: cloud.Deny})
		err = cmp.Or(err, failed)
	}
	return err
}

// stayUp prints how to reach a lab, as shell commands, and returns at Ctrl-C.
func stayUp(ctx context.Context, out io.Writer, c backend.Connection, examples ...string) error {
	// A file with no name: it holds a key, and must not outlive this process however that ends.
	kubeconfig, err := os.CreateTemp("", "eksdrill-")
	if err != nil {
		return err
	}
	defer kubeconfig.Close()
	if err := os.Remove(kubeconfig.Name()); err != nil {
		return err
	}
	if _, err := kubeconfig.Write(lab.Kubeconfig(c.Endpoint, c.REST.CAData, c.Lab.Admin)); err != nil {
		return err
	}
	fmt.Fprintf(out, `# Cluster %s is up. In another shell:
unset AWS_PROFILE AWS_SESSION_TOKEN
export KUBECONFIG=/proc/%d/fd/%d
export AWS_ENDPOINT_URL=%s
export AWS_REGION=%s
export AWS_DEFAULT_REGION=%[5]s
export AWS_ACCESS_KEY_ID=%[6]s
export AWS_SECRET_ACCESS_KEY=%[7]s
export AWS_EC2_METADATA_DISABLED=true
# Then, for instance:
#   %[8]s
# Ctrl-C ends the lab.
`, c.Name, os.Getpid(), kubeconfig.Fd(), c.Lab.AWSEndpoint, lab.Region, c.Lab.Credentials.AccessKeyID, c.Lab.Credentials.SecretAccessKey, strings.Join(examples, "\n#   "))
	return c.Lab.Wait(ctx)
}

func saveLab(ctx context.Context, client *lab.Client, dir string) error {
	if dir == "" {
		return nil
	}
	logs, err := client.Logs(ctx, true)
	calls, callsErr := client.Calls(ctx)
	if err := cmp.Or(err, callsErr); err != nil {
		return err
	}
	for _, call := range slices.SortedFunc(maps.Keys(calls), func(a, b cloud.Call) int { return cmp.Compare(fmt.Sprint(a), fmt.Sprint(b)) }) {
		logs["aws-calls"] += fmt.Sprintf("%s %s:%s %d\n", call.Caller, call.Service, call.Action, calls[call])
	}
	files := map[string]string{}
	for name, log := range logs {
		files[name+".log"] = reports.Redact(log)
	}
	return textfile.WriteAll(dir, files)
}
