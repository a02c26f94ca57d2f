package runner

import (
	"encoding/json"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"github.com/onsi/ginkgo/v2"

	"github.com/eksdrill/eksdrill/harness/internal/settings"
	"github.com/eksdrill/eksdrill/harness/internal/suite"
	"github.com/eksdrill/eksdrill/reports"
)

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
func SaveSuite(dir string, chosen settings.Settings, report ginkgo.Report) error {
	run := reports.Run{
		Tool: Version(), Settings: chosen.Recorded(), Started: report.StartTime, ElapsedSeconds: reports.Seconds(report.RunTime),
		Incomplete: slices.ContainsFunc(report.SpecialSuiteFailureReasons, func(reason string) bool {
			return strings.Contains(reason, "Interrupted")
		}),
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
