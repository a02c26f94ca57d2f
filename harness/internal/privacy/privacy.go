// Package privacy keeps the user's secrets out of results. No list of names could
// find them all, so it goes by where text came from: every value in the user's
// files is private unless it is known to be safe, and so is what their scripts print.
package privacy

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/eksdrill/eksdrill/harness/internal/diagnose"
	"github.com/eksdrill/eksdrill/harness/internal/evidence"
	"github.com/eksdrill/eksdrill/reports"
)

// Hint tells how to see what was withheld.
const Hint = "--show-secrets shows them"

const (
	masked   = "[withheld]"
	withheld = "[output withheld; see --show-secrets]"
)

// A Filter cleans text for results. Its zero value guards no files of the user's,
// and still takes out the credentials that it recognises.
type Filter struct {
	guards     bool
	vocabulary vocabulary
	// values are masked where they stand as words.
	values map[string]bool
	// unusual masks the values that look like no ordinary word, wherever they stand.
	unusual *strings.Replacer
}

// New returns a filter for the user's private texts. The words of public ones are safe.
func New(private, public []string) Filter {
	f := Filter{guards: true, vocabulary: newVocabulary(public), values: map[string]bool{}}
	for _, text := range private {
		f.vocabulary.add(neededForDiagnosis.FindAllString(text, -1)...)
	}
	for _, text := range private {
		f.learn(text)
	}
	// A Replacer tries its texts in order, so the longest come first.
	values := slices.SortedFunc(maps.Keys(f.values), func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	var pairs []string
	for _, value := range values {
		if len(value) >= minUnusual && !ordinaryWord.MatchString(value) {
			pairs = append(pairs, value, masked)
		}
	}
	f.unusual = strings.NewReplacer(pairs...)
	return f
}

// Text cleans the harness's own sentences, whose ordinary words are its own.
func (f Filter) Text(text string) string {
	text = reports.Redact(text)
	if !f.guards {
		return text
	}
	return f.unusual.Replace(text)
}

// configDump matches where a program logs its whole configuration, or the command line of a unit.
// Either can hold a value that a script computed, and that no file shows.
var configDump = regexp.MustCompile(`(?m)(starting cri plugin|Start cri plugin with config|Loaded configuration|` +
	`Invalid environment assignment|Ignoring invalid environment assignment|\.service - (\[systemd-run\] )?/|` +
	`userdata: 'b'(\\+ufeff)?)[^\n]*`)

// Log cleans what an upstream program or a stand-in printed.
func (f Filter) Log(text string) string {
	text = f.Text(text)
	if !f.guards {
		return text
	}
	text = configDump.ReplaceAllString(text, "$1 "+masked)
	return word.ReplaceAllStringFunc(text, func(found string) string {
		// A value that a program has cut short would match none.
		cutShort := strings.HasSuffix(found, "...") && !f.vocabulary.isSafe(found)
		if f.values[found] || f.values[strings.Trim(found, ".")] || cutShort {
			return masked
		}
		return found
	})
}

// Quote cleans a line by who wrote it.
func (f Filter) Quote(q evidence.Quote) evidence.Quote {
	switch {
	case q.Origin == reports.FromScript && f.guards:
		q.Text = f.scriptOutput(q.Text)
	case q.Origin == reports.FromHarness:
		q.Text = f.Text(q.Text)
	default:
		q.Text = f.Log(q.Text)
	}
	return q
}

// toolError matches the errors of the shell and the core utilities.
var toolError = regexp.MustCompile(`^[\w./-]+: .*(command not found|No such file or directory|Permission denied|` +
	`Read-only file system|Operation not permitted|Invalid argument|Network is unreachable|unbound variable|syntax error|` +
	`unexpected EOF|required file not found|Exec format error|invalid (user|group|input))|Unit \S+ (not found|does not exist|not loaded)`)

// scriptOutput keeps only a tool's error, and of that only the words that are known to be safe.
func (f Filter) scriptOutput(line string) string {
	if !toolError.MatchString(line) || strings.HasPrefix(line, "+") {
		return withheld
	}
	return f.safeWords(line, func(found string) bool {
		isTool := strings.HasPrefix(line, found+":") || strings.Contains(line, " "+found+": command not found")
		return isTool && commandName.MatchString(found)
	})
}

// safeWords masks every word that is neither known to be safe nor allowed.
func (f Filter) safeWords(text string, allowed func(string) bool) string {
	return word.ReplaceAllStringFunc(f.Text(text), func(found string) string {
		if f.vocabulary.isSafe(found) || allowed(found) {
			return found
		}
		return "…"
	})
}

// Place keeps, of a line of user data, the name of its command or of the variable that it sets.
func (f Filter) Place(place evidence.Place) evidence.Place {
	if !f.guards {
		place.Code = reports.Redact(place.Code)
		return place
	}
	place.File, place.Code = f.Text(place.File), f.command(place.Code)
	return place
}

var shellKeywords = strings.Fields("if elif while until ! then do else export sudo exec time")

func (f Filter) command(code string) string {
	var shown []string
	for first := range strings.FieldsSeq(code) {
		name, _, assigns := strings.Cut(first, "=")
		switch {
		case slices.Contains(shellKeywords, first):
			shown = append(shown, first)
			continue
		case assigns && keyName.MatchString(name):
			shown = append(shown, name+"=…")
		case commandName.MatchString(first) || f.vocabulary.isSafe(first):
			shown = append(shown, first)
		}
		break
	}
	return strings.Join(shown, " ")
}

// Request cleans something that a script asked of the lab, such as a command with its arguments.
func (f Filter) Request(text string) string {
	if !f.guards {
		return reports.Redact(text)
	}
	return f.safeWords(text, func(found string) bool {
		first := strings.HasPrefix(text, found) && commandName.MatchString(found)
		return first || keyName.MatchString(found) && strings.Contains(text, found+"=") && strings.Contains(found, ".") ||
			commandName.MatchString(found) && !f.values[found]
	})
}

// Evidence returns a copy that can be saved.
func (f Filter) Evidence(e evidence.Node) evidence.Node {
	e.Journal, e.Authenticator = f.journal(e.Journal), f.journal(e.Authenticator)
	if e.Probe != nil {
		e.Probe = new(*e.Probe)
		e.Probe.Failure = f.Quote(e.Probe.Failure)
	}
	if e.Kubernetes != nil {
		e.Kubernetes = new(*e.Kubernetes)
		e.Kubernetes.ReadyMessage = f.Log(e.Kubernetes.ReadyMessage)
	}
	if t := e.Trace; t != nil {
		e.Trace = &evidence.Trace{
			Current: f.Place(t.Current), Failed: f.Place(t.Failed), LackedAt: f.Place(t.LackedAt),
			Visits: t.Visits, Lacks: f.Request(t.Lacks), StoodIn: t.StoodIn,
		}
		for _, request := range t.Unchecked {
			e.Trace.Unchecked = append(e.Trace.Unchecked, f.Request(request))
		}
	}
	return e
}

func (f Filter) journal(journal evidence.Journal) evidence.Journal {
	journal = slices.Clone(journal)
	for i := range journal {
		entry := &journal[i]
		entry.Quote = f.Quote(entry.Quote)
		entry.Source, entry.Unit = f.Text(entry.Source), f.Text(entry.Unit)
	}
	return journal
}

// Diagnosis cleans what a diagnosis quotes.
func (f Filter) Diagnosis(d diagnose.Diagnosis) diagnose.Diagnosis {
	if d.Missing != "" && d.Evidence.Origin == reports.FromHarness {
		d.Evidence.Text = strings.Replace(d.Evidence.Text, d.Missing, f.Request(d.Missing), 1)
	}
	d.Evidence, d.Place, d.Missing = f.Quote(d.Evidence), f.Place(d.Place), f.Request(d.Missing)
	return d
}
