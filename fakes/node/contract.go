// Package node holds the parts of eksdrill that run inside a lab machine, and
// the paths, ports and messages that they share with the lab outside.
package node

import "time"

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
	PausePath         = "/lab/pause"    // takes a Pause, and answers when that is over
	StandInPath       = "/lab/stand-in" // takes Details, and answers with the lab's
	RemainsPath       = "/lab/remains"  // takes Remains
)

// A Pause is a stand-in's wait before it tries a call again.
type Pause struct{ For time.Duration }

// Details are what user data says about its cluster. The CA is in base64.
type Details struct{ Name, Endpoint, CA string }

// Remains are what a machine leaves when it powers itself off: its journal in JSON, and its trace.
type Remains struct{ Journal, Trace string }

// A Boot is the message that each boot sends over Spec.Socket, with the listener of
// the clock's filter and the file that covers /proc/uptime.
type Boot struct{ MonotonicShift, BoottimeShift time.Duration }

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
	// ClockFilter is the seccomp program that puts the machine on the lab's clock; in real time it is empty.
	ClockFilter []byte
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
