// Package cli is the eksdrill command, for whichever scenarios the program imports.
package cli

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/klog/v2"

	"github.com/eksdrill/eksdrill/harness/internal/backend"
	"github.com/eksdrill/eksdrill/harness/internal/runner"
	"github.com/eksdrill/eksdrill/harness/internal/settings"
	"github.com/eksdrill/eksdrill/harness/internal/suite"
	"github.com/eksdrill/eksdrill/reports"
)

// An exitCode is a command's result, which it has explained already.
type exitCode int

const (
	finding      exitCode = 1
	failure      exitCode = 2
	inconclusive exitCode = 3
)

func (c exitCode) Error() string { return fmt.Sprint("exit status ", int(c)) }

// Main runs the command line, and exits. It has to be all that main does: the
// program runs itself again for each trial and each lab.
func Main() {
	backend.Supervise()
	klog.SetLogger(logr.Discard()) // client-go's own lines; errors reach the user as errors
	var err error
	if os.Getenv(suite.ChildVariable) != "" {
		err = suite.RunChild()
	} else {
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
		context.AfterFunc(ctx, stop) // a second Ctrl-C ends this process at once
		// A reader that goes away, as head does, must not cost the run its record.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
		err = rootCommand().ExecuteContext(ctx)
		// Whatever failed after Ctrl-C may have failed of it.
		if _, explained := errors.AsType[exitCode](err); err != nil && !explained && ctx.Err() != nil && !errors.Is(err, runner.ErrCleanUp) {
			err = errors.New("interrupted")
		}
	}
	code, explained := errors.AsType[exitCode](err)
	if err != nil && !explained {
		fmt.Fprintln(os.Stderr, "eksdrill:", reports.Printable(reports.Redact(err.Error())))
		code = failure
	}
	os.Exit(int(code))
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "eksdrill",
		Short:         "Reproduce EKS node failures with the real Kubernetes programs, and measure recovery",
		Long:          "Reproduce EKS node failures with the real Kubernetes programs, and measure recovery.\n\nExit codes: 0 as expected, 1 a finding, 2 wrong usage or the harness failed, 3 inconclusive.\nEach flag can also be given as a variable: --image as EKSDRILL_IMAGE.",
		Version:       runner.Version(),
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRunE: func(command *cobra.Command, _ []string) (err error) {
			command.Flags().VisitAll(func(f *pflag.Flag) {
				if !f.Changed && f.Name != "help" && f.Name != "version" {
					err = errors.Join(err, settings.FromEnvironment(f.Name, f.Value.Set))
				}
			})
			return err
		},
	}
	root.SetFlagErrorFunc(func(command *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, command.CommandPath())
	})
	root.AddCommand(runCommand(), listCommand(), compareCommand(), reportCommand(), replayCommand(), upCommand(), sweepCommand(), doctorCommand(), &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		Run: func(command *cobra.Command, _ []string) {
			fmt.Fprintln(command.OutOrStdout(), "eksdrill", runner.Version())
		},
	})
	root.SetOut(lenientOutput{os.Stdout})
	for _, command := range root.Commands() {
		guardInputs(command)
	}
	return root
}

// lenientOutput takes it for no failure that its reader has gone.
type lenientOutput struct{ io.Writer }

func (o lenientOutput) Write(p []byte) (int, error) {
	written, err := o.Writer.Write(p)
	if errors.Is(err, syscall.EPIPE) {
		return len(p), nil
	}
	return written, err
}

// guardInputs keeps a flag that names an input from dropping one in silence.
func guardInputs(command *cobra.Command) {
	const inputs = "aws-auth baseline baseline-user-data candidate candidate-user-data " +
		"check cluster cluster-ca image launch-template node-role user-data"
	for name := range strings.FieldsSeq(inputs) {
		if f := command.Flags().Lookup(name); f != nil && f.Value.Type() != "stringArray" {
			f.Value = &oneInput{Value: f.Value, name: name}
		}
	}
}

// oneInput refuses an empty value, which is what an unset shell variable gives, and a second value.
type oneInput struct {
	pflag.Value
	name, given string
}

func (o *oneInput) Set(value string) error {
	switch {
	case strings.TrimSpace(value) == "":
		return errors.New("it is empty; give a value, or leave the flag out")
	case o.given != "" && o.given != value:
		return fmt.Errorf("--%s takes one value, and has %q already", o.name, o.given)
	}
	o.given = value
	return o.Value.Set(value)
}

// bind gives a command the flags that the settings define, which go test shares.
func bind(command *cobra.Command, groups ...func(*flag.FlagSet)) {
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	for _, define := range groups {
		define(flags)
	}
	command.Flags().AddGoFlagSet(flags)
	// These fail only for a flag that the command does not have.
	_ = command.RegisterFlagCompletionFunc("backend", cobra.FixedCompletions([]string{settings.Local, settings.Kind, settings.EKS}, cobra.ShellCompDirectiveNoFileComp))
}

func exitFor(report reports.Report) error {
	if comparison, ok := report.(reports.Comparison); ok {
		return map[reports.Verdict]error{reports.Regression: finding, reports.Inconclusive: inconclusive}[comparison.Verdict]
	}
	status, _ := report.(reports.Run).Judge()
	return map[reports.Status]error{
		reports.Finding: finding, reports.Broken: failure,
		reports.NotRun: inconclusive, reports.Unclear: inconclusive,
	}[status]
}
