// Package node holds the parts of eksdrill that run inside a lab machine, and
// the paths, ports and messages that they share with the lab outside.
package node

// Where a machine finds what the lab lends it. All of it is read-only.
const (
	BinDir   = "/opt/eksdrill/bin"   // the pinned programs
	LayerDir = "/opt/eksdrill/layer" // the files of the machine's image
	HostUsr  = "/opt/eksdrill/host"  // the /usr that systemd and the shell come from
)

// Loopback addresses that the lab answers inside every machine.
const (
	MetadataAddr = "127.0.0.1:1338"
	AWSAddr      = "127.0.0.1:4566"
)

// Paths on MetadataAddr that are not part of the instance metadata service.
const (
	NextCommandPath   = "/agent/next"
	CommandResultPath = "/agent/result"
	SleepPath         = "/clock/sleep"
)

// Files that the boot glue writes, and the harness reads through SSM.
const (
	// TraceFile gets a tab-separated line for each step of user data; see Trace*.
	TraceFile = "/var/log/eksdrill/trace"
	// ScriptDir holds the user data's scripts, as cloud-init names them.
	ScriptDir = "/var/lib/cloud/instance/scripts"
)

// The first field of a line in TraceFile.
const (
	TraceRun       = "run"       // then file and line: a command is about to run
	TraceFail      = "fail"      // then file, line and status: a command failed
	TraceLacks     = "lacks"     // then what was asked for that a lab does not have
	TraceUnchecked = "unchecked" // then what was accepted without any effect
)

// Spec tells a machine's first process what to set up.
type Spec struct {
	Hostname string
	// Cgroup is the path, below the process's own cgroup, of those that it makes.
	Cgroup string
	// Layer is the folder of the image's files, as the machine sees it.
	Layer string
	// Socket is the Unix socket that takes the listeners for Listen, in order.
	Socket string
	Listen []string
}

// Command is a script for the machine's agent to run.
type Command struct {
	ID     string
	Script string
}

// Result is how a Command ended.
type Result struct {
	ID       string
	ExitCode int
	Stdout   string
	Stderr   string
}
