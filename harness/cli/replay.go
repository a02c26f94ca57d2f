package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/eksdrill/eksdrill/harness/internal/backend"
	"github.com/eksdrill/eksdrill/harness/internal/diagnose"
	"github.com/eksdrill/eksdrill/harness/internal/replay"
	"github.com/eksdrill/eksdrill/harness/internal/runner"
	"github.com/eksdrill/eksdrill/harness/internal/settings"
	"github.com/eksdrill/eksdrill/harness/internal/textfile"
	"github.com/eksdrill/eksdrill/reports"
)

func replayCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "replay", Args: cobra.NoArgs,
		Short:   "Boot a node with your own aws-auth and user data, and say whether it joins",
		Example: "  kubectl -n kube-system get configmap aws-auth -o yaml | eksdrill replay --aws-auth -\n  eksdrill replay --user-data user-data.sh --cluster-ca ca.crt",
	}
	s := settings.Defaults()
	bind(command, s.BindLab, s.BindImage, s.BindSecrets)
	var paths replay.Paths
	var out output
	flags := command.Flags()
	flags.StringVar(&paths.AWSAuth, "aws-auth", "", "a `file` with the aws-auth ConfigMap, or -")
	flags.StringVar(&paths.UserData, "user-data", "", "a `file` with the user data, or -")
	flags.StringVar(&paths.ClusterCA, "cluster-ca", "", "a `file` with the cluster's CA, which the user data must then carry")
	roles := flags.StringArray("node-role", nil, "a node role's `ARN`; may be repeated (default: each role that aws-auth maps as a node)")
	asJSON := flags.Bool("json", false, "print the result as JSON")
	keep := flags.Bool("keep", false, "leave the lab up afterwards, until Ctrl-C")
	out.bind(command, "a `folder` for the result, the report and the logs")
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		ctx, stderr := command.Context(), command.ErrOrStderr()
		if s.Backend == settings.EKS {
			return errors.New("replay runs in a lab; on EKS, use `eksdrill run healthy-join --backend eks --user-data FILE`")
		}
		input, err := replay.Read(paths, *roles)
		if err := errors.Join(err, s.Validate(), out.check(replayResults()...)); err != nil {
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
			if err := saveReplay(ctx, session, out); err != nil {
				return err
			}
		}
		if c := session.Trial.Cluster; *keep && c != nil {
			shell := fmt.Sprintf("aws ssm send-command --document-name AWS-RunShellScript --instance-ids %s --parameters 'commands=journalctl -n 50'", c.Nodes()[0].ID)
			if err := stayUp(ctx, stderr, backend.Connection{Cluster: c.API, Lab: session.Trial.Lab}, "kubectl get nodes,csr", shell); err != nil {
				return err
			}
		}
		return map[diagnose.Verdict]error{diagnose.Broken: finding, diagnose.Inconclusive: inconclusive}[session.Result.Verdict]
	}
	return command
}

func replayResults() []string {
	return append([]string{"replay.json", "run.json"}, runner.Renderings(false)...)
}

// saveReplay writes replay.json and, if a lab ran, its record, reports and logs.
func saveReplay(ctx context.Context, session *replay.Session, out output) error {
	folder, err := out.claim(replayResults()...)
	if err != nil {
		return err
	}
	defer folder.Release() //nolint:errcheck // the results stand without it
	var result strings.Builder
	if err := printReplay(&result, session.Result, true); err != nil {
		return err
	}
	if err := textfile.WriteAll(out.dir, map[string]string{"replay.json": result.String()}); err != nil {
		return err
	}
	record, path := filepath.Join(out.dir, "run.json"), folder.StagedLogs("replay.none")
	run, ran := session.Record(ctx, path, commandLine())
	if !ran { // an earlier replay's record would pass for this one's
		return errors.Join(folder.Accept(&reports.Trial{}), os.RemoveAll(record))
	}
	return errors.Join(folder.Accept(&run.Trials[0]), run.Save(record), reports.Render(out.dir, run))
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
