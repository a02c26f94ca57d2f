package suite

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"

	"github.com/eksdrill/eksdrill/harness/internal/settings"
)

// All lists the trials that this binary carries, by scenario. A scenario of the
// default set comes before an extra one.
func All() []Spec {
	reports := ginkgo.PreviewSpecs("eksdrill").SpecReports
	slices.SortStableFunc(reports, func(a, b types.SpecReport) int {
		return cmp.Or(strings.Compare(a.FileName(), b.FileName()), a.LineNumber()-b.LineNumber())
	})
	var usual, extra []Spec
	for _, report := range reports {
		if spec := SpecOf(report); spec.Remedy != "" && spec.Has(Extra) {
			extra = append(extra, spec)
		} else if spec.Remedy != "" {
			usual = append(usual, spec)
		}
	}
	return append(usual, extra...)
}

// DefaultFilter is the label filter of a run that names no trials.
func DefaultFilter(chosen settings.Settings) string {
	switch {
	case chosen.All:
		return ""
	case chosen.Backend == settings.EKS:
		return "!" + Extra + " && !" + Stall
	}
	return "!" + Extra
}

// Select picks the trials that have one of the names, if any are given, and pass the filter.
func Select(all []Spec, names []string, filter string) ([]Spec, error) {
	passes, err := types.ParseLabelFilter(filter)
	if err != nil {
		return nil, fmt.Errorf("--label-filter %q is not an expression such as 'headline && !stall'", filter)
	}
	named := func(spec Spec) func(string) bool {
		return func(name string) bool { return name == spec.Scenario || name == spec.Name() }
	}
	for _, name := range names {
		if !slices.ContainsFunc(all, func(spec Spec) bool { return named(spec)(name) }) {
			return nil, unknown(all, name)
		}
	}
	selected := slices.DeleteFunc(slices.Clone(all), func(spec Spec) bool {
		return len(names) > 0 && !slices.ContainsFunc(names, named(spec)) || !passes(spec.Labels)
	})
	if len(selected) == 0 {
		return nil, errors.New("no trial is selected; `eksdrill list` shows them with their labels")
	}
	return selected, nil
}

// CheckBudgets refuses a budget for a trial that does not exist.
func CheckBudgets(all []Spec, budgets settings.Budgets) error {
	for _, name := range slices.Sorted(maps.Keys(budgets)) {
		if !slices.ContainsFunc(all, func(spec Spec) bool { return spec.Name() == name }) {
			return fmt.Errorf("--budget: %w", unknown(all, name))
		}
	}
	return nil
}

func unknown(all []Spec, name string) error {
	scenario, remedy, _ := strings.Cut(name, "/")
	var scenarios, remedies []string
	for _, spec := range all {
		if scenarios = append(scenarios, spec.Scenario); spec.Scenario == scenario {
			remedies = append(remedies, spec.Remedy)
		}
	}
	if remedies != nil {
		return fmt.Errorf("%s has no remedy %q; it has %s", scenario, remedy, strings.Join(remedies, ", "))
	}
	return fmt.Errorf("unknown scenario %q; there are %s", scenario, strings.Join(slices.Compact(scenarios), ", "))
}
