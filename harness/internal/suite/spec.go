// Package suite is what the harness and the CLI both know about the Ginkgo
// specs: their labels, which of them a run includes, and how one is run alone.
package suite

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2"

	"github.com/eksdrill/eksdrill/harness/internal/boot"
	"github.com/eksdrill/eksdrill/harness/internal/image"
	"github.com/eksdrill/eksdrill/harness/internal/lab"
	"github.com/eksdrill/eksdrill/harness/internal/settings"
	"github.com/eksdrill/eksdrill/internal/eksami"
	"github.com/eksdrill/eksdrill/reports"
)

// Everything that has to be known of a spec before it runs is in its labels.
// These are their keys, as in "budget:30s", and those that have no value.
const (
	KeyScenario = "scenario"
	KeyRemedy   = "remedy"
	KeyImage    = "image"
	KeyFamily   = "family"
	KeyNeeds    = "needs"
	KeyBudget   = "budget"
	KeyAtLeast  = "at-least"
	KeyDeadline = "deadline"

	Extra          = "extra"
	Headline       = "headline"
	ImageSensitive = "image-sensitive"
	FixedByAWS     = "fixed-by-aws"
	Stall          = "stall"
	OwnUserData    = "own-user-data"
	NoRecovery     = "no-recovery"
	Heals          = "heals"
	Harmless       = "harmless"
)

// The needs that the harness itself acts on. Every need but AWSAuth is a lab's to meet.
const (
	AWSAuth       = "aws-auth"
	AccessEntries = "access-entry-removal"
	Webhook       = "webhook-outage"
)

// DefaultDeadline is how long a trial waits for recovery.
const DefaultDeadline = 20 * time.Minute

// A Spec is one trial's description.
type Spec struct {
	Scenario, Remedy, About string
	Labels                  []string
}

// SpecOf reads a Ginkgo report. A spec that Trial did not declare has no Remedy.
func SpecOf(report ginkgo.SpecReport) Spec {
	spec := Spec{Labels: report.Labels()}
	spec.Scenario, spec.Remedy = spec.value(KeyScenario), spec.value(KeyRemedy)
	for _, text := range report.ContainerHierarchyTexts {
		if about, found := strings.CutPrefix(text, spec.Scenario+": "); found {
			spec.About = about
		}
	}
	return spec
}

// Name is the trial's name on the command line.
func (s Spec) Name() string { return s.Scenario + "/" + s.Remedy }

// Has reports whether the spec has a label.
func (s Spec) Has(label string) bool { return slices.Contains(s.Labels, label) }

// Needs reports whether the spec declares a need.
func (s Spec) Needs(need string) bool { return s.Has(KeyNeeds + ":" + need) }

func (s Spec) values(key string) []string {
	var found []string
	for _, label := range s.Labels {
		if value, has := strings.CutPrefix(label, key+":"); has {
			found = append(found, value)
		}
	}
	return found
}

// value takes the innermost, so a trial's own overrides its scenario's.
func (s Spec) value(key string) string {
	found := append([]string{""}, s.values(key)...)
	return found[len(found)-1]
}

func (s Spec) duration(key string) time.Duration {
	d, _ := time.ParseDuration(s.value(key)) // zero if absent; Validate refuses any other mistake
	return d
}

// Validate refuses a label that should hold a time, and does not.
func (s Spec) Validate() error {
	for _, key := range []string{KeyBudget, KeyAtLeast, KeyDeadline} {
		if value := s.value(key); value != "" && s.duration(key) <= 0 {
			return fmt.Errorf("%s: its %s is %q, and must be a positive duration", s.Name(), key, value)
		}
	}
	return nil
}

// LaunchesNodes reports whether user data can matter to the trial.
func (s Spec) LaunchesNodes() bool { return !s.Needs(Webhook) }

func (s Spec) reportedImage() string { return cmp.Or(s.value(KeyImage), image.Default) }

// Image is the image to run on in a lab: the one chosen, or else one that takes the
// user's user data, or else that of the report.
func (s Spec) Image(chosen settings.Settings) string {
	document, _ := boot.Choose(chosen.UserData.Content, nil) // a mistake in it is reported elsewhere
	if chosen.Image != "" || document == nil || document.AnyFamily || !s.LaunchesNodes() {
		return cmp.Or(chosen.Image, s.reportedImage())
	}
	if reported, err := image.Load(s.reportedImage()); err == nil && reported.Family == document.Family {
		return s.reportedImage()
	}
	return string(document.Family)
}

// asReported reports whether the trial runs on the image, user data and rules of the original report.
func (s Spec) asReported(chosen settings.Settings) bool {
	ownUserData := chosen.UserData.Content != nil && s.LaunchesNodes()
	sameImage := strings.EqualFold(s.Image(chosen), s.reportedImage())
	return chosen.Backend != settings.EKS && chosen.Controller == "reported" && sameImage && !ownUserData
}

// Budget is the time allowed for recovery. On EKS an instance takes minutes to
// boot and a command seconds to arrive, so short budgets are four times as long
// there, and long ones three minutes longer.
func (s Spec) Budget(chosen settings.Settings) time.Duration {
	budget := s.duration(KeyBudget)
	switch own, set := chosen.Budgets[s.Name()]; {
	case set:
		return own
	case chosen.Backend != settings.EKS:
		return budget
	case budget > 5*time.Minute:
		return budget + 3*time.Minute
	}
	return 4 * budget
}

// Deadline is how long to wait for recovery, never less than the budget.
func (s Spec) Deadline(chosen settings.Settings) time.Duration {
	return max(cmp.Or(s.duration(KeyDeadline), DefaultDeadline), s.Budget(chosen))
}

// Expectation is what the trial asserts under these settings.
func (s Spec) Expectation(chosen settings.Settings) reports.Expectation {
	_, budgeted := chosen.Budgets[s.Name()]
	return reports.Expectation{
		NoRecovery:     s.Has(NoRecovery) && !budgeted,
		BudgetSeconds:  reports.Seconds(s.Budget(chosen)),
		AtLeastSeconds: reports.Seconds(s.duration(KeyAtLeast)),
		Immune:         s.Has(FixedByAWS) && chosen.Backend == settings.EKS,
		Heals:          s.Has(Heals),
		Harmless:       s.Has(Harmless),
		AsReported:     s.asReported(chosen),
	}
}

// Unmet says why the trial cannot run on a backend, with a family of image and a
// cluster that does or does not read aws-auth. It is "" if it can.
func (s Spec) Unmet(backend string, family eksami.Family, usesAWSAuth bool) string {
	for _, need := range s.values(KeyNeeds) {
		if need != AWSAuth && backend == settings.EKS {
			return "it needs what only a lab has: " + strings.ReplaceAll(need, "-", " ")
		}
	}
	if s.Needs(AWSAuth) && !usesAWSAuth {
		return "the cluster's authentication mode is API, which ignores aws-auth"
	}
	if only := s.value(KeyFamily); only != "" && only != string(family) {
		return "the fault has no meaning outside the " + only + " family"
	}
	return ""
}

// Record starts the trial's record.
func (s Spec) Record(chosen settings.Settings) reports.Trial {
	return reports.Trial{
		Scenario: s.Scenario, Remedy: s.Remedy, Backend: chosen.Backend, Image: s.Image(chosen),
		Expected: s.Expectation(chosen), DeadlineSeconds: reports.Seconds(s.Deadline(chosen)),
	}
}

// Programs lists what the specs need built, beyond what every lab runs.
func Programs(specs ...Spec) []string {
	if slices.ContainsFunc(specs, func(s Spec) bool { return s.Needs(Webhook) }) {
		return []string{lab.Webhook}
	}
	return nil
}
