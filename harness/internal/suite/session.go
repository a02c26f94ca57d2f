package suite

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"

	"github.com/eksdrill/eksdrill/harness/internal/settings"
	"github.com/eksdrill/eksdrill/reports"
)

// A Session is what the specs in this process run under.
type Session struct {
	Settings settings.Settings
	// LogDir names the folder for a trial's logs; "" keeps them only on failure.
	LogDir func(Spec) string
	// Tell is told of each step of a trial, and of its result.
	Tell func(Message)
	// Abandoned is closed when nobody wants the trial any more.
	Abandoned <-chan struct{}
}

// Current is set before the specs run. Ginkgo gives a spec no other way in.
var Current *Session //nolint:gochecknoglobals // see above

// A Message is one of a trial's steps or, last, its result.
type Message struct {
	Step   string  `json:",omitempty"`
	Result *Result `json:",omitempty"`
}

// A Result is a trial's record, and the files of its image that were read.
type Result struct {
	Trial     reports.Trial
	FilesRead []string
	// Denied is set if AWS refused a call, so that no other trial would fare better.
	Denied bool
}

// ChildVariable marks a process that is to run one trial. It reads an Order from
// standard input, which then stays open for as long as the trial is wanted, and
// writes Messages to file descriptor 3.
const ChildVariable = "EKSDRILL_CHILD"

// An Order is the one trial that a child runs.
type Order struct {
	Settings settings.Settings
	Spec     Spec
	LogDir   string
}

// RunChild runs the trial that this process was started for.
func RunChild() error {
	// A child whose parent was killed still has cleaning up to do.
	signal.Ignore(syscall.SIGPIPE)
	syscall.CloseOnExec(3)
	var order Order
	if err := json.NewDecoder(os.Stdin).Decode(&order); err != nil {
		return fmt.Errorf("%s is set, and no order came: %w", ChildVariable, err)
	}
	wanted, abandon := context.WithCancel(context.Background())
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		abandon()
	}()
	messages := json.NewEncoder(os.NewFile(3, "messages"))
	Current = &Session{
		Settings: order.Settings, Abandoned: wanted.Done(),
		LogDir: func(Spec) string { return order.LogDir },
		Tell:   func(message Message) { _ = messages.Encode(message) }, // the parent may be gone
	}
	Run(noT{}, fmt.Sprintf("%s:%s && %s:%s", KeyScenario, order.Spec.Scenario, KeyRemedy, order.Spec.Remedy))
	return nil
}

// noT takes the place of a test: a child's result travels in its record.
type noT struct{}

func (noT) Fail() {}

// Run runs the specs under Current. The filter applies unless Ginkgo's own flags select specs.
func Run(t ginkgo.GinkgoTestingT, filter string) bool {
	gomega.RegisterFailHandler(ginkgo.Fail)
	config, reporter := ginkgo.GinkgoConfiguration()
	if config.LabelFilter == "" && len(config.FocusStrings)+len(config.FocusFiles) == 0 {
		config.LabelFilter = filter
	}
	config.FailOnEmpty = true
	if config.Timeout == time.Hour {
		config.Timeout = 24 * time.Hour // Ginkgo's default is shorter than one stall in real time
	}
	return ginkgo.RunSpecs(t, "eksdrill", config, reporter)
}
