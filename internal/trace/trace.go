// Package trace is the format of the file in which a lab's machine notes what its
// user data does. Each line has tab-separated fields.
package trace

// File is where it is kept.
const File = "/var/log/eksdrill/trace"

// The first field of a line.
const (
	Run       = "run"       // then file and line: a command is about to run
	Fail      = "fail"      // then file, line and status: a command failed
	Lacks     = "lacks"     // then what was asked for that a lab does not have
	Unchecked = "unchecked" // then what was accepted without any effect
	StoodIn   = "stood-in"  // then a detail of the cluster, for which the lab put its own
	Said      = "said"      // then a line that a stand-in has printed
	Bootstrap = "bootstrap" // bootstrap.sh has been called
)
