package evidence

import (
	"regexp"
	"strings"

	"github.com/eksdrill/eksdrill/reports"
)

// Authenticator is the program that tells the API server who a token belongs to.
const Authenticator = "aws-iam-authenticator"

var (
	assumedRole = regexp.MustCompile(`:assumed-role/([^/]+)/`)
	anInstance  = regexp.MustCompile(`\bi-[0-9a-f]{8,17}\b`)
)

// AuthenticatorLines picks from its log the lines that can concern an instance.
func AuthenticatorLines(log, instance string) Journal {
	lines := Journal{}
	var role string
	for line := range strings.Lines(log) {
		ours := strings.Contains(line, instance)
		if found := assumedRole.FindStringSubmatch(line); ours && found != nil {
			role = found[1]
		}
		// A denial may name only the role, and a token that STS refuses names nobody.
		ofOurRole := role != "" && strings.Contains(line, ":role/"+role+`"`) && !anInstance.MatchString(line)
		anyones := strings.Contains(line, "sts getCallerIdentity") || strings.Contains(line, "Errors parsing configmap")
		if ours || ofOurRole || anyones {
			lines = append(lines, Entry{Source: Authenticator, Quote: Quote{Text: strings.TrimSpace(line), Origin: reports.FromUpstream}})
		}
	}
	return lines
}
