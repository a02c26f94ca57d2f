package reports

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"
)

// Print writes a report for a terminal.
func Print(w io.Writer, report Report) error {
	view := report.overview()
	var out bytes.Buffer
	fmt.Fprintf(&out, "%s\n\n", view.Scope)
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, strings.ToUpper(strings.Join(view.Header, "\t")))
	for _, row := range view.Rows {
		cells := make([]string, len(row.Cells))
		for i, cell := range row.Cells {
			cells[i] = oneLine(cell)
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	block := func(title string, lines ...string) {
		if len(lines) > 0 {
			fmt.Fprintf(&out, "\n%s\n  %s\n", title, strings.ReplaceAll(strings.Join(lines, "\n"), "\n", "\n  "))
		}
	}
	for _, problem := range view.Problems {
		block(problem.Title, problem.Text)
	}
	for _, difference := range view.Differences {
		block("Differs: "+difference.Name, difference.Lines[:min(len(difference.Lines), 12)]...)
	}
	block("Not checked", view.NotChecked...)
	block("Notes", view.Notes...)
	fmt.Fprintf(&out, "\n%s: %s\n", strings.ToUpper(view.Verdict), view.Summary)
	_, err := io.WriteString(w, Printable(out.String()))
	return err
}

// Printable drops the control characters with which a log line could drive a terminal.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return -1
		}
		return r
	}, text)
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
