package reports

import (
	"regexp"
	"strings"
)

var (
	privateKey = regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*?(-----END [A-Z ]*PRIVATE KEY-----|$)`)

	// Each pattern keeps its first group. It is tried only on lines that hold one
	// of its hints, which is what makes megabytes of logs cheap.
	secrets = []struct {
		hints   []string
		pattern *regexp.Regexp
	}{
		{[]string{"k8s-aws-v1."}, regexp.MustCompile(`(k8s-aws-v1\.)[\w-]+`)},
		{[]string{"eyj"}, regexp.MustCompile(`()eyJ[\w-]+\.[\w-]+\.[\w-]+`)},
		{[]string{"akia", "asia"}, regexp.MustCompile(`()A[KS]IA[A-Z0-9]{16}`)},
		{[]string{"bearer ", "basic "}, regexp.MustCompile(`((?:Bearer|Basic) )[\w.~+/=-]{8,}`)},
		{[]string{"authorization:"}, regexp.MustCompile(`(?i)(Authorization: (?:bearer|basic|token) )[^\s"']+`)},
		{[]string{"curl"}, regexp.MustCompile(`( (?:-u|--user) ["']?[^\s:]+:)[^\s"']+`)},
		{[]string{"@"}, regexp.MustCompile(`(://)[^/\s:@]+:[^/\s@]+@`)},
		{
			[]string{"secret", "token", "passw", "signature", "key"},
			regexp.MustCompile(`(?i)((?:secret|token|passw(?:or)?d|signature|(?:access|api|license|private|secret|client)[_-]?key)(?:[_-]data)?\\?["']?(?:=|["'] ?: ?)\\?["']?|(?:--[\w-]*(?:secret|token|password)|(?:[_-]secret|[_-]token|password|(?:access|api)[_-]key|key-data):|aws_secret_access_key|aws_session_token) +["']?)[^\s"'&\\]+`),
		},
	}
)

// Redact replaces the tokens, keys and credentials in text that it can recognise.
func Redact(text string) string {
	if strings.Contains(text, "PRIVATE KEY-----") {
		text = privateKey.ReplaceAllString(text, "[redacted]")
	}
	var clean strings.Builder
	for line := range strings.Lines(text) {
		lower := strings.ToLower(line)
		for _, secret := range secrets {
			for _, hint := range secret.hints {
				if strings.Contains(lower, hint) {
					line = secret.pattern.ReplaceAllString(line, "${1}[redacted]")
					break
				}
			}
		}
		clean.WriteString(line)
	}
	return clean.String()
}

// Redact cleans every field of a trial that can quote a program.
func (t *Trial) Redact() { t.Rewrite(Redact) }

// Rewrite applies clean to every field of a trial that can quote a program.
func (t *Trial) Rewrite(clean func(string) string) {
	t.Symptom, t.Detail = clean(t.Symptom), clean(t.Detail)
	if t.Fault != nil {
		t.Fault.Proof = clean(t.Fault.Proof)
	}
	for i := range t.MoreFaults {
		t.MoreFaults[i].Proof = clean(t.MoreFaults[i].Proof)
	}
	for _, texts := range [][]string{t.Findings, t.Notes, t.NotChecked, t.Replaced} {
		for i := range texts {
			texts[i] = clean(texts[i])
		}
	}
	for i := range t.Events {
		t.Events[i].Text = clean(t.Events[i].Text)
	}
}
