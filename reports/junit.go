package reports

import (
	"encoding/xml"
	"io"
	"slices"
	"strings"
)

type junitSuite struct {
	XMLName  xml.Name    `xml:"testsuite"`
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Errors   int         `xml:"errors,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string  `xml:"classname,attr"`
	Name    string  `xml:"name,attr"`
	Seconds float64 `xml:"time,attr"`
	// Problem is a failure, error or skipped element, by its XMLName.
	Problem *junitProblem
	Output  string `xml:"system-out,omitempty"`
}

type junitProblem struct {
	XMLName xml.Name
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

func newJUnitProblem(element, text string) *junitProblem {
	if element == "" {
		return nil
	}
	message, _, _ := strings.Cut(text, "\n")
	return &junitProblem{xml.Name{Local: element}, message, text}
}

func (r Run) cases() []junitCase {
	var cases []junitCase
	for _, trial := range r.Trials {
		status, why := trial.Judge()
		element := map[Status]string{Finding: "failure", Broken: "error", Unclear: "error", NotRun: "skipped"}[status]
		lines := []string{string(trial.Outcome) + ", recovery " + trial.Recovery(), trial.quotedSymptom(), trial.watchNote()}
		output := strings.Join(slices.Concat(lines, modelLines(trial.restsOn()), trial.NotChecked), "\n")
		cases = append(cases, junitCase{trial.Scenario, trial.Remedy, trial.WallSeconds, newJUnitProblem(element, why), output})
	}
	if r.Incomplete {
		cases = append(cases, junitCase{Class: "eksdrill", Name: "run", Problem: newJUnitProblem("error", "the run was stopped before its end")})
	}
	return cases
}

// cases shows an inconclusive verdict as an error, so that no dashboard takes it for a pass.
func (c Comparison) cases() []junitCase {
	elements := map[Verdict]string{Regression: "failure", Inconclusive: "error"}
	cases := []junitCase{{Class: "eksdrill", Name: "verdict", Problem: newJUnitProblem(elements[c.Verdict], c.Summary), Output: c.Scope + "\n" + c.Summary}}
	for _, row := range c.Rows {
		problem := newJUnitProblem(elements[row.Verdict], row.explain())
		cases = append(cases, junitCase{Class: row.Scenario, Name: row.Remedy, Problem: problem, Output: row.explain()})
	}
	return cases
}

func writeJUnit(w io.Writer, report Report) error {
	suite := junitSuite{Name: "eksdrill", Cases: report.cases()}
	counts := map[string]int{}
	for _, c := range suite.Cases {
		if c.Problem != nil {
			counts[c.Problem.XMLName.Local]++
		}
	}
	suite.Tests, suite.Failures, suite.Errors, suite.Skipped = len(suite.Cases), counts["failure"], counts["error"], counts["skipped"]
	if _, err := io.WriteString(w, xml.Header); err != nil {
		return err
	}
	encoder := xml.NewEncoder(w)
	encoder.Indent("", "  ")
	return encoder.Encode(struct {
		XMLName xml.Name `xml:"testsuites"`
		Suite   junitSuite
	}{Suite: suite})
}
