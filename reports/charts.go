package reports

import (
	"fmt"
	"math"
	"slices"
)

// An axis runs from zero to End seconds.
type axis struct {
	End   float64
	Ticks []tick
}

type tick struct {
	At    float64 // percent
	Label string
}

// newAxis ends at the first round number of steps that covers most.
func newAxis(most float64) axis {
	step := math.Ceil(most/4/3600) * 3600
	for _, round := range []float64{0.5, 1, 2, 5, 10, 15, 30, 60, 120, 180, 300, 600, 900, 1200, 1800} {
		if most <= 4*round {
			step = round
			break
		}
	}
	steps := max(1, math.Ceil(most/step))
	a := axis{End: step * steps}
	for i := range int(steps) + 1 {
		a.Ticks = append(a.Ticks, tick{a.percent(float64(i) * step), Duration(float64(i) * step)})
	}
	return a
}

func (a axis) percent(seconds float64) float64 {
	return math.Round(1e4*min(max(seconds/a.End, 0), 1)) / 100
}

// A dotPlot shows every trial of one name by its time out of service.
type dotPlot struct {
	Name   string
	Axis   axis
	Budget float64 // percent, or 0 when it is off the axis
	Strips []strip
}

type strip struct {
	Side string
	Dots []dot
	// Unmeasured counts the errors and skips, which have no place on the axis.
	Unmeasured int
}

type dot struct {
	X, Y    float64
	Timeout bool
	Title   string
}

func newDotPlot(name string, sides []string, trials [][]Trial) dotPlot {
	var most, budget float64
	for _, trial := range slices.Concat(trials...) {
		budget = max(budget, trial.budgetEnd())
		if trial.measured() {
			most = max(most, trial.outOfService(trial.DeadlineSeconds))
		}
	}
	plot := dotPlot{Name: name, Axis: newAxis(max(most, budget))}
	plot.Budget = plot.Axis.percent(budget)
	for side, trials := range trials {
		row := strip{Side: sides[side]}
		for i, trial := range trials {
			if !trial.measured() {
				row.Unmeasured++
				continue
			}
			// Spread out vertically, so that equal times do not hide each other.
			row.Dots = append(row.Dots, dot{
				X: plot.Axis.percent(trial.outOfService(trial.DeadlineSeconds)), Y: math.Round(15 + 70*(float64(i)+0.5)/float64(len(trials))),
				Timeout: trial.Outcome == NotRecovered || trial.Outcome == FailedOtherwise,
				Title:   fmt.Sprintf("%s %s", trial.Outcome, trial.Recovery()),
			})
		}
		plot.Strips = append(plot.Strips, row)
	}
	return plot
}

// budgetEnd is the time out of service at which the budget runs out, as that counts from the remedy.
func (t Trial) budgetEnd() float64 {
	if t.Outcome != Recovered || t.Expected.Heals || t.Expected.BudgetSeconds == 0 {
		return t.Expected.BudgetSeconds
	}
	return t.Expected.BudgetSeconds + max(0, t.outage()-*t.RecoverySeconds)
}

// A stageChart shows the median time from launch to each stage, for the nodes
// that no fault touched.
type stageChart struct {
	Axis axis
	Rows []stageRow
}

type stageRow struct {
	Stage Stage
	Bars  []stageBar
}

type stageBar struct {
	Side, Label    string
	Seconds, Width float64
}

func newStageChart(sides []string, trials [][]Trial) *stageChart {
	var chart stageChart
	var most float64
	for _, stage := range Stages() {
		row := stageRow{Stage: stage}
		for side, name := range sides {
			times, nodes := stageTimes(trials[side], stage)
			bar := stageBar{Side: name, Label: "not reached"}
			if len(times) > 0 {
				bar.Seconds = (times[(len(times)-1)/2] + times[len(times)/2]) / 2
				if bar.Label = Duration(math.Round(10*bar.Seconds) / 10); len(times) < nodes {
					bar.Label += fmt.Sprintf(" (%d of %d)", len(times), nodes)
				}
			}
			most, row.Bars = max(most, bar.Seconds), append(row.Bars, bar)
		}
		chart.Rows = append(chart.Rows, row)
	}
	if most == 0 {
		return nil
	}
	chart.Axis = newAxis(most * 1.2) // room for the labels
	for _, row := range chart.Rows {
		for i := range row.Bars {
			row.Bars[i].Width = chart.Axis.percent(row.Bars[i].Seconds)
		}
	}
	return &chart
}

func stageTimes(trials []Trial, stage Stage) (sorted []float64, nodes int) {
	for _, trial := range trials {
		for _, node := range trial.Nodes {
			if trial.measured() && (node.Control || trial.Fault == nil) {
				nodes++
				if seconds, reached := node.Stages[stage]; reached {
					sorted = append(sorted, seconds)
				}
			}
		}
	}
	slices.Sort(sorted)
	return sorted, nodes
}
