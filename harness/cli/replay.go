package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/eksdrill/eksdrill/harness/internal/replay"
	"github.com/eksdrill/eksdrill/harness/internal/settings"
	"github.com/eksdrill/eksdrill/reports"
)

func replayCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "replay", Args: cobra.NoArgs,
		Short:   "Boot a node with your own aws-auth and user data, and say whether it joins",
		Example: "  kubectl -n kube-system get configmap aws-auth -o yaml | eksdrill replay --aws-auth -\n  eksdrill replay --user-data user-data.sh --cluster-ca ca.crt",
	}
	s := settings.Defaults()
	bind(command, s.BindLab, s.BindImage)
	var paths replay.Paths
	var out output
	flags := command.Flags()
	flags.StringVar(&paths.AWSAuth, "aws-auth", "", "a `file` with the aws-auth ConfigMap, or -")
	flags.StringVar(&paths.UserData, "user-data", "", "a `file` with the user data, or -")
	flags.StringVar(&paths.ClusterCA, "cluster-ca", "", "a `file` with the cluster's CA, which the user data must then carry")
	role := flags.String("node-role", "", "the node role's `ARN` (default: each role that aws-auth maps as a node)")
	asJSON := flags.Bool("json", false, "print the result as JSON")
	keep := flags.Bool("keep", false, "leave the lab up afterwards, until Ctrl-C")
	out.bind(command, "a `folder` for the result, the report and the logs")
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		ctx, stderr := command.Context(), command.ErrOrStderr()
		if s.Backend == settings.EKS {
			return errors.New("replay runs in a lab; on EKS, use `eksdrill run healthy-join --backend eks --user-data FILE`")
		}
		input, err := replay.Read(paths, *role)
		if err := errors.Join(err, s.Validate(), out.check()); err != nil {
			return err
		}
		session, err := replay.Run(ctx, s, input, stderr)
		if err != nil {
			return err
		}
		defer func() { err = cmp.Or(session.Close(context.WithoutCancel(ctx)), err) }()
		if err := printReplay(command.OutOrStdout(), session.Result, *asJSON); err != nil {
			return err
		}
		if out.dir != "" {
			if err := out.claim(); err != nil {
				return err
			}
			if err := session.Save(ctx, out.dir, commandLine()); err != nil {
				return err
			}
		}
		if *keep && session.Cluster != nil {
			shell := fmt.Sprintf("aws ssm send-command --document-name AWS-RunShellScript --instance-ids %s --parameters 'commands=journalctl -n 50'", session.Cluster.Nodes()[0].ID)
			if err := stayUp(ctx, stderr, session.Cluster.Connection, "kubectl get nodes,csr", shell); err != nil {
				return err
			}
		}
		return map[replay.Verdict]error{replay.Broken: finding, replay.Inconclusive: inconclusive}[session.Result.Verdict]
	}
	return command
}

func printReplay(out io.Writer, result replay.Result, asJSON bool) error {
	if !asJSON {
		_, err := io.WriteString(out, reports.Printable(result.String()))
		return err
	}
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}
