package trial

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/eksdrill/eksdrill/harness/internal/evidence"
	"github.com/eksdrill/eksdrill/harness/internal/probe"
	"github.com/eksdrill/eksdrill/reports"
)

// A world is a clock that steps by two seconds, and a node whose probe follows a plan.
type world struct {
	now time.Duration
	// down holds the lab times at which the probe begins and ceases to fail, by turns.
	down []time.Duration
	// bootEnds is when user data does, and bootFails whether it does so in an error.
	bootEnds  time.Duration
	bootFails bool
	lacks     string
	lastFault time.Time
	// interrupted adds up the failing looks since the first that passed.
	served      bool
	interrupted time.Duration
}

var origin = time.Date(2026, 3, 2, 9, 0, 0, 0, time.UTC)

func (w *world) Now() time.Duration                   { return w.now }
func (*world) Elapsed(moment time.Time) time.Duration { return moment.Sub(origin) }

func (w *world) Until(_ context.Context, timeout time.Duration, done func() (bool, error)) (bool, error) {
	for deadline := w.now + timeout; ; w.now += 2 * time.Second {
		if finished, err := done(); finished || err != nil || w.now >= deadline {
			return finished, err
		}
	}
}

func (w *world) failure() *probe.Failure {
	if passed, _ := slices.BinarySearch(w.down, w.now+1); passed%2 == 0 {
		return nil
	}
	return &probe.Failure{Quote: evidence.Quote{Text: "tls: internal error", Origin: reports.FromUpstream}}
}

func (w *world) Look(context.Context) (*Look, error) {
	if w.served = w.served || w.failure() == nil; w.served && w.failure() != nil {
		w.interrupted += 2 * time.Second
	}
	return &Look{Subject: "i-0", Probe: w.failure(), Machine: w}, nil
}

func (w *world) Glance(ctx context.Context) (evidence.Node, error) { return w.Collect(ctx) }

func (w *world) Collect(context.Context) (evidence.Node, error) {
	state := "active"
	if w.now < w.bootEnds {
		state = "activating"
	} else if w.bootFails {
		state = "failed"
	}
	e := evidence.Node{
		Launched: origin, At: origin.Add(w.now), Setup: evidence.Setup{InLab: true}, Trace: &evidence.Trace{Lacks: w.lacks},
		Machine:    &evidence.Machine{Units: map[string]evidence.Unit{"cloud-final": {State: state}}},
		Kubernetes: &evidence.Kubernetes{Name: "a", Ready: "True", CSRs: []evidence.CSR{{State: evidence.Pending}}},
		Probe:      &evidence.Probe{InterruptedSeconds: w.interrupted.Seconds()},
		LastFault:  w.lastFault,
	}
	if failure := w.failure(); failure != nil {
		e.Probe.Failure = failure.Quote
	}
	return e, nil
}

func seconds(values ...int) (times []time.Duration) {
	for _, value := range values {
		times = append(times, time.Duration(value)*time.Second)
	}
	return times
}

func fixed(holds bool) *Condition {
	return &Condition{Wanted: "it", See: func(context.Context, *Look) (Observation, error) { return Saw(holds, "seen"), nil }}
}

// steps runs each until one has settled the outcome.
func steps(all ...func() error) error {
	for _, step := range all {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

type body func(context.Context, *Flow, *world) error

func join(ctx context.Context, f *Flow, w *world) error {
	f.BeginJoin()
	_, err := f.Join(ctx, w)
	return err
}

// drill has a control at 0 s, and its faults at 10 s. The symptom is left out if it is nil.
func drill(symptom *Condition, remedy bool, proofs ...*Condition) body {
	return func(ctx context.Context, f *Flow, w *world) error {
		all := []func() error{func() error {
			defer func() { w.now = max(w.now, 10*time.Second) }()
			return f.Control(ctx, w)
		}}
		for _, proof := range proofs {
			all = append(all, func() error {
				w.lastFault = origin.Add(w.now)
				return f.Fault("a fault", proof)
			})
		}
		if symptom != nil {
			all = append(all, func() error { return f.AwaitSymptom(ctx, w, symptom) })
		}
		if remedy {
			all = append(all, func() error { return f.Remedy("a remedy") })
		}
		return steps(append(all, func() error { return f.AwaitRecovery(ctx, w) })...)
	}
}

func TestEveryOutcome(t *testing.T) {
	yes, no := fixed(true), fixed(false)
	within := reports.Expectation{BudgetSeconds: 60}
	heals := reports.Expectation{BudgetSeconds: 60, Heals: true}
	harmless := reports.Expectation{BudgetSeconds: 60, Heals: true, Harmless: true}
	// Each result is the outcome, the status, the recovery time and the time out of service.
	for name, test := range map[string]struct {
		world    world
		expected reports.Expectation
		body     body
		result   string
	}{
		"a join":                        {world{down: seconds(0, 18)}, within, join, "recovered pass 18 18"},
		"a slow join":                   {world{down: seconds(0, 100)}, within, join, "recovered finding 100 100"},
		"no join":                       {world{down: seconds(0)}, within, join, "failed-otherwise finding - -"},
		"a node that dies later":        {world{down: seconds(0, 18, 280)}, within, join, "failed-otherwise finding - -"},
		"one that dies after user data": {world{down: seconds(0, 18, 500), bootEnds: 4 * time.Minute}, within, join, "failed-otherwise finding - -"},
		"a blip after the join":         {world{down: seconds(0, 18, 100, 104)}, within, join, "recovered pass 18 22"},
		"an outage after the join":      {world{down: seconds(0, 18, 100, 160)}, within, join, "failed-otherwise finding 18 78"},
		"user data that fails":          {world{down: seconds(0, 18), bootFails: true}, within, join, "failed-otherwise finding 18 18"},
		"user data that never ends":     {world{down: seconds(0, 18), bootEnds: time.Hour}, within, join, "failed-otherwise finding 18 18"},
		"a lab that lacks something":    {world{down: seconds(0, 18), lacks: "yum"}, within, join, "inconclusive inconclusive 18 18"},

		"a remedy":                 {world{down: seconds(10, 90)}, within, drill(yes, true, yes), "recovered pass 20 80"},
		"a remedy that fails":      {world{down: seconds(10)}, within, drill(yes, true, yes), "not-recovered finding - 1260"},
		"a stall":                  {world{down: seconds(10)}, reports.Expectation{NoRecovery: true}, drill(yes, false, yes), "not-recovered pass - 1260"},
		"immunity":                 {world{}, within, drill(yes, true, yes), "not-reproduced pass - 0"},
		"a short outage":           {world{down: seconds(10, 50)}, within, drill(yes, true, yes), "not-reproduced pass - 40"},
		"a fault that bites late":  {world{down: seconds(250, 330)}, within, drill(yes, true, yes), "recovered pass 20 80"},
		"another symptom":          {world{down: seconds(10)}, within, drill(no, true, yes), "failed-otherwise finding - -"},
		"a control that fails":     {world{down: seconds(0)}, within, drill(yes, true, yes), "failed-otherwise finding - -"},
		"a control's failing step": {world{bootFails: true}, within, drill(yes, true, yes), "failed-otherwise finding - -"},
		"a fault that misses":      {world{}, within, drill(yes, true, no), "error error - -"},
		"the first of two misses":  {world{down: seconds(10, 90)}, within, drill(yes, true, no, yes), "error error - -"},

		"healing":             {world{down: seconds(10, 50)}, heals, drill(nil, false, yes), "recovered pass 40 40"},
		"healing too late":    {world{down: seconds(10, 100)}, heals, drill(nil, false, yes), "recovered finding 90 90"},
		"healing for a while": {world{down: seconds(10, 50, 200)}, heals, drill(nil, false, yes), "not-recovered finding - 1050"},
		"no harm":             {world{}, harmless, drill(nil, false, yes), "recovered pass 0 0"},
		"some harm":           {world{down: seconds(10, 30)}, harmless, drill(nil, false, yes), "recovered finding 20 20"},
		"harm by no fault":    {world{}, harmless, drill(nil, false, no), "error error - -"},
	} {
		f := &Flow{Record: reports.Trial{Expected: test.expected, DeadlineSeconds: 1200}, Clock: &test.world, Watch: WatchInLab, Step: func(string) {}}
		if err := test.body(t.Context(), f, &test.world); err != nil && !errors.Is(err, ErrOver) {
			t.Errorf("%s: %v", name, err)
			continue
		}
		status, why := f.Record.Judge()
		got := fmt.Sprint(f.Record.Outcome, " ", status, " ", shown(f.Record.RecoverySeconds), " ", shown(f.Record.OutOfServiceSeconds))
		if got != test.result {
			t.Errorf("%s: want %s, got %s: %s", name, test.result, got, why)
		}
	}
}

func shown(value *float64) string {
	if value == nil {
		return "-"
	}
	return fmt.Sprint(*value)
}

func TestAnEventThatPassesAtOnceIsNotMissed(t *testing.T) {
	asked := 0
	once := &Condition{See: func(context.Context, *Look) (Observation, error) {
		asked++
		return Saw(asked == 3, "seen"), nil
	}}
	w := &world{}
	if err := (&Flow{Clock: w}).Await(t.Context(), w, once); err != nil || asked != 3 {
		t.Errorf("it was asked %d times: %v", asked, err)
	}
}

func TestModelsAreLabelledByWhatTheyDid(t *testing.T) {
	at := func(second int) time.Duration { return time.Duration(second) * time.Second }
	f := &Flow{
		Record: reports.Trial{Outcome: reports.Recovered, RecoverySeconds: new(40.0)},
		faults: []*armedFault{{Fault: reports.Fault{At: 20}}}, since: instant{lab: at(100)}, recovered: instant{lab: at(140)},
	}
	f.recordModels([]modelAct{
		{"the control's CSR", at(1), at(16)}, {"passing over", at(25), at(25)},
		{"an outage", at(90), at(125)}, {"a CSR", at(120), at(135)},
	})
	if got := fmt.Sprint(f.Record.RestsOn, f.Record.ModelTimes, f.Record.ModelInput); got != "[passing over an outage a CSR] [{an outage 25} {a CSR 10}]an outage" {
		t.Error(got)
	}
}

func TestABusyHostMakesNoFinding(t *testing.T) {
	for wall, doubted := range map[time.Duration]bool{2 * time.Second: false, 10 * time.Second: false, 40 * time.Second: true} {
		f := &Flow{since: instant{wall: origin}, recovered: instant{wall: origin.Add(wall)}, Record: reports.Trial{
			Outcome: reports.Recovered, RecoverySeconds: new(80.0), OutOfServiceSeconds: new(80.0), Expected: reports.Expectation{BudgetSeconds: 60},
		}}
		if err := f.doubtTheHost(); (err != nil) != doubted {
			t.Errorf("with %s of wall time: %v", wall, err)
		}
	}
}
