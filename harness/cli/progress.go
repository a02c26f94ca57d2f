package cli

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"sync"

	"golang.org/x/term"

	"github.com/eksdrill/eksdrill/harness/internal/runner"
	"github.com/eksdrill/eksdrill/harness/internal/suite"
	"github.com/eksdrill/eksdrill/reports"
)

// progress prints a line for each finished trial. On a terminal it also keeps a
// line for each running one below them.
type progress struct {
	mu       sync.Mutex
	out      io.Writer
	width    int // 0 unless on a terminal
	jobs     []runner.Job
	running  map[int]string
	drawn    int
	finished int
}

func newProgress(out io.Writer, jobs []runner.Job) *progress {
	p := &progress{out: out, jobs: jobs, running: map[int]string{}}
	if file, ok := out.(*os.File); ok && os.Getenv("TERM") != "dumb" {
		p.width, _, _ = term.GetSize(int(file.Fd()))
	}
	return p
}

func (p *progress) Step(job int, step string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _, started := p.running[job]; !started && p.width <= 0 {
		fmt.Fprintf(p.out, "        %s started\n", p.jobs[job].Spec.Name())
	}
	p.running[job] = step
	p.draw("")
}

func (p *progress) Done(job int, result suite.Result) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.running, job)
	p.finished++
	trial := result.Trial
	line := fmt.Sprintf("%7s %s on %s: %s", fmt.Sprintf("%d/%d", p.finished, len(p.jobs)), trial.Name(), trial.Image, trial.Outcome)
	if trial.Outcome == reports.Recovered {
		line += " in " + trial.Recovery()
	}
	p.draw(reports.Printable(line) + "\n")
}

func (p *progress) say(line string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.draw(line + "\n")
}

func (p *progress) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.running)
	p.draw("\n")
}

// draw replaces the running trials' lines, after adding lasting text above them.
func (p *progress) draw(text string) {
	if p.drawn > 0 {
		text = fmt.Sprintf("\x1b[%dF\x1b[J", p.drawn) + text
	}
	if p.width > 0 {
		for _, job := range slices.Sorted(maps.Keys(p.running)) {
			text += fmt.Sprintf("\x1b[2m%.*s\x1b[0m\n", p.width-1, fmt.Sprintf("      … %s: %s", p.jobs[job].Spec.Name(), p.running[job]))
		}
		p.drawn = len(p.running)
	}
	fmt.Fprint(p.out, text)
}
