package drive

import (
	"context"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/eksdrill/eksdrill/harness/internal/eks"
	"github.com/eksdrill/eksdrill/internal/userdata"
)

//go:embed inspect.sh
var inspectScript string

// A Host is what a person would see after logging in to a node. Its zero value
// is a node that does not answer.
type Host struct {
	Units map[string]Unit
	// CABytes is the size of ca.crt, or -1 without one.
	CABytes int
	Lines   []Line

	read   time.Time
	readAt time.Duration
}

// A Unit is a systemd service.
type Unit struct {
	State string
	// Restarts counts those that follow a crash.
	Restarts, PID int
	// Queued is set while it waits for its turn to start.
	Queued bool
}

// A Line is a line of the journal.
type Line struct {
	At           time.Time
	Source, Text string
}

func (l Line) String() string { return l.Source + ": " + l.Text }

// Host looks at the machine through SSM, unless it has just done so.
func (n *Node) Host(ctx context.Context) (Host, error) {
	c := n.cluster
	fresh := time.Since(n.host.read) < max(time.Second, 5*c.Poll) && c.Now()-n.host.readAt < 20*time.Second
	if fresh || n.terminated() {
		return n.host, nil
	}
	output, err := c.Run(ctx, n.ID, inspectScript)
	if errors.Is(err, eks.ErrNoAgent) {
		return n.host, nil
	} else if err != nil {
		return n.host, err
	}
	report, err := base64.StdEncoding.DecodeString(output.Stdout)
	if err == nil {
		report, err = userdata.Gunzip(report)
	}
	if err != nil || output.ExitCode != 0 {
		return n.host, errors.Join(fmt.Errorf("inspecting %s: %s", n.ID, output.Stderr), err)
	}
	n.host = parseHost(string(report))
	n.host.read, n.host.readAt = time.Now(), c.Now()
	return n.host, nil
}

var journalLine = regexp.MustCompile(`^(\d+)\.(\d{6}) ([^\s\[:]+)(?:\[\d+\])?: (.*)`)

func parseHost(report string) Host {
	units, rest, _ := strings.Cut(report, "@ca ")
	size, journal, _ := strings.Cut(rest, "\n")
	host := Host{Units: map[string]Unit{}, CABytes: -1}
	if bytes, err := strconv.Atoi(strings.TrimSpace(size)); err == nil {
		host.CABytes = bytes
	}
	for block := range strings.SplitSeq(units, "\n\n") {
		properties := map[string]string{}
		for line := range strings.Lines(block) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
			properties[name] = value
		}
		unit := Unit{State: properties["ActiveState"], Queued: properties["Job"] != ""}
		unit.Restarts, _ = strconv.Atoi(properties["NRestarts"])
		unit.PID, _ = strconv.Atoi(properties["MainPID"])
		host.Units[strings.TrimSuffix(properties["Id"], ".service")] = unit
	}
	for line := range strings.Lines(journal) {
		if match := journalLine.FindStringSubmatch(line); match != nil {
			seconds, _ := strconv.ParseInt(match[1], 10, 64)
			micros, _ := strconv.ParseInt(match[2], 10, 64)
			host.Lines = append(host.Lines, Line{time.Unix(seconds, 1000*micros), match[3], match[4]})
		}
	}
	return host
}

// Find returns the lines from a source that hold text, oldest first.
func (h Host) Find(source, text string) []Line {
	return slices.DeleteFunc(slices.Clone(h.Lines), func(l Line) bool { return l.Source != source || !strings.Contains(l.Text, text) })
}

// Starts returns the lines in which systemd reports having started a unit.
func (h Host) Starts(unit string) []Line { return h.Find("systemd", "Started "+unit+".service") }

func bootUnits() []string {
	return []string{"nodeadm-config", "cloud-init", "cloud-final", "nodeadm-run"}
}

// Booting reports whether user data, or nodeadm, has yet to end.
func (h Host) Booting() bool {
	return h.Units == nil || slices.ContainsFunc(bootUnits(), func(name string) bool { return h.Units[name].State == "activating" || h.Units[name].Queued })
}

// BootFailed reports whether user data, or nodeadm, ended in an error.
func (h Host) BootFailed() bool {
	return slices.ContainsFunc(bootUnits(), func(name string) bool { return h.Units[name].State == "failed" })
}

// BootOutput is what user data and nodeadm printed, without bash's xtrace.
func (h Host) BootOutput() []string {
	var lines []string
	for _, line := range h.Lines {
		if !slices.Contains([]string{"systemd", "kubelet", "containerd"}, line.Source) && !strings.HasPrefix(line.Text, "+") {
			lines = append(lines, line.Text)
		}
	}
	return lines
}

// Crashes is the most times that systemd has had to restart kubelet or containerd.
func (h Host) Crashes() int { return max(h.Units["kubelet"].Restarts, h.Units["containerd"].Restarts) }
