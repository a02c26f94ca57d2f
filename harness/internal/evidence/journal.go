package evidence

import (
	"fmt"
	"strings"
	"time"
)

// A Journal is a log, oldest entry first.
type Journal []Entry

// An Entry is one message.
type Entry struct {
	At time.Time `json:"at,omitzero"`
	// Source is the program's name in the journal.
	Source string `json:"source"`
	PID    int    `json:"pid,omitempty"`
	// Unit is the service that wrote the message or, for one of systemd's, that it is about.
	Unit string `json:"unit,omitempty"`
	// Change is set if systemd tells of one in Unit.
	Change Change `json:"change,omitempty"`
	Quote
}

// Line is the entry as it is quoted: its program, and its text.
func (e Entry) Line() Quote {
	prefix := e.Source + ": "
	return Quote{prefix + strings.TrimPrefix(e.Text, prefix), e.Origin}
}

// A Change is something that happened to a unit.
type Change string

// The changes.
const (
	Starting Change = "starting"
	Started  Change = "started" // or, for a unit that runs once, finished
	Stopping Change = "stopping"
	Stopped  Change = "stopped"
	Failed   Change = "failed"
)

// Where returns the entries that match.
func (j Journal) Where(matches func(Entry) bool) (found Journal) {
	for _, entry := range j {
		if matches(entry) {
			found = append(found, entry)
		}
	}
	return found
}

// Find returns a program's entries that hold text.
func (j Journal) Find(source, text string) Journal {
	return j.Where(func(e Entry) bool { return e.Source == source && strings.Contains(e.Text, text) })
}

// Changes returns each time that something happened to a unit.
func (j Journal) Changes(unit string, change Change) Journal {
	return j.Where(func(e Entry) bool { return e.Unit == unit && e.Change == change })
}

// Since returns the entries from a moment on.
func (j Journal) Since(moment time.Time) Journal {
	return j.Where(func(e Entry) bool { return !e.At.Before(moment) })
}

// Last is the newest entry, or the zero Entry.
func (j Journal) Last() Entry {
	if len(j) == 0 {
		return Entry{}
	}
	return j[len(j)-1]
}

// String lays the journal out as `journalctl -o short-iso-precise` does.
func (j Journal) String() string {
	var out strings.Builder
	for _, e := range j {
		fmt.Fprintf(&out, "%s %s[%d]: %s\n", e.At.UTC().Format("2006-01-02T15:04:05.000000-0700"), e.Source, e.PID, e.Text)
	}
	return out.String()
}
