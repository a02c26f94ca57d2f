package reports

import (
	"fmt"
	"math"
	"strings"
)

// Counts say how much churn a trial's nodes went through.
type Counts struct {
	KubeletRestarts    float64 `json:"kubeletRestarts"`
	ContainerdRestarts float64 `json:"containerdRestarts"`
	CSRs               float64 `json:"csrs"`
}

// counts adds up the trial's nodes. The control counts only where it is all there is.
func (t Trial) counts() (total Counts, known bool) {
	for _, node := range t.Nodes {
		if node.Restarts == nil || node.Control && len(t.Nodes) > 1 {
			continue
		}
		known = true
		total.KubeletRestarts += float64(node.Restarts.Kubelet)
		total.ContainerdRestarts += float64(node.Restarts.Containerd)
		total.CSRs += float64(len(node.CSRs))
	}
	return total, known
}

func meanCounts(trials []Trial) *Counts {
	var sum Counts
	var counted float64
	for _, trial := range trials {
		if counts, known := trial.counts(); known && trial.measured() {
			counted++
			sum.KubeletRestarts += counts.KubeletRestarts
			sum.ContainerdRestarts += counts.ContainerdRestarts
			sum.CSRs += counts.CSRs
		}
	}
	if counted == 0 {
		return nil
	}
	mean := func(total float64) float64 { return math.Round(10*total/counted) / 10 }
	return &Counts{mean(sum.KubeletRestarts), mean(sum.ContainerdRestarts), mean(sum.CSRs)}
}

// countChanges names the counts in which two sides differ, or returns "".
func countChanges(baseline, candidate *Counts) string {
	if baseline == nil || candidate == nil {
		return ""
	}
	var changes []string
	note := func(name string, before, after float64) {
		if before != after {
			changes = append(changes, fmt.Sprintf("%s %g → %g", name, before, after))
		}
	}
	note("kubelet restarts", baseline.KubeletRestarts, candidate.KubeletRestarts)
	note("containerd restarts", baseline.ContainerdRestarts, candidate.ContainerdRestarts)
	note("CSRs", baseline.CSRs, candidate.CSRs)
	return strings.Join(changes, ", ")
}
