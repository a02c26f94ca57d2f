package privacy

import (
	_ "embed"
	"regexp"
	"slices"
	"strings"

	"github.com/eksdrill/eksdrill/harness/internal/diagnose"
)

// Shorter values are masked only where they stand alone, and the shortest not at all.
const (
	minValue   = 3
	minUnusual = 5
)

var (
	word = regexp.MustCompile("[^\\s\"'`=,;:{}\\[\\]()<>|&\\\\@$‘’]+")
	// An atom is a part of a word, such as one folder of a path.
	atom = regexp.MustCompile(`[\pL\d]+`)

	ordinaryWord = regexp.MustCompile(`^[A-Za-z][a-z]{0,13}([._/-][a-z]{1,14})*[.!?]*$`)
	commandName  = regexp.MustCompile(`^[./]*[a-z]{1,14}([._/-][a-z]{1,14})*$`)
	keyName      = regexp.MustCompile(`^[A-Za-z_][A-Za-z_.-]*(\d{1,2}[A-Za-z_.-]*)?$`)
	flagName     = regexp.MustCompile(`^(-[a-zA-Z]|--[a-z][a-z0-9]{0,14}(-[a-z][a-z0-9]{0,14})*)$`)
	number       = regexp.MustCompile(`^v?\d+([a-zA-Z]|[KMGT]i|ms|min)?$`)
	systemPath   = regexp.MustCompile(`^/(bin|etc|home|lib|opt|proc|run|sbin|sys|tmp|usr|var)(/|$)`)
	pathPart     = regexp.MustCompile(`^[a-z]{1,14}\d{0,2}$`)
	lowerCase    = regexp.MustCompile(`^[a-z]{1,14}$`)

	// A diagnosis has to name labels, taints and roles.
	neededForDiagnosis = regexp.MustCompile(`(node-labels|register-with-taints)[= ]["']?[\w./=:,-]+|arn:[\w-]+:(iam|sts)::\d+:[\w/+=,.@-]+`)
)

// commonWords are those of systemd's settings, of shell scripts, and of the programs' own messages.
//
//go:embed words.txt
var commonWords string

// A vocabulary holds the atoms that are nobody's secret, in lower case.
type vocabulary map[string]bool

func newVocabulary(public []string) vocabulary {
	v := vocabulary{}
	v.add(commonWords, diagnose.Table)
	v.add(public...)
	return v
}

func (v vocabulary) add(texts ...string) {
	for _, text := range texts {
		for _, found := range atom.FindAllString(text, -1) {
			v[strings.ToLower(found)] = true
		}
	}
}

// isSafe reports whether a word is a flag's name, a plain path, or made of numbers and known words.
func (v vocabulary) isSafe(found string) bool {
	if flagName.MatchString(found) {
		return true
	}
	isPath := systemPath.MatchString(found)
	return !slices.ContainsFunc(atom.FindAllString(found, -1), func(part string) bool {
		known := v[strings.ToLower(part)] || number.MatchString(part)
		short := len(part) < minValue && lowerCase.MatchString(part)
		inPlainPath := isPath && pathPart.MatchString(part)
		return !known && !short && !inPlainPath
	})
}
