package cli

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/eksdrill/eksdrill/harness/internal/runner"
	"github.com/eksdrill/eksdrill/reports"
)

func reportCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "report RUN.json [CANDIDATE.json]",
		Short: "Judge saved records again; with two, compare them",
		Args:  cobra.RangeArgs(1, 2),
	}
	var out output
	out.bind(command, "a `folder` for report.html, summary.md and junit.xml (default: print only)")
	margin := bindMargin(command)
	command.RunE = func(command *cobra.Command, paths []string) error {
		runs := make([]reports.Run, len(paths))
		for i, path := range paths {
			var err error
			if runs[i], err = reports.Load(path); err != nil {
				return err
			}
		}
		if len(runs) == 1 && command.Flags().Changed("margin") {
			return errors.New("--margin is for comparing two records")
		}
		var report reports.Report = runs[0]
		if len(runs) == 2 {
			report = reports.Compare(runs[0], runs[1], time.Duration(*margin))
		}
		if out.dir != "" {
			folder, err := out.claim(runner.Renderings(len(runs) == 2)...)
			if err != nil {
				return err
			}
			defer folder.Release() //nolint:errcheck // the results stand without it
			if err := reports.Render(out.dir, report); err != nil {
				return err
			}
			defer fmt.Fprintln(command.OutOrStdout(), "Report:", filepath.Join(out.dir, "report.html"))
		}
		return errors.Join(reports.Print(command.OutOrStdout(), report), exitFor(report))
	}
	return command
}
