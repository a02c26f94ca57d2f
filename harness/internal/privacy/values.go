package privacy

import (
	"encoding/base64"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/eksdrill/eksdrill/reports"
)

var (
	// A key has a value after it. It opens its line, is one of JSON, or is in capitals.
	keyPatterns = []*regexp.Regexp{
		regexp.MustCompile(`^[\s{-]*(?:export +)?["']?([\w.-]+)["']?(?: *= *[^=\s]|:(?: |$))`),
		regexp.MustCompile(`"([\w.-]+)" *:`),
		regexp.MustCompile(`\b([A-Z][A-Z_]+)=[^=\s]`),
	}
	// A phrase is a value of several words.
	phrase  = regexp.MustCompile(`"[^"]* [^"]*"|'[^']* [^']*'`)
	encoded = regexp.MustCompile(`[A-Za-z0-9+/]{12,}={0,2}`)
)

// keysIn returns the offsets in a line at which a key starts.
func keysIn(line string) map[int]bool {
	starts := map[int]bool{}
	for _, pattern := range keyPatterns {
		for _, match := range pattern.FindAllStringSubmatchIndex(line, -1) {
			if start, end := match[2], match[3]; keyName.MatchString(line[start:end]) {
				starts[start] = true
			}
		}
	}
	return starts
}

// learn takes the values out of a file of any syntax, and out of any base64 in it.
func (f Filter) learn(text string) {
	for line := range strings.Lines(text) {
		f.learnLine(strings.TrimRight(line, "\r\n"))
	}
	for _, found := range encoded.FindAllString(text, -1) {
		if decoded, err := base64.StdEncoding.DecodeString(found); err == nil && utf8.Valid(decoded) {
			f.learn(string(decoded))
		}
	}
}

func (f Filter) learnLine(line string) {
	keys, phrases := keysIn(line), phrase.FindAllStringIndex(line, -1)
	isComment := strings.HasPrefix(strings.TrimSpace(line), "#")
	for _, span := range word.FindAllStringIndex(line, -1) {
		found := line[span[0]:span[1]]
		inPhrase := slices.ContainsFunc(phrases, func(p []int) bool { return p[0] < span[0] && span[0] < p[1] })
		// The ordinary words of a sentence would mask half of every log.
		assigned := span[0] > 0 && strings.ContainsRune("=:", rune(line[span[0]-1]))
		if keys[span[0]] || (isComment || inPhrase) && !assigned && ordinaryWord.MatchString(found) {
			continue
		}
		f.addValue(found)
		for _, part := range atom.FindAllString(found, -1) {
			if !ordinaryWord.MatchString(part) && f.values[found] {
				f.addValue(part)
			}
		}
	}
	for _, span := range phrases {
		if text := line[span[0]+1 : span[1]-1]; !isComment && !strings.ContainsAny(text, "=:") {
			f.addValue(text)
		}
	}
}

func (f Filter) addValue(value string) {
	if len(value) >= minValue && !f.vocabulary.isSafe(value) {
		f.values[value] = true
	}
}

// wiring are the settings of a unit whose values are other units, times, or one of a few fixed words.
var wiring = regexp.MustCompile(`^\s*(Requires|Wants|After|Before|BindsTo|PartOf|Conflicts|WantedBy|RequiredBy|OnFailure|` +
	`Restart|Type|KillMode|\w+Sec)=`)

// Outline shows a file of the user's without its values: keys, flags, numbers and plain paths.
func (f Filter) Outline(text string) string {
	if !f.guards {
		return reports.Redact(text)
	}
	var out strings.Builder
	for line := range strings.Lines(text) {
		if wiring.MatchString(line) {
			out.WriteString(f.Text(line))
		} else {
			out.WriteString(f.outlineLine(line))
		}
	}
	return out.String()
}

var settingValue = regexp.MustCompile(`^(true|false|yes|no|[\d.]{1,4})$`)

func (f Filter) outlineLine(line string) string {
	keys, isSection := keysIn(strings.TrimRight(line, "\r\n")), strings.HasPrefix(strings.TrimSpace(line), "[")
	var out strings.Builder
	written := 0
	for _, span := range word.FindAllStringIndex(line, -1) {
		found := line[span[0]:span[1]]
		// A known word can be a password too, so it is shown only where no value stands.
		structural := isSection || systemPath.MatchString(found) || flagName.MatchString(found) || !atom.MatchString(found)
		if !keys[span[0]] && !settingValue.MatchString(found) && (!structural || !f.vocabulary.isSafe(found)) {
			found = "…"
		}
		out.WriteString(line[written:span[0]] + found)
		written = span[1]
	}
	return out.String() + line[written:]
}
