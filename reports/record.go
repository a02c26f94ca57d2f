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
	Incomplete bool    `json:"incomplete,omitempty"`
	Images     []Image `json:"images,omitempty"`
	Trials     []Trial `json:"trials"`
}

// An Outcome is what happened in a trial, whatever was expected.
type Outcome string

// The outcomes.
const (
	Recovered       Outcome = "recovered"        // the symptom was seen, then the probe passed again
	NotRecovered    Outcome = "not-recovered"    // the symptom lasted to the deadline
	NotReproduced   Outcome = "not-reproduced"   // the fault landed and did no harm
	FailedOtherwise Outcome = "failed-otherwise" // the control or the probe failed in another way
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
	// Symptom is the error as a real program printed it.
	Symptom string `json:"symptom"`

	RecoverySeconds *float64 `json:"recoverySeconds,omitempty"`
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

	Expected Expectation `json:"expected,omitzero"`
	// Detail tells why the trial failed otherwise, erred or was skipped.
	Detail string `json:"detail,omitempty"`
	// Stage is where a node that failed otherwise stopped joining.
	Stage Stage `json:"stage,omitempty"`
	// Findings are the spec's own assertions that failed.
	Findings []string `json:"findings,omitempty"`
	Notes    []string `json:"notes,omitempty"`

	Fault    *Fault   `json:"fault,omitempty"`
	RemedyAt *float64 `json:"remedyAt,omitempty"`
	// RecoveredAt is the first of the passing probes that ended the trial.
	RecoveredAt *float64 `json:"recoveredAt,omitempty"`
	// ModelInput names the model's setting that decides the recovery time, if one does.
	ModelInput string   `json:"modelInput,omitempty"`
	Real       []string `json:"real,omitempty"`
	Modelled   []string `json:"modelled,omitempty"`
	// Replaced lists the user's launch settings that the harness overrode.
	Replaced []string `json:"replaced,omitempty"`

	Nodes  []Node  `json:"nodes,omitempty"`
	Events []Event `json:"events,omitempty"`
	// Logs is the folder of the full logs.
	Logs string `json:"logs,omitempty"`
}

// Name is the trial's name on the command line.
func (t Trial) Name() string { return t.Scenario + "/" + t.Remedy }

// An Expectation is what a spec asserts of its trial.
type Expectation struct {
	// NoRecovery expects the symptom to last to the deadline.
	NoRecovery    bool    `json:"noRecovery,omitempty"`
	BudgetSeconds float64 `json:"budgetSeconds,omitempty"`
	// AtLeastSeconds is a lower bound on Trial.StallSeconds.
	AtLeastSeconds float64 `json:"atLeastSeconds,omitempty"`
	// Immune expects the fault to do no harm, as AWS has fixed its cause.
	Immune bool `json:"immune,omitempty"`
	// AsReported is set under the image and rules of the original report, where
	// doing better than expected means that the reproduction has failed.
	AsReported bool `json:"asReported,omitempty"`
}

// A Fault is what was done to the cluster, and the proof that it landed.
type Fault struct {
	What  string  `json:"what"`
	Proof string  `json:"proof,omitempty"`
	At    float64 `json:"at"`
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
	Text string `json:"text,omitempty"`
	// Read is set if something on a node read the file.
	Read bool `json:"read,omitempty"`
}
