package stats

import (
	"math"
	"math/rand/v2"
	"testing"
)

func near(t *testing.T, what string, got, want, tolerance float64) {
	t.Helper()
	if math.Abs(got-want) > tolerance {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

// The expected values are SciPy 1.10's: permutation_test with n_resamples=inf on the
// difference of means, and for the bounds, the shifts at which its p-value crosses 0.05.
func TestPermuteAgreesWithSciPy(t *testing.T) {
	for _, test := range []struct {
		a, b                     []float64
		greater, less, low, high float64
	}{
		{[]float64{17.1, 16.8, 18.0, 17.4, 16.9, 17.7}, []float64{17.9, 18.3, 17.2, 19.0, 18.8, 17.5}, 0.027056277056277056, 0.9783549783549783, 0.15, 1.45},
		{[]float64{0, 0, 0, 0, 0, 0}, []float64{601, 603, 602, 604, 600.5, 602.2}, 0.0010822510822510823, 1, 601.1667, 603.0667},
		{[]float64{0, 0, 0, 0, 0}, []float64{0, 600, 0, 0, 600, 0, 0}, 0.3181818181818182, 1, 0, 400},
		{[]float64{20, 1200, 19, 21, 22}, []float64{25, 24, 1200, 1200}, 0.07142857142857142, 0.9523809523809523, -585, 1180},
	} {
		shift := Permute(test.a, test.b, 0.05)
		near(t, "p for greater", shift.Greater, test.greater, 1e-12)
		near(t, "p for less", shift.Less, test.less, 1e-12)
		near(t, "the lower bound", shift.Low, test.low, 1e-3)
		near(t, "the upper bound", shift.High, test.high, 1e-3)
	}
}

// From SciPy's beta.ppf, and its fisher_exact summed over binom.pmf.
func TestPlanningAgreesWithSciPy(t *testing.T) {
	near(t, "the rate that 6 trials miss", MissedRate(6, 0.05), 0.39303776899708265, 1e-12)
	near(t, "the rate that 59 trials miss", MissedRate(59, 0.05), 0.04950760988822693, 1e-12)
	near(t, "the trials for one test", float64(TrialsForStall(0.2, 0.05)), 38, 0)
	near(t, "the trials for five tests", float64(TrialsForStall(0.2, 0.01)), 51, 0)
}

func TestHolm(t *testing.T) {
	for i, got := range Holm([]float64{0.04, 0.001, 0.03, 0.5}) {
		near(t, "an adjusted p-value", got, []float64{0.09, 0.004, 0.09, 0.5}[i], 1e-12)
	}
}

func TestTwoValuesASideGiveNoInterval(t *testing.T) {
	if shift := Permute([]float64{1, 1}, []float64{1, 1}, 0.05); !math.IsInf(shift.High, 1) {
		t.Errorf("got %+v", shift)
	}
}

func TestSampledBoundsAgreeWithTheNormalOnes(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	a, b := make([]float64, 200), make([]float64, 200)
	for i := range a {
		a[i], b[i] = random.NormFloat64(), 3+random.NormFloat64()
	}
	shift := Permute(a, b, 0.05)
	near(t, "the interval's width", shift.High-shift.Low, 2*1.645*math.Sqrt(2.0/200), 0.03)
	near(t, "the least p-value", shift.Greater, 1.0/(sampledSplits+1), 0)
}
