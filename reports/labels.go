package reports

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// Mark puts who wrote a line after it. A record of the first release does not say.
func (o Origin) Mark(line string) string {
	if o == "" || line == "" {
		return line
	}
	return line + " [" + string(o) + "]"
}

func (t Trial) quotedSymptom() string { return t.SymptomOrigin.Mark(t.Symptom) }

// modelSeconds is how much of the recovery time the models' delays filled.
func (t Trial) modelSeconds() (seconds float64) {
	for _, share := range t.ModelTimes {
		seconds += share.Seconds
	}
	return seconds
}

// restsOn lists every way in which a model shaped the trial's result.
func (t Trial) restsOn() []string {
	reasons := slices.Clone(t.RestsOn)
	if len(reasons) == 0 && t.ModelInput != "" {
		reasons = append(reasons, t.ModelInput)
	}
	if t.SymptomOrigin == FromStandIn {
		reasons = append(reasons, "a stand-in printed the symptom")
	}
	return reasons
}

func modelLines(reasons []string) []string {
	if len(reasons) == 0 {
		return nil
	}
	return []string{"Rests on a model: " + strings.Join(reasons, "; ") + "."}
}

// explain gives a row's reason, and the models that it rests on.
func (r Row) explain() string {
	return strings.Join(append([]string{r.Reason}, modelLines(r.RestsOn)...), "\n")
}

func (t Trial) watchNote() string {
	switch {
	case t.WatchedSeconds == 0:
		return ""
	case t.WatchedSeconds < 60:
		return "watched for " + Duration(math.Floor(t.WatchedSeconds)) + " while it served"
	}
	return "watched for " + Duration(60*math.Floor(t.WatchedSeconds/60)) + " while it served"
}

// facts tells, in sentences, what a timeline does not draw.
func (t Trial) facts() string {
	var sentences []string
	if counts, known := t.counts(); known {
		sentences = append(sentences, fmt.Sprintf("Restarts of kubelet: %g; of containerd: %g. CSRs: %g.",
			counts.KubeletRestarts, counts.ContainerdRestarts, counts.CSRs))
	}
	if note := t.watchNote(); note != "" {
		sentences = append(sentences, "It was "+note+".")
	}
	if len(t.HeldBy) > 0 {
		sentences = append(sentences, fmt.Sprintf("The clock ran at %.0fx, held most by %s.", t.Speed, t.HeldBy[0].What))
	}
	return strings.Join(append(sentences, modelLines(t.restsOn())...), " ")
}
