package reports

import (
	_ "embed"
	"html/template"
	"io"
	"strings"
)

var (
	//go:embed templates/report.html.tmpl
	htmlTemplate string
	//go:embed templates/report.css
	styleSheet string
)

type page struct {
	overview
	Style  template.CSS
	Plots  []dotPlot
	Stages *stageChart
	Groups []timelineGroup
}

type timelineGroup struct {
	Name      string
	Timelines []timeline
}

func writeHTML(w io.Writer, report Report) error {
	p := page{overview: overviewOf(report), Style: template.CSS(styleSheet)} //nolint:gosec // our own embedded file
	var sides [][]Trial
	for _, run := range p.Runs {
		sides = append(sides, run.Trials)
	}
	names, groups := groupByName(sides...)
	for _, name := range names {
		p.Plots = append(p.Plots, newDotPlot(name, p.Sides, groups[name]))
		group := timelineGroup{Name: name}
		for side, trials := range groups[name] {
			for _, trial := range trials {
				group.Timelines = append(group.Timelines, newTimeline(p.Sides[side], trial))
			}
		}
		p.Groups = append(p.Groups, group)
	}
	p.Stages = newStageChart(p.Sides, sides)

	functions := template.FuncMap{"duration": Duration, "hasPrefix": strings.HasPrefix}
	return template.Must(template.New("").Funcs(functions).Parse(htmlTemplate)).Execute(w, p)
}
