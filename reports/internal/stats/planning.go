package stats

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat/combin"
	"gonum.org/v1/gonum/stat/distuv"
)

// Power is the chance of a verdict that the trial counts here aim for.
const Power = 0.9

// MaxTrials is the most trials a side that are ever asked for.
const MaxTrials = 1000

// Holm adjusts p-values so that the chance of any false alarm among them stays
// within the level that they are held against.
func Holm(p []float64) []float64 {
	order := make([]int, len(p))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(i, j int) int { return cmp.Compare(p[i], p[j]) })
	adjusted := make([]float64, len(p))
	floor := 0.0
	for rank, i := range order {
		floor = max(floor, min(1, float64(len(p)-rank)*p[i]))
		adjusted[i] = floor
	}
	return adjusted
}

// MissedRate is the highest failure rate that n clean trials leave open at
// level alpha: the Clopper-Pearson bound for none of n.
func MissedRate(n int, alpha float64) float64 { return 1 - math.Pow(alpha, 1/float64(n)) }

// TrialsForStall is how many trials a side show, at level alpha, a stall that
// strikes one side at the given rate and the other never. At rate 1 it is the
// fewest with which any result can be significant.
func TrialsForStall(rate, alpha float64) int {
	for n := 1; n < MaxTrials; n++ {
		for stalls := 1; stalls <= n; stalls++ {
			allOnOneSide := combin.LogGeneralizedBinomial(float64(n), float64(stalls)) - combin.LogGeneralizedBinomial(float64(2*n), float64(stalls))
			if allOnOneSide > math.Log(alpha)+1e-9 {
				continue
			}
			if rate == 1 || (distuv.Binomial{N: float64(n), P: rate}).Survival(float64(stalls-1)) >= Power {
				return n
			}
			break
		}
	}
	return MaxTrials
}

// TrialsForShift is how many trials a side resolve a gap between means, given
// the sum of the two sides' variances. It is the normal approximation.
func TrialsForShift(gap, variance, alpha float64) int {
	z := distuv.UnitNormal.Quantile(1-alpha) + distuv.UnitNormal.Quantile(Power)
	return int(min(math.Ceil(z*z*variance/max(gap*gap, 1e-9)), MaxTrials))
}
