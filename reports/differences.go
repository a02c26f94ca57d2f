package reports

import (
	"maps"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
)

// A Difference is a file, or a fact about the nodes, on which the images differ.
type Difference struct {
	Name string `json:"name"`
	// Lines are what only the baseline has, after "-", and only the candidate, after "+".
	Lines []string `json:"lines"`
}

func (c *Comparison) findDifferences(baseline, candidate Run) {
	before, after := baseline.facts(), candidate.facts()
	for _, name := range sortedKeys(before, after) {
		if before[name] != after[name] && before[name] != "" && after[name] != "" {
			c.Differences = append(c.Differences, Difference{name, []string{"-" + before[name], "+" + after[name]}})
		}
	}
	if len(baseline.Images) != 1 || len(candidate.Images) != 1 {
		return
	}
	old, changed := baseline.Images[0].byPath(), candidate.Images[0].byPath()
	for _, path := range sortedKeys(old, changed) {
		switch a, b := old[path], changed[path]; {
		case a.Digest == b.Digest:
		case a.Read || b.Read:
			c.Differences = append(c.Differences, Difference{path, changedLines(a, b)})
		default:
			c.NotChecked = append(c.NotChecked, path+" differs, but nothing on a lab node read it")
		}
	}
}

func changedLines(a, b File) []string {
	var lines []string
	inHunks := false
	for line := range strings.Lines(string(diff.Diff("", []byte(a.shown()), "", []byte(b.shown())))) {
		if inHunks = inHunks || strings.HasPrefix(line, "@@"); inHunks && (line[0] == '-' || line[0] == '+') {
			lines = append(lines, strings.TrimRight(line, "\r\n"))
		}
	}
	if lines == nil {
		return []string{"(only in values that are withheld; --show-secrets shows them)"}
	}
	return lines
}

func (f File) shown() string {
	if f.Text == "" && f.Digest != "" {
		return "(" + f.Digest + ")\n"
	}
	return f.Text
}

func (i Image) byPath() map[string]File {
	files := map[string]File{}
	for _, file := range i.Files {
		files[file.Path] = file
	}
	return files
}

// facts takes each fact from the first node that reported it.
func (r Run) facts() map[string]string {
	facts := map[string]string{}
	for _, trial := range slices.Backward(r.Trials) {
		for _, node := range trial.Nodes {
			maps.Copy(facts, node.Facts)
		}
	}
	return facts
}

func sortedKeys[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}
