package harness

import (
	"context"
	"time"

	"github.com/onsi/ginkgo/v2"

	"github.com/eksdrill/eksdrill/harness/internal/settings"
	"github.com/eksdrill/eksdrill/harness/internal/suite"
)

// A Trait is a Ginkgo label that says something of a scenario or a trial. Any
// other label works as a Trait too, to select by.
type Trait string

// Traits are those of a whole scenario.
type Traits []Trait

// The traits that choose which runs include a trial, and how they treat it.
const (
	// Extra leaves it out of the default set.
	Extra Trait = suite.Extra
	// Headline marks the one trial that stands for a documented failure.
	Headline Trait = suite.Headline
	// ImageSensitive puts it into the default set of `eksdrill compare`.
	ImageSensitive Trait = suite.ImageSensitive
	// FixedByAWS makes it a finding if the symptom appears on EKS at all.
	FixedByAWS Trait = suite.FixedByAWS
	// TakesUserData marks a trial that calls [Drill.Join], for --check.
	TakesUserData Trait = suite.OwnUserData
)

// The needs that change how a trial is set up.
const (
	// EditsAWSAuth skips it where aws-auth is ignored, and runs it alone on EKS.
	EditsAWSAuth Trait = suite.KeyNeeds + ":" + suite.AWSAuth
	// EditsAccessEntries runs it in a lab whose authentication mode is API.
	EditsAccessEntries Trait = suite.KeyNeeds + ":" + suite.AccessEntries
	// UsesWebhook lets it call [Drill.ControlWebhook], in a lab.
	UsesWebhook Trait = suite.KeyNeeds + ":" + suite.Webhook
)

// NeedsLab skips a trial on EKS, and says that it needs what, such as "scripted-aws-faults".
func NeedsLab(what string) Trait { return Trait(suite.KeyNeeds + ":" + what) }

// ReportedOn names the image on which the failure must reproduce. The default is al2023.
func ReportedOn(image string) Trait { return Trait(suite.KeyImage + ":" + image) }

// OnlyFamily skips a trial on images of any other family.
func OnlyFamily(family Family) Trait { return Trait(suite.KeyFamily + ":" + string(family)) }

// An Expectation is what a trial asserts about recovery.
type Expectation struct{ traits Traits }

func timed(key string, d time.Duration) Trait { return Trait(key + ":" + d.String()) }

// Within expects recovery within a budget, which users can override.
func Within(budget time.Duration) Expectation {
	return Expectation{Traits{timed(suite.KeyBudget, budget)}}
}

// AfterStall expects recovery within a budget, but no sooner than stall after
// the node's first CSR.
func AfterStall(stall, budget time.Duration) Expectation {
	return Expectation{Traits{timed(suite.KeyBudget, budget), timed(suite.KeyAtLeast, stall), suite.Stall}}
}

// HealsWithin expects the target to be out of service for no longer than budget
// in all, with no remedy, and then to keep serving.
func HealsWithin(budget time.Duration) Expectation {
	return Expectation{Traits{timed(suite.KeyBudget, budget), suite.Heals}}
}

// NoHarm expects a target that serves to go on serving, but for ten seconds at
// most, and one that is still joining to do so within a minute.
func NoHarm() Expectation {
	return Expectation{append(HealsWithin(time.Minute).traits, suite.Harmless)}
}

// NotWithin expects the symptom to be there still when the wait for recovery ends, after deadline.
func NotWithin(deadline time.Duration) Expectation {
	return Expectation{Traits{timed(suite.KeyDeadline, deadline), suite.NoRecovery, suite.Stall}}
}

func (traits Traits) labels(key, value string) ginkgo.Labels {
	labels := ginkgo.Labels{key + ":" + value}
	for _, trait := range traits {
		labels = append(labels, string(trait))
	}
	return labels
}

// Scenario declares a failure, as Ginkgo's Describe does. Its body declares trials.
func Scenario(name, about string, traits Traits, body func()) bool {
	return ginkgo.Describe(name+": "+about, ginkgo.Offset(1), traits.labels(suite.KeyScenario, name), body)
}

// Trial declares one remedy of the scenario, as Ginkgo's It does. The body gets a
// cluster of its own, and the spec fails unless the record meets the expectation.
func Trial(remedy string, expect Expectation, body func(ctx context.Context, d *Drill), traits ...Trait) {
	args := []any{ginkgo.Offset(1), append(expect.traits, traits...).labels(suite.KeyRemedy, remedy)}
	// Only the CLI can keep trials on one real cluster out of each other's way.
	if suite.Current != nil && suite.Current.Settings.Backend == settings.EKS {
		args = append(args, ginkgo.Serial)
	}
	ginkgo.It(remedy, append(args, func(ctx ginkgo.SpecContext) { runTrial(ctx, body) })...)
}
