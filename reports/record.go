// Package reports holds the record of a run, and everything that is a pure
// function of it: verdicts, statistics and renderings.
package reports

import "time"

// Version is the format of the records that this release writes.
const Version = 1

// A Run is the content of run.json.
type Run struct {
	Version int `json:"version"`
	// Tool is the version of eksdrill, and Command repeats the run.
	Tool           string    `json:"tool,omitempty"`
	Command        string    `json:"command,omitempty"`
	Started        time.Time `json:"started,omitzero"`
	ElapsedSeconds float64   `json:"elapsedSeconds,omitempty"`
	// Incomplete is set until every planned trial has ended.
	Incomplete bool `json:"incomplete,omitempty"`
	// Settings holds the flags that can change a result, by name. A file stands as its digest.
	Settings map[string]string `json:"settings,omitempty"`
	Images   []Image           `json:"images,omitempty"`
	Trials   []Trial           `json:"trials"`
}

// An Outcome is what happened in a trial, whatever was expected.
type Outcome string

// The outcomes.
const (
	Recovered       Outcome = "recovered"        // the symptom was seen, then the probe passed again
	NotRecovered    Outcome = "not-recovered"    // the symptom lasted to the deadline
	NotReproduced   Outcome = "not-reproduced"   // the fault landed and did no harm
	FailedOtherwise Outcome = "failed-otherwise" // the control or the probe failed in another way
	Unsettled       Outcome = "inconclusive"     // the node needs what only the lab lacks
	Error           Outcome = "error"            // the harness broke, or the fault missed
	Skipped         Outcome = "skipped"          // the backend or image lacks a declared need
)

// A Trial is one run of one scenario with one remedy. Its times are in lab
// seconds, and its instants count from the moment the cluster was ready.
type Trial struct {
	Scenario string  `json:"scenario"`
	Remedy   string  `json:"remedy"`
	Backend  string  `json:"backend"`
	Image    string  `json:"image"`
	Outcome  Outcome `json:"outcome"`
	// Symptom is the error that was seen, and SymptomOrigin who wrote it.
	Symptom       string `json:"symptom"`
	SymptomOrigin Origin `json:"symptomOrigin,omitempty"`

	// RecoverySeconds runs from the remedy or, without one, from the fault or the launch.
	RecoverySeconds *float64 `json:"recoverySeconds,omitempty"`
	// OutOfServiceSeconds is all the time for which the probe failed, from the
	// first fault or, without one, from the launch.
	OutOfServiceSeconds *float64 `json:"outOfServiceSeconds,omitempty"`
	// InterruptedSeconds is the part of that which came after the probe had once passed.
	InterruptedSeconds float64 `json:"interruptedSeconds,omitempty"`
	// WatchedSeconds is how long the probe had been passing when the trial ended.
	WatchedSeconds float64 `json:"watchedSeconds,omitempty"`
	// StallSeconds runs from the node's first CSR to its recovery.
	StallSeconds    float64 `json:"stallSeconds,omitempty"`
	DeadlineSeconds float64 `json:"deadlineSeconds"`
	LabSeconds      float64 `json:"labSeconds"`
	WallSeconds     float64 `json:"wallSeconds"`
	// WaitLabSeconds and WaitWallSeconds span the wait for recovery.
	WaitLabSeconds  float64 `json:"waitLabSeconds,omitempty"`
	WaitWallSeconds float64 `json:"waitWallSeconds,omitempty"`
	// Clock is "fast-forward" or "real-time", with the reason if that was not asked for.
	Clock string `json:"clock,omitempty"`
	// Speed is lab time over wall time, and HeldBy what kept the clock at 1x, longest first.
	Speed  float64 `json:"speed,omitempty"`
	HeldBy []Share `json:"heldBy,omitempty"`

	Expected Expectation `json:"expected,omitzero"`
	// Detail tells why the trial failed otherwise, erred or was skipped.
	Detail string `json:"detail,omitempty"`
	// Stage is where a node that failed otherwise stopped joining.
	Stage Stage `json:"stage,omitempty"`
	// Diagnosis is why the node did not work, where that was not expected.
	Diagnosis *Diagnosis `json:"diagnosis,omitempty"`
	// Findings are the spec's own assertions that failed.
	Findings []string `json:"findings,omitempty"`
	Notes    []string `json:"notes,omitempty"`
	// NotChecked lists the spec's checks that were passed over.
	NotChecked []string `json:"notChecked,omitempty"`

	// Fault is the first of the trial's faults, and MoreFaults holds any others.
	Fault      *Fault   `json:"fault,omitempty"`
	MoreFaults []Fault  `json:"moreFaults,omitempty"`
	RemedyAt   *float64 `json:"remedyAt,omitempty"`
	// RecoveredAt is the first of the passing probes that ended the trial.
	RecoveredAt *float64 `json:"recoveredAt,omitempty"`
	// ModelInput names the model's setting that decides the recovery time, if one does.
	ModelInput string `json:"modelInput,omitempty"`
	// ModelTimes are the parts of the recovery time that a model's own delays filled.
	ModelTimes []Share `json:"modelTimes,omitempty"`
	// RestsOn lists what the models decided or delayed, from the fault or the launch on.
	RestsOn  []string `json:"restsOn,omitempty"`
	Real     []string `json:"real,omitempty"`
	Modelled []string `json:"modelled,omitempty"`
	// Replaced lists the user's launch settings that the harness overrode.
	Replaced []string `json:"replaced,omitempty"`

	Nodes  []Node  `json:"nodes,omitempty"`
	Events []Event `json:"events,omitempty"`
	// Logs is the folder of the full logs.
	Logs string `json:"logs,omitempty"`
}

// Name is the trial's name on the command line.
func (t Trial) Name() string { return t.Scenario + "/" + t.Remedy }

// Faults lists the trial's faults, in order.
func (t Trial) Faults() []Fault {
	if t.Fault == nil {
		return nil
	}
	return append([]Fault{*t.Fault}, t.MoreFaults...)
}

// A Share is how much of a time went to one thing.
type Share struct {
	What    string  `json:"what"`
	Seconds float64 `json:"seconds"`
}

// An Origin says who wrote a quoted line.
type Origin string

// The origins.
const (
	FromUpstream Origin = "upstream" // an unmodified upstream program
	FromStandIn  Origin = "stand-in" // eksdrill's model of a program
	FromScript   Origin = "script"   // user data, a script of the image, or a tool that one of them ran
	FromHarness  Origin = "harness"  // eksdrill, telling what it saw
)

// A Diagnosis is the cause and the fix of a node's failure.
type Diagnosis struct {
	// ID names the cause; it is "unknown" if the evidence does not tell.
	ID    string `json:"id"`
	Cause string `json:"cause"`
	Fix   string `json:"fix"`
	// Missing is the file or the command that user data did not find, if that is the cause.
	Missing string `json:"missing,omitempty"`
}

// An Expectation is what a spec asserts of its trial.
type Expectation struct {
	// NoRecovery expects the symptom to last to the deadline.
	NoRecovery    bool    `json:"noRecovery,omitempty"`
	BudgetSeconds float64 `json:"budgetSeconds,omitempty"`
	// AtLeastSeconds is a lower bound on Trial.StallSeconds.
	AtLeastSeconds float64 `json:"atLeastSeconds,omitempty"`
	// Immune expects the fault to do no harm, as AWS has fixed its cause.
	Immune bool `json:"immune,omitempty"`
	// Heals expects the whole outage to end by itself within the budget, if there is one at all.
	Heals bool `json:"heals,omitempty"`
	// Harmless expects, besides, that what was serving goes on serving.
	Harmless bool `json:"harmless,omitempty"`
	// AsReported is set under the image and rules of the original report, where
	// doing better than expected means that the reproduction has failed.
	AsReported bool `json:"asReported,omitempty"`
}

// A Fault is what was done to the cluster, and the proof that it landed.
type Fault struct {
	What        string  `json:"what"`
	Proof       string  `json:"proof,omitempty"`
	ProofOrigin Origin  `json:"proofOrigin,omitempty"`
	At          float64 `json:"at"`
}

// A Stage is a step on a node's way into the cluster.
type Stage string

// The stages.
const (
	StageLaunch       Stage = "launch"
	StageUserData     Stage = "user-data"
	StageRuntime      Stage = "runtime"
	StageKubelet      Stage = "kubelet"
	StageAuthenticate Stage = "authenticate"
	StageRegister     Stage = "register"
	StageReady        Stage = "ready"
	StageCertificate  Stage = "certificate"
	StagePod          Stage = "pod"
	StageLogs         Stage = "logs"
)

// Stages lists the stages in order.
func Stages() []Stage {
	return []Stage{StageLaunch, StageUserData, StageRuntime, StageKubelet, StageAuthenticate, StageRegister, StageReady, StageCertificate, StagePod, StageLogs}
}

// A Node is an instance that a trial launched.
type Node struct {
	Instance string `json:"instance"`
	Name     string `json:"name,omitempty"`
	// Control marks the node that showed the cluster sound before the fault.
	Control bool `json:"control,omitempty"`
	// Stages holds the seconds from launch to the end of each stage reached.
	Stages map[Stage]float64 `json:"stages,omitempty"`
	// Facts are the kernel, runtime and kubelet versions, and what is allocatable.
	Facts map[string]string `json:"facts,omitempty"`
	CSRs  []CSR             `json:"csrs,omitempty"`
	// Ready holds each value that the Node's Ready condition took, from its first True.
	Ready []bool `json:"ready,omitempty"`
	// Restarts is absent if the node's journal could not be read.
	Restarts *Restarts `json:"restarts,omitempty"`
}

// Restarts counts the starts of each daemon after its first, whatever their reason.
type Restarts struct {
	Kubelet    int `json:"kubelet"`
	Containerd int `json:"containerd"`
}

// A CSR is a certificate signing request as it last stood.
type CSR struct {
	At        float64 `json:"at"`
	Requester string  `json:"requester"`
	State     string  `json:"state"`
}

// A Lane is a row of a timeline.
type Lane string

// The lanes.
const (
	LaneInstance   Lane = "instance"
	LaneContainerd Lane = "containerd"
	LaneKubelet    Lane = "kubelet"
	LaneCSRs       Lane = "CSRs"
	LaneWebhook    Lane = "webhook"
	LaneProbe      Lane = "probe"
)

// A State is how a lane stands from one event to the next.
type State string

// The states. An event with none is a log line, and changes nothing.
const (
	Up      State = "up"
	Waiting State = "waiting"
	Down    State = "down"
	Gone    State = "gone"
)

// An Event is a change in a lane, or an error line from its program.
type Event struct {
	At       float64 `json:"at"`
	Instance string  `json:"instance,omitempty"`
	Lane     Lane    `json:"lane"`
	State    State   `json:"state,omitempty"`
	Text     string  `json:"text"`
	Origin   Origin  `json:"origin,omitempty"`
}

// An Image describes a lab image, so that two can be compared.
type Image struct {
	Name  string `json:"name"`
	Files []File `json:"files,omitempty"`
}

// A File is a file of an image.
type File struct {
	Path   string `json:"path"`
	Digest string `json:"digest"`
	// Text is kept for units and the join path's own configuration only.
	// Of a user's own file, it is an outline without the values.
	Text string `json:"text,omitempty"`
	// Read is set if something on a node read the file.
	Read bool `json:"read,omitempty"`
}
