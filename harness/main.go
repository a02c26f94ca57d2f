package harness

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/onsi/ginkgo/v2"

	"github.com/eksdrill/eksdrill/harness/internal/backend"
	"github.com/eksdrill/eksdrill/harness/internal/runner"
	"github.com/eksdrill/eksdrill/harness/internal/settings"
	"github.com/eksdrill/eksdrill/harness/internal/suite"
)

// Main is the TestMain of a package with scenarios. A lab's supervisor is this
// same test binary run again, and Main is where it branches off.
//
// It defines each setting of `eksdrill run` as a flag, such as -eksdrill.image,
// and reads each from its variable, such as EKSDRILL_IMAGE.
func Main(m *testing.M) {
	backend.Supervise()
	session := &suite.Session{Settings: settings.Defaults(), Tell: func(suite.Message) {}}
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	session.Settings.BindTrials(flags)
	session.Settings.BindImage(flags)
	out := flags.String("out", "", "a `folder` for run.json, the reports and the logs")
	flags.VisitAll(func(f *flag.Flag) {
		flag.Var(f.Value, "eksdrill."+f.Name, f.Usage)
		exitOn(settings.FromEnvironment(f.Name, f.Value.Set))
	})
	flag.Parse()
	exitOn(session.Settings.Validate())
	session.LogDir = func(suite.Spec) string { return "" }
	if *out != "" {
		exitOn(runner.CheckFolder(*out, append(runner.Renderings(false), "run.json")...))
		exitOn(os.MkdirAll(*out, 0o755))
		session.LogDir = func(spec suite.Spec) string { return filepath.Join(*out, "logs", spec.Scenario+"."+spec.Remedy) }
		ginkgo.ReportAfterSuite("write run.json", func(report ginkgo.Report) {
			if err := runner.SaveSuite(*out, session.Settings, report); err != nil {
				ginkgo.Fail(err.Error())
			}
		})
	}
	suite.Current = session
	os.Exit(m.Run())
}

func exitOn(err error) {
	if err != nil {
		fmt.Fprintln(os.Stderr, "eksdrill:", err)
		os.Exit(2)
	}
}

// RunScenarios is the one test of a package with scenarios. It runs the default
// set, unless Ginkgo's flags or -eksdrill.all select others.
func RunScenarios(t *testing.T) {
	t.Helper()
	if suite.Current == nil {
		t.Fatal("eksdrill: the package needs `func TestMain(m *testing.M) { harness.Main(m) }`")
	}
	if testing.Short() {
		t.Skip("scenarios need a lab, which -short leaves out")
	}
	suite.Run(t, suite.DefaultFilter(suite.Current.Settings))
}
