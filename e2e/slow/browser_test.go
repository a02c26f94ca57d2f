//go:build slow

package slow

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/eksdrill/eksdrill/e2e/program"
	"github.com/eksdrill/eksdrill/reports"
)

// measure shows a report in a frame of a given width, and prints what it finds.
const measure = `<iframe src="file://%s" style="width:%dpx;height:800px;border:0" onload='
	const page = this.contentDocument, style = this.contentWindow.getComputedStyle(page.body);
	for (const details of [...page.querySelectorAll("details")].slice(0, 50)) details.open = true;
	const brightness = colour => colour.match(/\d+/g).slice(0, 3).reduce((sum, part) => sum + part / 765, 0);
	const shown = selector => [...page.querySelectorAll(selector)].filter(e => e.getBoundingClientRect().width > 0).length;
	document.title = JSON.stringify({
		Overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
		Page: brightness(style.backgroundColor), Text: brightness(style.color),
		VerdictTop: page.querySelector("h1").getBoundingClientRect().top,
		Dots: shown(".strip i"), Spans: shown(".lane i"),
		Requests: this.contentWindow.performance.getEntriesByType("resource").length,
	})'></iframe>`

// checkPage opens a report in Chromium, with no network: wide and light, then narrow and dark.
func checkPage(t *testing.T, path string, trials int) {
	t.Helper()
	for width, dark := range map[int]bool{1200: false, 360: true} {
		dir := program.WriteFiles(t, map[string]string{"measure.html": fmt.Sprintf(measure, path, width)})
		args := []string{
			"--user", "--map-current-user", "--net", "chromium", "--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking", "--disable-component-update",
			"--user-data-dir=" + dir, "--allow-file-access-from-files", fmt.Sprint("--blink-settings=preferredColorScheme=", map[bool]int{true: 0, false: 1}[dark]),
		}
		if os.Geteuid() == 0 {
			args = append(args, "--no-sandbox")
		}
		dump := program.Options{Name: "unshare"}.Run(t, 0, append(args, "--dump-dom", "file://"+dir+"/measure.html")).Out()
		var seen struct {
			Overflow, Dots, Spans, Requests int
			Page, Text, VerdictTop          float64
		}
		if err := json.Unmarshal([]byte(regexp.MustCompile(`\{"Overflow.*?\}`).FindString(dump)), &seen); err != nil {
			t.Fatalf("%v\n%s", err, dump)
		}
		if seen.Overflow > 0 || seen.Dots != trials || seen.Spans == 0 || seen.Requests > 0 || seen.VerdictTop > 200 || (seen.Page < 0.2 && seen.Text > 0.8) != dark || (seen.Page > 0.8 && seen.Text < 0.2) == dark {
			t.Errorf("at %d px, dark %t, with %d trials: %+v", width, dark, trials, seen)
		}
	}
}

func TestAReportOfTwoThousandTrialsOpens(t *testing.T) {
	t.Parallel()
	run, err := reports.Load(program.Root("reports/testdata/version-1.json"))
	if err != nil {
		t.Fatal(err)
	}
	for len(run.Trials) < 1000 {
		run.Trials = append(run.Trials, run.Trials...)
	}
	run.Trials = run.Trials[:1000]
	dir := t.TempDir()
	if err := run.Save(filepath.Join(dir, "run.json")); err != nil {
		t.Fatal(err)
	}
	program.Options{Dir: dir}.Run(t, 0, []string{"report", "run.json", "run.json", "--out", "out"})
	checkPage(t, filepath.Join(dir, "out/report.html"), 2000)
}
