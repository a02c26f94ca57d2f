package replay

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/eksdrill/eksdrill/fakes/node"
	"github.com/eksdrill/eksdrill/internal/userdata"
)

// A place is a line of a script on the node.
type place struct {
	file string
	line int
}

// A trace is what node.TraceFile tells of a node's user data.
type trace struct {
	// current is the last line that ran, and visits how often it has.
	current place
	visits  int
	failed  place
	// lacks is the first thing asked for that a lab does not have, and lackedAt where.
	lacks     string
	lackedAt  place
	unchecked []string
}

func parseTrace(text string) trace {
	var t trace
	visits := map[place]int{}
	for line := range strings.Lines(text) {
		fields := append(strings.Split(strings.TrimSuffix(line, "\n"), "\t"), "", "")
		number, _ := strconv.Atoi(fields[2])
		switch at := (place{fields[1], number}); fields[0] {
		case node.TraceRun:
			visits[at]++
			t.current, t.visits = at, visits[at]
		case node.TraceFail:
			t.failed = at
		case node.TraceLacks:
			if t.lacks == "" {
				t.lacks, t.lackedAt = fields[1], t.current
			}
		case node.TraceUnchecked:
			if !slices.Contains(t.unchecked, fields[1]) {
				t.unchecked = append(t.unchecked, fields[1])
			}
		}
	}
	return t
}

func (s *Session) readTrace(ctx context.Context, instance string) (trace, error) {
	// A busy loop fills the file, so only its two ends are read.
	text, err := s.Cluster.Lab.Execute(ctx, instance, fmt.Sprintf(`if [ "$(wc -l <%s)" -gt 40000 ]; then head -n 20000 %[1]s; tail -n 20000 %[1]s; else cat %[1]s; fi`, node.TraceFile))
	return parseTrace(text), err
}

// quote names a line and gives its text, or "" for no place.
func (s *Session) quote(ctx context.Context, instance string, at place) string {
	if at.file == "" || at.line < 1 {
		return ""
	}
	text, _ := s.Cluster.Lab.Execute(ctx, instance, fmt.Sprintf("sed -n %dp %s", at.line, userdata.Quote(at.file))) // the number alone will do
	name := at.file
	if strings.HasPrefix(name, "/var/lib/cloud/instance/") {
		name = path.Base(name)
	}
	return fmt.Sprintf("line %d of %s: %.160s", at.line, name, strings.TrimSpace(text))
}
