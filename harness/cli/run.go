package cli

import (
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/eksdrill/eksdrill/harness/internal/runner"
	"github.com/eksdrill/eksdrill/harness/internal/settings"
	"github.com/eksdrill/eksdrill/harness/internal/suite"
	"github.com/eksdrill/eksdrill/reports"
)

// trialFlags are the flags of run, which compare has too.
type trialFlags struct {
	output
	settings         settings.Settings
	trials, parallel int
	filter           string
	dryRun           bool
}

func newTrialFlags(command *cobra.Command, trials int) *trialFlags {
	f := &trialFlags{settings: settings.Defaults()}
	bind(command, f.settings.BindTrials)
	f.bind(command, "a `folder` for the records, reports and logs (default: a new one under eksdrill-results)")
	flags := command.Flags()
	flags.IntVar(&f.trials, "trials", trials, "how many times to run each trial")
	flags.IntVar(&f.parallel, "parallel", 0, "how many trials to run at once (default: as the cores allow)")
	flags.StringVar(&f.filter, "label-filter", "", "a Ginkgo label `expression`, such as 'headline && !stall'")
	flags.BoolVar(&f.dryRun, "dry-run", false, "print what would run, and for how long")
	command.ValidArgsFunction = completeTrials
	return f
}

func completeTrials(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var names []string
	for _, spec := range suite.All() {
		names = append(names, spec.Scenario, spec.Name())
	}
	slices.Sort(names)
	return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
}

// choose checks the flags, and picks the trials: those named or filtered, or else the usual ones.
func (f *trialFlags) choose(names []string, usual string) ([]suite.Spec, error) {
	if err := f.settings.Validate(); err != nil {
		return nil, err
	}
	if f.trials < 1 || f.trials > runner.MaxTrials || f.parallel < 0 {
		return nil, fmt.Errorf("--trials must be from 1 to %d, and --parallel not negative", runner.MaxTrials)
	}
	all, filter := suite.All(), f.filter
	if len(names) == 0 && filter == "" && !f.settings.All {
		filter = usual
	}
	specs, err := suite.Select(all, names, filter)
	if err != nil {
		return nil, err
	}
	if f.settings.Check.Path != "" && !slices.ContainsFunc(specs, func(s suite.Spec) bool { return s.Has(suite.OwnUserData) }) {
		return nil, errors.New("--check applies to healthy-join, which is not among the trials")
	}
	if f.settings.UserData.Path != "" && !slices.ContainsFunc(specs, suite.Spec.LaunchesNodes) {
		return nil, errors.New("--user-data applies to trials that launch a node, and none of these does")
	}
	return specs, suite.CheckBudgets(all, f.settings.Budgets)
}

func runCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "run [SCENARIO[/REMEDY]...]",
		Short:   "Reproduce failures, and check each recovery against its time limit",
		Example: "  eksdrill run\n  eksdrill run duplicate-aws-auth/fix-only\n  eksdrill run --label-filter headline --image ./my-image",
	}
	f := newTrialFlags(command, 1)
	bind(command, f.settings.BindImage)
	command.RunE = func(command *cobra.Command, names []string) error {
		specs, err := f.choose(names, suite.DefaultFilter(f.settings))
		if err != nil {
			return err
		}
		sides := []runner.Side{{Name: "run", Image: f.settings.Image}}
		return f.execute(command, specs, sides, func(runs []reports.Run) reports.Report { return runs[0] })
	}
	return command
}

func compareCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "compare [SCENARIO[/REMEDY]...] --baseline IMAGE --candidate IMAGE",
		Short:   "Say whether an image is a regression",
		Example: "  eksdrill compare --baseline al2023 --candidate ./my-image --user-data user-data.mime",
	}
	f := newTrialFlags(command, 6)
	sides := []runner.Side{{Name: "baseline"}, {Name: "candidate"}}
	command.Flags().StringVar(&sides[0].Image, "baseline", "", "the `image` in use")
	command.Flags().StringVar(&sides[1].Image, "candidate", "", "the `image` to roll out")
	bind(command, func(flags *flag.FlagSet) {
		flags.Var(&sides[0].UserData, "baseline-user-data", "a `file` with the user data of the baseline alone")
		flags.Var(&sides[1].UserData, "candidate-user-data", "a `file` with the user data of the candidate alone")
	})
	_ = command.Flags().MarkHidden("budget") // it exists, so that it can be refused with the reason
	margin := bindMargin(command)
	command.RunE = func(command *cobra.Command, names []string) error {
		if err := checkSides(f.settings, sides[0], sides[1]); err != nil {
			return err
		}
		usual := suite.ImageSensitive
		if !slices.ContainsFunc(suite.All(), func(s suite.Spec) bool { return s.Has(usual) }) {
			usual = suite.DefaultFilter(f.settings) // a user's own scenarios
		}
		specs, err := f.choose(names, usual)
		if err != nil {
			return err
		}
		return f.execute(command, specs, sides, func(runs []reports.Run) reports.Report {
			return reports.Compare(runs[0], runs[1], time.Duration(*margin))
		})
	}
	return command
}

func checkSides(s settings.Settings, baseline, candidate runner.Side) error {
	ownUserData := baseline.UserData.Path != "" || candidate.UserData.Path != ""
	switch {
	case (baseline.Image == "") != (candidate.Image == "") || baseline.Image == "" && !ownUserData:
		return errors.New("compare needs --baseline IMAGE and --candidate IMAGE, or other user data for a side, as with --candidate-user-data FILE")
	case s.UserData.Path != "" && baseline.UserData.Path != "" && candidate.UserData.Path != "":
		return errors.New("neither side would get --user-data, as each has its own")
	case len(s.Budgets) > 0:
		return errors.New("compare goes by the difference between the sides, and has no use for --budget; set --margin, or use `eksdrill run`")
	}
	return nil
}

// A margin is a positive duration.
type margin time.Duration

func (m *margin) String() string { return time.Duration(*m).String() }
func (*margin) Type() string     { return "duration" }

func (m *margin) Set(value string) error {
	d, err := time.ParseDuration(strings.TrimSpace(value))
	if err != nil || d <= 0 {
		return errors.New("it must be a positive duration, such as 30s")
	}
	*m = margin(d)
	return nil
}

func bindMargin(command *cobra.Command) *margin {
	m := margin(reports.DefaultMargin)
	command.Flags().Var(&m, "margin", "the least difference in time out of service that counts as a regression")
	return &m
}
