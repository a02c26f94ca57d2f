package runner

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/eksdrill/eksdrill/reports"
)

// Renderings are the files that can be made again from the records.
func Renderings(comparison bool) []string {
	if comparison {
		return []string{"report.html", "summary.md", "junit.xml", "comparison.json"}
	}
	return []string{"report.html", "summary.md", "junit.xml"}
}

// CheckFolder fails if dir holds one of these results.
func CheckFolder(dir string, results ...string) error {
	for _, name := range results {
		path := filepath.Join(dir, name)
		if _, err := os.Lstat(path); err == nil {
			return fmt.Errorf("%s exists: choose another folder for --out, or pass --force to replace the results in it", path)
		}
	}
	return nil
}

// A Folder is one command's hold on the place for its results. Earlier results stay
// as they are until there is something to put in their place.
type Folder struct {
	Dir string

	results []string
	// lock is dropped by the kernel when this process ends, however it does.
	lock     *os.File
	replaced bool
}

// ClaimFolder makes sure that dir can be written to, and that no other command is
// doing so. Without force it must hold none of the results.
func ClaimFolder(dir string, force bool, results ...string) (*Folder, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, fmt.Errorf("--out: %w", err)
	}
	lock, err := os.Open(dir)
	if err != nil {
		return nil, fmt.Errorf("--out: %w", err)
	}
	f := &Folder{Dir: dir, results: results, lock: lock}
	if errors.Is(syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB), syscall.EWOULDBLOCK) {
		err = fmt.Errorf("another eksdrill is writing to %s: choose another folder for --out", dir)
	} else if !force {
		err = CheckFolder(dir, results...)
	}
	if err == nil {
		err = f.tryWriting()
	}
	if err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	return f, nil
}

func (f *Folder) tryWriting() error {
	probe, err := os.CreateTemp(f.Dir, ".eksdrill-")
	if err != nil {
		return fmt.Errorf("--out: %w", err)
	}
	_, err = probe.WriteString("room?")
	return errors.Join(err, probe.Close(), os.Remove(probe.Name()))
}

// Release lets go of the folder, and removes the logs of trials that gave no result.
func (f *Folder) Release() error { return errors.Join(os.RemoveAll(f.StagedLogs("")), f.lock.Close()) }

// StagedLogs is where a running trial writes its logs, apart from any of an earlier run.
func (f *Folder) StagedLogs(name string) string { return filepath.Join(f.Dir, ".eksdrill-logs", name) }

// Accept is called for each new result. The first removes what is left of the
// results that it replaces, and each moves its trial's logs into place.
func (f *Folder) Accept(trial *reports.Trial) error {
	if !f.replaced {
		f.replaced = true
		for _, name := range f.results {
			f.removeLogs(name)
			// A record stays until the new one is renamed over it.
			if slices.Contains(Renderings(true), name) {
				_ = os.Remove(filepath.Join(f.Dir, name)) // writing the new one tells of any trouble
			}
		}
	}
	if trial.Logs == "" {
		return nil
	}
	staged, logs := trial.Logs, filepath.Join(f.Dir, "logs")
	trial.Logs = filepath.Join(logs, filepath.Base(staged))
	// The name may be taken by the logs of a record that is not being replaced.
	for count := 2; exists(trial.Logs); count++ {
		trial.Logs = filepath.Join(logs, fmt.Sprintf("%d-%s", count, filepath.Base(staged)))
	}
	return cmp.Or(os.MkdirAll(logs, 0o755), os.Rename(staged, trial.Logs))
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// removeLogs removes the logs of a result's trials, if it is a record. Anything
// else in the folder may be the user's own.
func (f *Folder) removeLogs(result string) {
	run, _ := reports.Load(filepath.Join(f.Dir, result))
	for _, trial := range run.Trials {
		if name := filepath.Base(trial.Logs); strings.HasSuffix(name, trial.Scenario+"."+trial.Remedy) {
			_ = os.RemoveAll(filepath.Join(f.Dir, "logs", name)) // old logs do no harm
		}
	}
}
