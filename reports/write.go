package reports

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
)

// Render writes report.html, summary.md and junit.xml into dir, and for a
// Comparison also comparison.json.
func Render(dir string, report Report) error {
	var failures []error
	if comparison, ok := report.(Comparison); ok {
		failures = append(failures, writeJSON(filepath.Join(dir, "comparison.json"), comparison))
	}
	for name, render := range map[string]func(io.Writer, Report) error{"report.html": writeHTML, "summary.md": writeMarkdown, "junit.xml": writeJUnit} {
		failures = append(failures, replaceFile(filepath.Join(dir, name), func(w io.Writer) error { return render(w, report) }))
	}
	return errors.Join(failures...)
}

// Save writes the run as a record that Load reads.
func (r Run) Save(path string) error {
	r.Version = Version
	if r.Trials == nil {
		r.Trials = []Trial{}
	}
	return writeJSON(path, r)
}

func writeJSON[T Run | Comparison](path string, value T) error {
	return replaceFile(path, func(w io.Writer) error {
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", " ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	})
}

// replaceFile leaves either the old file or the whole new one, even on a full disk.
func replaceFile(path string, write func(io.Writer) error) error {
	partial := path + ".partial"
	file, err := os.Create(partial)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriter(file)
	if err = write(buffered); err == nil {
		err = buffered.Flush()
	}
	if err = errors.Join(err, file.Close()); err != nil {
		_ = os.Remove(partial)
		return fmt.Errorf("writing %s: %w", path, err)
	}
	return os.Rename(partial, path)
}
