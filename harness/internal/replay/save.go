package replay

import (
	"context"

	"github.com/eksdrill/eksdrill/harness/internal/diagnose"
	"github.com/eksdrill/eksdrill/reports"
)

// Record completes the replay's record, and writes its logs into logDir. It
// returns false if no lab ran.
func (s *Session) Record(ctx context.Context, logDir, command string) (reports.Run, bool) {
	t, r := s.Trial, s.Result
	if t.Cluster == nil {
		return reports.Run{}, false
	}
	record := &t.Record
	record.Stage, record.Symptom, record.SymptomOrigin, record.Detail = r.Stage, r.Evidence, r.Origin, r.String()
	switch r.Verdict {
	case diagnose.Healthy, diagnose.Warning:
		record.Notes = []string{record.Detail}
	case diagnose.Inconclusive:
		record.Outcome = reports.Skipped
	case diagnose.Broken:
		record.Outcome = reports.FailedOtherwise
	}
	t.Complete(ctx)
	t.SaveLogs(ctx, logDir)
	return reports.Run{Command: command, Started: s.began.UTC(), Trials: []reports.Trial{t.Finished()}}, true
}
