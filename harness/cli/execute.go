package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/eksdrill/eksdrill/harness/internal/runner"
	"github.com/eksdrill/eksdrill/harness/internal/suite"
	"github.com/eksdrill/eksdrill/internal/userdata"
	"github.com/eksdrill/eksdrill/reports"
)

// output is --out and --force.
type output struct {
	dir   string
	force bool
}

func (o *output) bind(command *cobra.Command, usage string) {
	command.Flags().StringVar(&o.dir, "out", "", usage)
	command.Flags().BoolVar(&o.force, "force", false, "replace the results that --out already holds")
}

// check refuses early what claim would refuse later, and changes nothing.
func (o *output) check(results ...string) error {
	if o.dir == "" || o.force {
		return nil
	}
	return runner.CheckFolder(o.dir, results...)
}

// claim makes the folder ready, and makes one up if none was given.
func (o *output) claim(results ...string) (*runner.Folder, error) {
	if o.dir == "" {
		const parent = "eksdrill-results"
		if err := os.MkdirAll(parent, 0o755); err != nil {
			return nil, fmt.Errorf("%w; choose a folder with --out", err)
		}
		o.dir = filepath.Join(parent, time.Now().Format("20060102-150405")+fmt.Sprint("-", os.Getpid()))
	}
	return runner.ClaimFolder(o.dir, o.force, results...)
}

func (f *trialFlags) execute(command *cobra.Command, specs []suite.Spec, sides []runner.Side, judge func([]reports.Run) reports.Report) error {
	ctx, stdout, stderr := command.Context(), command.OutOrStdout(), command.ErrOrStderr()
	var results []string
	for _, side := range sides {
		results = append(results, side.Name+".json")
	}
	results = append(results, runner.Renderings(len(sides) > 1)...)
	if err := f.check(results...); err != nil {
		return err
	}
	plan, err := runner.NewPlan(ctx, runner.Request{Settings: f.settings, Specs: specs, Sides: sides, Trials: f.trials, Parallel: f.parallel})
	if err != nil {
		return err
	}
	if f.dryRun {
		return plan.Describe(stdout)
	}
	if err := plan.Prepare(ctx, stderr); err != nil {
		return err
	}
	folder, err := f.claim(results...)
	if err != nil {
		return err
	}
	defer folder.Release() //nolint:errcheck // the results stand without it
	progress := newProgress(stderr, plan.Jobs)
	stopTelling := context.AfterFunc(ctx, func() { progress.say("Interrupted; cleaning up.") })
	runs, failed := plan.Execute(ctx, folder, commandLine(), progress)
	stopTelling()
	progress.close()
	if failed != nil && !runner.AnyMeasured(runs) {
		return failed
	}
	if !slices.ContainsFunc(runs, func(run reports.Run) bool { return len(run.Trials) > 0 }) {
		fmt.Fprintf(stderr, "eksdrill: interrupted before any trial had ended; %s is as it was\n", f.dir)
		return failure
	}
	report := judge(runs)
	if err := errors.Join(failed, reports.Render(f.dir, report), reports.Print(stdout, report)); err != nil {
		return err
	}
	var labSeconds float64
	for _, run := range runs {
		for _, trial := range run.Trials {
			labSeconds += trial.LabSeconds
		}
	}
	fmt.Fprintf(stdout, "%s of lab time in %s. Report: %s\n", reports.Duration(labSeconds), reports.Duration(runs[0].ElapsedSeconds), filepath.Join(f.dir, "report.html"))
	if ctx.Err() != nil {
		return failure
	}
	return exitFor(report)
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// commandLine is the command that repeats this one, into a new folder.
func commandLine() string {
	words := []string{filepath.Base(os.Args[0])}
	for i := 1; i < len(os.Args); i++ {
		switch word := os.Args[i]; {
		case word == "--out":
			i++
		case word == "--force" || strings.HasPrefix(word, "--out="):
		default:
			words = append(words, shellWord(word))
		}
	}
	return reports.Redact(strings.Join(words, " "))
}

func shellWord(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return userdata.Quote(word)
}
