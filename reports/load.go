package reports

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxRecordSize = 512 << 20
	maxSeconds    = 1e9
)

// Load reads a run.json of this or any earlier release.
func Load(path string) (Run, error) {
	if info, err := os.Stat(path); err == nil && info.Size() > maxRecordSize {
		return Run{}, fmt.Errorf("%s is over %d MiB, the limit for a record", path, maxRecordSize>>20)
	}
	file, err := os.Open(path)
	if err != nil {
		return Run{}, err
	}
	defer file.Close()
	content, err := io.ReadAll(transform.NewReader(io.LimitReader(file, maxRecordSize), unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return Run{}, err
	}
	run, err := decode(content)
	if err != nil {
		return Run{}, fmt.Errorf("%s: %w", path, err)
	}
	return run, nil
}

func decode(content []byte) (Run, error) {
	if len(bytes.TrimSpace(content)) == 0 {
		return Run{}, errors.New("the file is empty")
	}
	var run Run
	err := json.Unmarshal(content, &run)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok && strings.Contains(syntax.Error(), "unexpected end") {
		return Run{}, errors.New("the record is cut off: its JSON ends early")
	}
	switch {
	case run.Version > Version:
		return Run{}, fmt.Errorf("the record has format version %d, and this eksdrill reads up to %d: upgrade eksdrill", run.Version, Version)
	case err != nil:
		return Run{}, fmt.Errorf("not an eksdrill record: %w", err)
	case run.Version < 1 || run.Trials == nil:
		return Run{}, errors.New(`not an eksdrill record: it has no "version" and "trials"`)
	case len(run.Trials) == 0:
		return Run{}, errors.New("the record holds no trials")
	}
	for i, trial := range run.Trials {
		if err := trial.validate(); err != nil {
			return Run{}, fmt.Errorf("trial %d: %w", i+1, err)
		}
	}
	return run, nil
}

func (t Trial) validate() error {
	switch {
	case t.Scenario == "" || t.Remedy == "":
		return errors.New("it names no scenario and remedy")
	case !slices.Contains([]Outcome{Recovered, NotRecovered, NotReproduced, FailedOtherwise, Unsettled, Error, Skipped}, t.Outcome):
		return fmt.Errorf("unknown outcome %q", t.Outcome)
	case t.Outcome == Recovered && (t.RecoverySeconds == nil || *t.RecoverySeconds < 0):
		return errors.New("it recovered, but recoverySeconds is missing or negative")
	case t.OutOfServiceSeconds != nil && *t.OutOfServiceSeconds < 0:
		return errors.New("outOfServiceSeconds is negative")
	case max(t.DeadlineSeconds, t.LabSeconds, t.Expected.BudgetSeconds) > maxSeconds:
		return errors.New("a time is out of range")
	case t.measured() && t.DeadlineSeconds <= 0:
		return errors.New("deadlineSeconds is missing or not positive")
	}
	return nil
}
