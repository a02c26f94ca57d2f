package runner

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/onsi/ginkgo/v2"

	"github.com/eksdrill/eksdrill/harness/internal/drive"
	"github.com/eksdrill/eksdrill/harness/internal/suite"
	"github.com/eksdrill/eksdrill/reports"
)

// Renderings are the files that can be made again from the records.
func Renderings() []string {
	return []string{"comparison.json", "report.html", "summary.md", "junit.xml"}
}

func orAll(results []string) []string {
	if results == nil {
		return append(Renderings(), "run.json", "baseline.json", "candidate.json", "replay.json")
	}
	return results
}

// CheckFolder fails if dir holds one of these results, or one of any kind if none are named.
func CheckFolder(dir string, results ...string) error {
	for _, name := range orAll(results) {
		if _, err := os.Lstat(filepath.Join(dir, name)); err == nil {
			return fmt.Errorf("%s exists: choose another folder for --out, or pass --force to replace the results in it", filepath.Join(dir, name))
		}
	}
	return nil
}

// ClaimFolder makes sure that dir can be written to, and passes CheckFolder. With
// force it first removes the results that would fail that.
func ClaimFolder(dir string, force bool, results ...string) error {
	for _, name := range orAll(results) {
		if force {
			removeLogs(dir, name)
			_ = os.Remove(filepath.Join(dir, name)) // CheckFolder reports one that stays
		}
	}
	if err := CheckFolder(dir, results...); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	probe, err := os.CreateTemp(dir, ".eksdrill-")
	if err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	_, err = probe.WriteString("room?")
	return errors.Join(err, probe.Close(), os.Remove(probe.Name()))
}

// removeLogs removes the logs of a result's trials, if it is a record. Anything
// else in the folder may be the user's own.
func removeLogs(dir, result string) {
	run, _ := reports.Load(filepath.Join(dir, result))
	for _, trial := range run.Trials {
		if name := filepath.Base(trial.Logs); strings.HasSuffix(name, trial.Scenario+"."+trial.Remedy) {
			_ = os.RemoveAll(filepath.Join(dir, "logs", name)) // old logs do no harm
		}
	}
}

// Add puts a result into a run, and marks the files of its image that were read.
func Add(run *reports.Run, result suite.Result) {
	run.Trials = append(run.Trials, result.Trial)
	for _, image := range run.Images {
		for i, file := range image.Files {
			if image.Name == result.Trial.Image && slices.Contains(result.FilesRead, file.Path) {
				image.Files[i].Read = true
			}
		}
	}
}

// EntryName names the Ginkgo report entry that holds a suite.Result.
const EntryName = "eksdrill"

// SaveSuite writes the record and the reports of a run under go test or ginkgo.
func SaveSuite(dir string, report ginkgo.Report) error {
	run := reports.Run{
		Tool: Version(), Started: report.StartTime, ElapsedSeconds: drive.Seconds(report.RunTime),
		Incomplete: slices.ContainsFunc(report.SpecialSuiteFailureReasons, func(reason string) bool { return strings.Contains(reason, "Interrupted") }),
	}
	for _, spec := range report.SpecReports {
		for _, entry := range spec.ReportEntries {
			if entry.Name != EntryName {
				continue
			}
			// A value loses its type between Ginkgo's processes, so JSON is the common form.
			var result suite.Result
			encoded, err := json.Marshal(entry.GetRawValue())
			if err := errors.Join(err, json.Unmarshal(encoded, &result)); err != nil {
				return err
			}
			Add(&run, result)
		}
	}
	return errors.Join(run.Save(filepath.Join(dir, "run.json")), reports.Render(dir, run))
}
