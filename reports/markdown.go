package reports

import (
	_ "embed"
	"io"
	"regexp"
	"strings"
	"text/template"
)

//go:embed templates/summary.md.tmpl
var markdownTemplate string

var (
	markup    = regexp.MustCompile("[\\\\`*_\\[\\]<>|&#~!$]")
	backticks = regexp.MustCompile("`{3,}")
)

func writeMarkdown(w io.Writer, report Report) error {
	functions := template.FuncMap{"text": markdownText, "fenced": fenced, "join": strings.Join}
	return template.Must(template.New("").Funcs(functions).Parse(markdownTemplate)).Execute(w, overviewOf(report))
}

// markdownText keeps text from becoming markup, a link or a mention.
func markdownText(text string) string {
	escaped := markup.ReplaceAllString(oneLine(Printable(text)), `\$0`)
	return strings.NewReplacer("@", "@&#8203;", "://", ":&#8203;//", "www.", "www&#8203;.").Replace(escaped)
}

// fenced uses a longer fence than any that the text holds.
func fenced(language, text string) string {
	const limit = 4000 // a job summary may hold 1 MiB in all
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + "…"
	}
	text = Printable(text)
	fence := "```"
	for _, run := range backticks.FindAllString(text, -1) {
		if len(run) >= len(fence) {
			fence = run + "`"
		}
	}
	return fence + language + "\n" + text + "\n" + fence
}
