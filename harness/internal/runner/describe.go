package runner

import (
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/eksdrill/eksdrill/harness/internal/suite"
)

// What a trial on EKS is planned to take besides its recovery: two boots of about
// two and a half minutes, a minute of symptom, and half a minute each of passing
// probes and of cleaning up. No trial has been timed on AWS.
const (
	plannedBoot   = 150 * time.Second
	plannedOthers = 2 * time.Minute
)

// planned is how long a job takes on EKS if it uses up its budget.
func (j Job) planned() time.Duration {
	switch {
	case j.Skip != "":
		return 0
	case j.Spec.Has(suite.OwnUserData):
		return j.Spec.Budget(j.Settings) + time.Minute
	case j.Spec.Has(suite.NoRecovery):
		return 2*plannedBoot + plannedOthers + j.Spec.Deadline(j.Settings)
	}
	return 2*plannedBoot + plannedOthers + j.Spec.Budget(j.Settings)
}

// Length is how long the plan takes on EKS, scheduled as Run would.
func (p *Plan) Length() time.Duration {
	slots := make([]time.Duration, p.Parallel) // when each is free, earliest first
	for _, job := range p.Jobs {
		if job.Alone {
			slots = slices.Repeat([]time.Duration{slices.Max(slots) + job.planned()}, p.Parallel)
		} else {
			slots[0] += job.planned()
		}
		slices.Sort(slots)
	}
	return slots[len(slots)-1]
}

// Describe prints what Execute would do.
func (p *Plan) Describe(out io.Writer) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for i, launch := range p.launches {
		fmt.Fprintf(table, "%s: %s (%s) on %s in %s, as role %s\n", p.Sides[i].Name, launch.AMI, launch.AMIName, launch.InstanceType, launch.Subnet, p.Settings.NodeRole)
		for _, replaced := range launch.Replaced {
			fmt.Fprintln(table, "  replaces", replaced)
		}
	}
	fmt.Fprintln(table, "TRIAL\tIMAGE\tREPEATS\tEACH")
	toRun := 0
	for _, job := range p.Jobs[:len(p.Jobs)/p.Trials] {
		each := "a lab of its own"
		switch {
		case job.Skip != "":
			each = "skipped: " + job.Skip
		case p.cluster != nil:
			each = fmt.Sprintf("up to 3 instances, %.0f minutes", job.planned().Minutes())
			if job.Spec.Has(suite.OwnUserData) {
				each = fmt.Sprintf("1 instance, %.0f minutes", job.planned().Minutes())
			} else if job.Alone {
				each += ", alone"
			}
		}
		if job.Skip == "" {
			toRun += p.Trials
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\n", job.Spec.Name(), job.Image, p.Trials, each)
	}
	fmt.Fprintf(table, "Trials to run: %d, up to %d at a time.", toRun, p.Parallel)
	if p.cluster != nil {
		fmt.Fprintf(table, " Planned to take %.0f minutes, with at most %d instances at once, each of which ends itself after %s.", p.Length().Minutes(), p.Settings.MaxInstances, p.Settings.Expiry)
	}
	fmt.Fprintln(table, " Nothing was started.")
	return table.Flush()
}
