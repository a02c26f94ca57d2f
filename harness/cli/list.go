package cli

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/eksdrill/eksdrill/harness/internal/settings"
	"github.com/eksdrill/eksdrill/harness/internal/suite"
	"github.com/eksdrill/eksdrill/reports"
)

func listCommand() *cobra.Command {
	command := &cobra.Command{Use: "list [SCENARIO...]", Short: "List the scenarios and their remedies", ValidArgsFunction: completeTrials}
	filter := command.Flags().String("label-filter", "", "a Ginkgo label `expression`, such as 'headline && !stall'")
	command.RunE = func(command *cobra.Command, names []string) error {
		specs, err := suite.Select(suite.All(), names, *filter)
		if err != nil {
			return err
		}
		table := tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "TRIAL\tIMAGE\tEXPECTED\tLABELS")
		var about []string
		defaults := settings.Defaults()
		for _, spec := range specs {
			expectation := spec.Expectation(defaults)
			expected := expectation.Describe()
			if expectation.NoRecovery {
				expected += " in " + reports.Duration(spec.Deadline(defaults).Seconds())
			}
			labels := slices.DeleteFunc(slices.Clone(spec.Labels), func(label string) bool {
				isExpectation := label == suite.NoRecovery || label == suite.Heals || label == suite.Harmless
				hasValue := strings.Contains(label, ":") && !strings.HasPrefix(label, suite.KeyNeeds)
				return isExpectation || hasValue
			})
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", spec.Name(), spec.Image(defaults), expected, strings.Join(labels, " "))
			about = append(about, spec.Scenario+"\t"+spec.About)
		}
		fmt.Fprintf(table, "\n%s\n\n`eksdrill run` leaves out the trials labelled %s; name them, or pass --all.\n", strings.Join(slices.Compact(about), "\n"), suite.Extra)
		return table.Flush()
	}
	return command
}
