package reports_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/eksdrill/eksdrill/reports"
)

func trial(name string, outcome reports.Outcome, seconds float64) reports.Trial {
	t := reports.Trial{Scenario: name, Remedy: "none", Backend: "local", Image: "image", Outcome: outcome, DeadlineSeconds: 1200}
	if outcome == reports.Recovered {
		t.RecoverySeconds = &seconds
	}
	return t
}

func recovered(seconds ...float64) (trials []reports.Trial) {
	for _, s := range seconds {
		trials = append(trials, trial("join", reports.Recovered, s))
	}
	return trials
}

func repeated(n int, outcome reports.Outcome) []reports.Trial {
	t := trial("join", outcome, 0)
	t.Stage = reports.StageKubelet
	return slices.Repeat([]reports.Trial{t}, n)
}

func compare(baseline, candidate []reports.Trial) reports.Comparison {
	return reports.Compare(reports.Run{Trials: baseline}, reports.Run{Trials: candidate}, reports.DefaultMargin)
}

func changed(trials []reports.Trial, change func(*reports.Trial)) []reports.Trial {
	trials = slices.Clone(trials)
	for i := range trials {
		change(&trials[i])
	}
	return trials
}

func restarts(count int) func(*reports.Trial) {
	return func(t *reports.Trial) { t.Nodes = []reports.Node{{Restarts: &reports.Restarts{Kubelet: count}}} }
}

func TestRecordsWithOtherSettingsAreNotCompared(t *testing.T) {
	usual := recovered(17, 18, 17.5, 16, 19, 18)
	for name, pair := range map[string][2]reports.Run{
		"this release": {{Settings: map[string]string{"controller": "reported"}}, {Settings: map[string]string{"controller": "today"}}},
		"the first":    {{Command: "eksdrill run --image a"}, {Command: "eksdrill run --controller=today --image b"}},
	} {
		pair[0].Trials, pair[1].Trials = usual, usual
		got := reports.Compare(pair[0], pair[1], reports.DefaultMargin)
		if got.Verdict != reports.Inconclusive || !strings.Contains(got.Summary, "--controller is reported and today") {
			t.Errorf("%s: %s: %s", name, got.Verdict, got.Summary)
		}
	}
}

func TestAFileThatOnlyTheCandidateLacksIsARegression(t *testing.T) {
	lacking := changed(repeated(1, reports.Unsettled), func(t *reports.Trial) { t.Diagnosis = &reports.Diagnosis{Missing: "harden"} })
	baseline := reports.Run{Trials: recovered(17), Images: []reports.Image{{Files: []reports.File{{Path: "/usr/local/bin/harden"}}}}}
	if got := reports.Compare(baseline, reports.Run{Trials: lacking}, reports.DefaultMargin); got.Verdict != reports.Regression {
		t.Errorf("%s: %s", got.Verdict, got.Summary)
	}
}

func TestVerdicts(t *testing.T) {
	usual, stalled := recovered(17, 18, 17.5, 16, 19, 18), recovered(601, 602, 603, 601, 604, 602)
	for name, test := range map[string]struct {
		baseline, candidate []reports.Trial
		verdict             reports.Verdict
		says                string
	}{
		"the same":                               {usual, usual, reports.NoRegression, "up to 39% of nodes"},
		"inside the margin":                      {usual, recovered(37, 38, 37, 36, 39, 38), reports.NoRegression, "less than 30s worse"},
		"a stall":                                {usual, stalled, reports.Regression, "9m45s longer"},
		"lost immunity":                          {repeated(6, reports.NotReproduced), usual, reports.Regression, "6 times in 6, and the baseline never"},
		"immunity lost once":                     {repeated(6, reports.NotReproduced), append(repeated(5, reports.NotReproduced), usual[0]), reports.Inconclusive, "1 times in 6"},
		"a longer outage before the same remedy": {usual, changed(usual, func(t *reports.Trial) { t.OutOfServiceSeconds = new(90.0) }), reports.Regression, "longer"},
		"a failed check":                         {usual, changed(usual, func(t *reports.Trial) { t.Findings = []string{"no label"} }), reports.Regression, "no label"},
		"a lab that lacks something":             {usual, repeated(6, reports.Unsettled), reports.Inconclusive, "a lab cannot judge the candidate"},
		"a model":                                {usual, changed(stalled, func(t *reports.Trial) { t.RestsOn = []string{"a hold"} }), reports.Regression, "Rests on a model: a hold"},
		"more restarts":                          {changed(usual, restarts(0)), changed(usual, restarts(2)), reports.NoRegression, "kubelet restarts 0 → 2"},
		"a stall mended":                         {stalled, repeated(6, reports.NotReproduced), reports.NoRegression, "improvement"},
		"timeouts":                               {usual, repeated(6, reports.NotRecovered), reports.Regression, "19m42s longer"},
		"one stall in six":                       {usual, recovered(17, 18, 17, 920, 19, 18), reports.Inconclusive, "--trials 63"},
		"too few":                                {usual[:2], usual[:2], reports.Inconclusive, "--trials 4"},
		"cannot join":                            {usual[:1], repeated(1, reports.FailedOtherwise), reports.Regression, "at stage kubelet"},
		"neither can join":                       {repeated(6, reports.FailedOtherwise), repeated(6, reports.FailedOtherwise), reports.Inconclusive, "the baseline itself fails"},
		"only it can join":                       {repeated(6, reports.FailedOtherwise), usual, reports.Inconclusive, "the baseline itself fails"},
		"an error":                               {usual, append(repeated(1, reports.Error), usual...), reports.Inconclusive, "error of the harness"},
		"errors, and one failure":                {usual, append(repeated(5, reports.Error), repeated(1, reports.FailedOtherwise)...), reports.Inconclusive, "error of the harness"},
		"failures that look like the baseline's stall": {
			repeated(6, reports.NotRecovered), append(repeated(5, reports.FailedOtherwise), repeated(1, reports.NotRecovered)...),
			reports.Inconclusive, "more often than the baseline",
		},
		"skipped on one side": {
			append([]reports.Trial{trial("other", reports.Recovered, 17)}, usual...), append([]reports.Trial{trial("other", reports.Skipped, 0)}, usual...),
			reports.Inconclusive, "only one of the records",
		},
		"nothing in common":  {usual, []reports.Trial{trial("other", reports.Recovered, 17)}, reports.Inconclusive, "no measured trials in common"},
		"everything skipped": {repeated(6, reports.Skipped), repeated(6, reports.Skipped), reports.Inconclusive, "no measured trials in common"},
	} {
		var text strings.Builder
		got := compare(test.baseline, test.candidate)
		if err := reports.Print(&text, got); err != nil || got.Verdict != test.verdict || !strings.Contains(text.String(), test.says) || !strings.HasPrefix(text.String(), "This covers the join path only") {
			t.Errorf("%s: want %s, saying %q; got:\n%s", name, test.verdict, test.says, &text)
		}
	}
}

func TestChangedFilesThatNoNodeReadAreNotChecked(t *testing.T) {
	run := func(dependency, kernel string) reports.Run {
		return reports.Run{Trials: recovered(17), Images: []reports.Image{{Files: []reports.File{
			{Path: "/unit", Digest: dependency, Text: "[Unit]\n" + dependency + "=containerd\n", Read: true},
			{Path: "/boot/kernel", Digest: kernel},
			{Path: "/same", Digest: "same"},
		}}}}
	}
	got := reports.Compare(run("Wants", "a"), run("Requires", "b"), reports.DefaultMargin)
	if text := fmt.Sprint(got.Differences, got.NotChecked); text != "[{/unit [-Wants=containerd +Requires=containerd]}] [/boot/kernel differs, but nothing on a lab node read it]" {
		t.Error(text)
	}
}

// simulate makes five rows of n trials, with each row's chance of a 15-minute stall.
func simulate(random *rand.Rand, n int, noise float64, stalls ...float64) (trials []reports.Trial) {
	for row, chance := range stalls {
		for range n {
			seconds := 17 + noise*random.ExpFloat64()
			if random.Float64() < chance {
				seconds += 900
			}
			trials = append(trials, trial(fmt.Sprint("row", row), reports.Recovered, seconds))
		}
	}
	return trials
}

func TestFalseAlarmsStayWithinFivePercent(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 8))
	const reportCount = 1000
	alarms := 0
	for range reportCount {
		// So noisy that the margin is no help, and the correction has to do it alone.
		side := func() []reports.Trial { return simulate(random, 6, 100, 0, 0, 0.2, 0.2, 0.5) }
		if compare(side(), side()).Verdict == reports.Regression {
			alarms++
		}
	}
	if t.Logf("%d false alarms in %d reports", alarms, reportCount); alarms > reportCount/20 {
		t.Fail()
	}
}

func TestAStallOnOneNodeInFiveIsFoundWithTheTrialsAskedFor(t *testing.T) {
	random := rand.New(rand.NewPCG(9, 10))
	round := func(n int) reports.Comparison {
		return compare(simulate(random, n, 1, 0, 0, 0, 0, 0), simulate(random, n, 1, 0.2, 0, 0, 0, 0))
	}
	const attempts = 50
	found := 0
	for asked := 0; asked < attempts; {
		if first := round(6); first.Verdict == reports.Inconclusive {
			if asked++; round(first.TrialsNeeded).Verdict == reports.Regression {
				found++
			}
		}
	}
	if t.Logf("found %d times in %d", found, attempts); found < attempts*8/10 {
		t.Fail()
	}
}

func TestALongOutageIsNoImmunity(t *testing.T) {
	immune := trial("join", reports.NotReproduced, 0)
	immune.Expected = reports.Expectation{BudgetSeconds: 90}
	for seconds, want := range map[float64]reports.Status{17: reports.Pass, 240: reports.Finding} {
		immune.OutOfServiceSeconds = &seconds
		if got, why := immune.Judge(); got != want {
			t.Errorf("out of service for %vs is %s: %s", seconds, got, why)
		}
	}
}
