// Package stats holds the exact tests behind a comparison.
package stats

import (
	"math"
	"math/rand/v2"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/combin"
)

const (
	maxExactSplits = 200_000 // ten trials a side give 184,756
	sampledSplits  = 19_999
)

// A Shift is what a permutation test says of mean(b) - mean(a).
type Shift struct {
	Difference float64
	// Greater and Less are the one-sided p-values of "no difference".
	Greater, Less float64
	// Low and High are each a one-sided bound at the level asked for, and
	// infinite when there are too few values to give one.
	Low, High float64
}

// Permute tests every way of splitting the values between the two sides, or a
// fixed sample of them when there are too many.
//
// A split that swaps k values each way is at least as extreme as the observed
// one exactly for shifts beyond the mean difference of the swapped values. So
// these differences give the p-values and, by their quantiles, the bounds.
func Permute(a, b []float64, alpha float64) Shift {
	var turning []float64
	totalA := stat.Mean(a, nil) * float64(len(a))
	tolerance := 1e-9 * (1 + math.Abs(totalA))
	same, splits := 0, 0
	visit := func(newA []int) {
		moved, sum := 0, 0.0
		for _, i := range newA {
			if i < len(a) {
				sum += a[i]
			} else {
				moved, sum = moved+1, sum+b[i-len(a)]
			}
		}
		if splits++; moved == 0 {
			same++
		} else if math.Abs(sum-totalA) < tolerance {
			turning = append(turning, 0)
		} else {
			turning = append(turning, (sum-totalA)/float64(moved))
		}
	}
	eachSplit(len(a)+len(b), len(a), visit)
	slices.Sort(turning)

	below, _ := slices.BinarySearch(turning, 0)
	upTo, _ := slices.BinarySearch(turning, math.SmallestNonzeroFloat64)
	shift := Shift{
		Difference: stat.Mean(b, nil) - stat.Mean(a, nil),
		Greater:    float64(same+upTo) / float64(splits),
		Less:       float64(same+len(turning)-below) / float64(splits),
		Low:        math.Inf(-1),
		High:       math.Inf(1),
	}
	if rejected := int(alpha*float64(splits)+1e-9) - same; rejected >= 0 {
		shift.Low, shift.High = turning[rejected], turning[len(turning)-1-rejected]
	}
	return shift
}

// eachSplit visits choices of k of n indices, the first k among them.
func eachSplit(n, k int, visit func([]int)) {
	if combin.LogGeneralizedBinomial(float64(n), float64(k)) <= math.Log(maxExactSplits) {
		chosen := make([]int, k)
		for all := combin.NewCombinationGenerator(n, k); all.Next(); {
			visit(all.Combination(chosen))
		}
		return
	}
	order := make([]int, n)
	for i := range order {
		order[i] = i
	}
	visit(order[:k])
	random := rand.New(rand.NewPCG(1, 1))
	for range sampledSplits {
		for i := range k {
			j := i + random.IntN(n-i)
			order[i], order[j] = order[j], order[i]
		}
		visit(order[:k])
	}
}
