package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/eksdrill/eksdrill/harness/internal/backend"
	"github.com/eksdrill/eksdrill/harness/internal/kind"
	"github.com/eksdrill/eksdrill/harness/internal/settings"
	"github.com/eksdrill/eksdrill/reports"
)

type leftover struct {
	text   string
	delete func(context.Context) error
}

func sweepCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "sweep", Args: cobra.NoArgs,
		Short: "List what killed runs left behind; with --delete, remove it",
		Long:  "List what killed runs left behind; with --delete, remove it.\nIt looks in the container engine or, with --cluster, on EKS. Runs that are alive are left alone.",
	}
	s := settings.Defaults()
	bind(command, s.BindCluster)
	command.Flags().StringVar(&s.Backend, "backend", s.Backend, "kind or eks (default: eks with --cluster, else kind if there is an engine)")
	command.Flags().Lookup("backend").DefValue = ""
	remove := command.Flags().Bool("delete", false, "remove what is listed")
	command.RunE = func(command *cobra.Command, _ []string) error {
		ctx, out := command.Context(), command.OutOrStdout()
		if s.Cluster != "" {
			s.Backend = settings.EKS
		}
		if err := s.Validate(); err != nil {
			return err
		}
		if hasEngine := s.Backend == settings.Local && kind.Check(ctx) == nil; s.Backend == settings.Local && !hasEngine {
			fmt.Fprintln(out, "Nothing to sweep: a local lab dies with its run, and there is no container engine. For EKS, pass --cluster NAME.")
			return nil
		}
		leftovers, err := findLeftovers(ctx, s)
		for _, found := range leftovers {
			prefix := ""
			if *remove {
				failed := found.delete(ctx)
				prefix, err = map[bool]string{true: "deleted ", false: "could not delete "}[failed == nil], errors.Join(err, failed)
			}
			fmt.Fprintln(out, prefix+reports.Printable(found.text))
		}
		if len(leftovers) == 0 && err == nil {
			fmt.Fprintln(out, "Nothing was left behind.")
		} else if len(leftovers) > 0 && !*remove {
			fmt.Fprintln(out, "Pass --delete to remove these.")
		}
		return err
	}
	return command
}

func findLeftovers(ctx context.Context, s settings.Settings) (found []leftover, err error) {
	if s.Backend != settings.EKS {
		labs, err := kind.Leftovers(ctx)
		for _, lab := range labs {
			found = append(found, leftover{fmt.Sprintf("kind cluster %s, with its network and %d containers", lab.Name, lab.Containers), lab.Delete})
		}
		return found, err
	}
	connection, err := backend.OpenEKS(ctx, s)
	if err != nil {
		return nil, err
	}
	resources, err := connection.Leftovers(ctx)
	for _, r := range resources {
		found = append(found, leftover{fmt.Sprintf("%s %s (run %s, expires %s)", r.Kind, r.Name, r.Owner.Run, r.Owner.Expires.Format(time.RFC3339)), r.Delete})
	}
	return found, err
}
