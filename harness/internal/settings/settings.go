// Package settings holds what a user can choose about a run, whether as flags of
// the CLI, flags of go test or EKSDRILL_* variables.
package settings

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/eksdrill/eksdrill/harness/internal/image"
	"github.com/eksdrill/eksdrill/harness/internal/textfile"
)

// The backends.
const (
	Local = "local"
	Kind  = "kind"
	EKS   = "eks"
)

// Settings travel as JSON from the CLI to each trial's process.
type Settings struct {
	Backend, Image, Assets, KindImage, AuthenticationMode string
	Realtime                                              bool

	All, WithoutFault, WithoutRemedy, ShowSecrets bool
	Controller                                    string
	Budgets                                       Budgets
	Nodes                                         int
	Seed                                          uint64
	UserData, Check                               File

	Cluster, NodeRole, LaunchTemplate, InstanceType, Subnet, ProbeImage string
	MaxInstances                                                        int
	Expiry                                                              time.Duration

	// Run names this run in the tags of whatever it creates.
	Run string
	// Programs holds the paths of a lab's programs, once they are built.
	Programs map[string]string
}

// Defaults returns the settings of a user who has chosen nothing.
func Defaults() Settings {
	return Settings{
		Backend: Local, AuthenticationMode: "API_AND_CONFIG_MAP", Controller: "reported", Budgets: Budgets{}, Nodes: 10, Seed: 1,
		NodeRole: "eksdrill-node", ProbeImage: image.Probe, MaxInstances: 20, Expiry: 2 * time.Hour,
	}
}

// BindLab defines the flags of every command that starts a lab.
func (s *Settings) BindLab(flags *flag.FlagSet) {
	flags.StringVar(&s.Backend, "backend", s.Backend, "where to run: local, kind or eks")
	flags.StringVar(&s.Assets, "assets", "", "a `folder` of programs to use in place of the pinned ones")
	flags.StringVar(&s.KindImage, "kind-image", "", "the base `image` of kind's containers (default: the pinned kindest/node)")
	flags.StringVar(&s.AuthenticationMode, "authentication-mode", s.AuthenticationMode, "a lab's `mode`: CONFIG_MAP, API_AND_CONFIG_MAP or API")
}

// BindImage defines the flag that chooses one image.
func (s *Settings) BindImage(flags *flag.FlagSet) {
	flags.StringVar(&s.Image, "image", "", "al2, al2023, al2023-v20240615 or a folder; on EKS an AMI id, a release or recommended")
}

// BindSecrets defines the flag of every command that shows what a node did with the user's files.
func (s *Settings) BindSecrets(flags *flag.FlagSet) {
	flags.BoolVar(&s.ShowSecrets, "show-secrets", false, "show the values in your files, and what your scripts print; for local debugging")
}

// BindCluster defines the flag that names a real cluster.
func (s *Settings) BindCluster(flags *flag.FlagSet) {
	flags.StringVar(&s.Cluster, "cluster", "", "EKS: the cluster's `name`")
}

// BindTrials defines the flags of every command that runs specs.
func (s *Settings) BindTrials(flags *flag.FlagSet) {
	s.BindLab(flags)
	s.BindCluster(flags)
	s.BindSecrets(flags)
	flags.BoolVar(&s.Realtime, "realtime", false, "do not fast-forward the lab")
	flags.BoolVar(&s.All, "all", false, "run every trial, not only the default ones")
	flags.BoolVar(&s.WithoutFault, "without-fault", false, "leave the fault out, to show that a scenario cannot pass without it")
	flags.BoolVar(&s.WithoutRemedy, "without-remedy", false, "leave the remedy out, to show that a trial cannot pass without it")
	flags.StringVar(&s.Controller, "controller", s.Controller, "the certificate controller's `rules`: reported (each scenario's own) or today")
	flags.Var(s.Budgets, "budget", "a trial's budget, as `SCENARIO/REMEDY=DURATION`; may be repeated")
	flags.IntVar(&s.Nodes, "nodes", s.Nodes, "how many nodes scale-out launches")
	flags.Uint64Var(&s.Seed, "seed", s.Seed, "chooses the CSRs that scale-out's approver passes over")
	flags.Var(&s.UserData, "user-data", "your own user data for every node, from a `file` or -")
	flags.Var(&s.Check, "check", "a `file` with Jobs that must complete on the healthy join's node")
	flags.StringVar(&s.NodeRole, "node-role", s.NodeRole, "EKS: the `name` of eksdrill's own node role and instance profile")
	flags.StringVar(&s.LaunchTemplate, "launch-template", "", "EKS: a launch template, as `NAME|ID[:VERSION]`")
	flags.StringVar(&s.InstanceType, "instance-type", "", "EKS: the instance `type` (default: the template's, or a large one)")
	flags.StringVar(&s.Subnet, "subnet", "", "EKS: the subnet's `id` (default: the template's, or the cluster's first)")
	flags.StringVar(&s.ProbeImage, "probe-image", s.ProbeImage, "EKS: the probe pod's `image`, which needs tail and echo")
	flags.IntVar(&s.MaxInstances, "max-instances", s.MaxInstances, "EKS: the most instances of eksdrill's that the cluster may have")
	flags.DurationVar(&s.Expiry, "expiry", s.Expiry, "EKS: how long after a trial's start its instances end themselves")
}

// Recorded returns the settings that can change a result, other than the image, by their flags' names.
func (s *Settings) Recorded() map[string]string {
	return map[string]string{
		"controller": s.Controller, "authentication-mode": s.AuthenticationMode,
		"nodes": strconv.Itoa(s.Nodes), "seed": strconv.FormatUint(s.Seed, 10), "realtime": strconv.FormatBool(s.Realtime),
		"without-fault": strconv.FormatBool(s.WithoutFault), "without-remedy": strconv.FormatBool(s.WithoutRemedy),
		"launch-template": s.LaunchTemplate, "instance-type": s.InstanceType,
		"user-data": s.UserData.digest(), "check": s.Check.digest(),
	}
}

// Variable is the environment variable that stands for a flag.
func Variable(flagName string) string {
	return "EKSDRILL_" + strings.ToUpper(strings.ReplaceAll(flagName, "-", "_"))
}

// FromEnvironment gives a flag its variable's value, if that is set.
func FromEnvironment(name string, set func(string) error) error {
	if value := os.Getenv(Variable(name)); value != "" {
		if err := set(value); err != nil {
			return fmt.Errorf("%s=%s: %w", Variable(name), value, err)
		}
	}
	return nil
}

// MaxNodes leaves room in a lab's subnet for the control and for replacements.
const MaxNodes = 200

// Validate finds the mistakes that need no cluster to find.
func (s *Settings) Validate() error {
	oneOf := func(name, value string, choices ...string) error {
		if slices.Contains(choices, value) {
			return nil
		}
		return fmt.Errorf("--%s is %q, and must be one of %s", name, value, strings.Join(choices, ", "))
	}
	if err := cmp.Or(
		oneOf("backend", s.Backend, Local, Kind, EKS),
		oneOf("controller", s.Controller, "reported", "today"),
		oneOf("authentication-mode", s.AuthenticationMode, "CONFIG_MAP", "API_AND_CONFIG_MAP", "API"),
	); err != nil {
		return err
	}
	switch {
	case s.Nodes < 5 || s.Nodes > MaxNodes:
		return fmt.Errorf("--nodes must be from 5, as the approver passes over 1 CSR in 5, to %d", MaxNodes)
	case s.Expiry < time.Minute:
		return errors.New("--expiry must be at least 1m")
	case s.Backend == EKS && s.Cluster == "":
		return errors.New("--backend eks needs --cluster NAME")
	case s.Backend != EKS && cmp.Or(s.Cluster, s.LaunchTemplate, s.InstanceType, s.Subnet) != "":
		return errors.New("--cluster, --launch-template, --instance-type and --subnet need --backend eks")
	case s.Backend != EKS && s.ProbeImage != image.Probe:
		return errors.New("--probe-image needs --backend eks: a lab has no registry")
	}
	return nil
}

// Budgets override the specs' own, by SCENARIO/REMEDY.
type Budgets map[string]time.Duration

func (Budgets) String() string { return "" }

// Set implements flag.Value.
func (b Budgets) Set(value string) error {
	for entry := range strings.SplitSeq(value, ",") {
		name, length, _ := strings.Cut(entry, "=")
		budget, err := time.ParseDuration(length)
		if err != nil || budget <= 0 || !strings.Contains(name, "/") {
			return errors.New("write it as SCENARIO/REMEDY=DURATION, such as duplicate-aws-auth/fix-and-restart=45s")
		}
		b[name] = budget
	}
	return nil
}

// A File is read when its flag is set, as it may be a pipe.
type File struct {
	Path    string
	Content []byte
}

func (f *File) digest() string {
	if f.Content == nil {
		return ""
	}
	sum := sha256.Sum256(f.Content)
	return fmt.Sprintf("sha256:%x", sum[:6])
}

func (f *File) String() string { return f.Path }

// Set implements flag.Value.
func (f *File) Set(path string) (err error) {
	f.Path = path
	f.Content, err = textfile.ReadRaw(path)
	return err
}
