package reports_test

import (
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/eksdrill/eksdrill/reports"
)

func TestJudge(t *testing.T) {
	budget := reports.Expectation{BudgetSeconds: 60, AsReported: true}
	stall := reports.Expectation{BudgetSeconds: 60, AtLeastSeconds: 900, AsReported: true}
	never := reports.Expectation{NoRecovery: true, AsReported: true}
	for _, test := range []struct {
		outcome  reports.Outcome
		seconds  float64
		expected reports.Expectation
		status   reports.Status
	}{
		{reports.Recovered, 60, budget, reports.Pass},
		{reports.Recovered, 61, budget, reports.Finding},
		{reports.Recovered, 20, stall, reports.Finding},
		{reports.Recovered, 20, never, reports.Finding},
		{reports.Recovered, 20, reports.Expectation{NoRecovery: true}, reports.Pass},
		{reports.NotRecovered, 0, never, reports.Pass},
		{reports.NotRecovered, 0, budget, reports.Finding},
		{reports.NotReproduced, 0, budget, reports.Finding},
		{reports.NotReproduced, 0, reports.Expectation{BudgetSeconds: 60}, reports.Pass},
		{reports.Recovered, 20, reports.Expectation{BudgetSeconds: 60, Immune: true}, reports.Finding},
		{reports.FailedOtherwise, 0, never, reports.Finding},
		{reports.Unsettled, 0, budget, reports.Unclear},
		{reports.Error, 0, never, reports.Broken},
		{reports.Skipped, 0, budget, reports.NotRun},
	} {
		one := trial("a", test.outcome, test.seconds)
		one.Expected = test.expected
		if status, _ := (reports.Run{Trials: []reports.Trial{one}}).Judge(); status != test.status {
			t.Errorf("%+v: got %s", test, status)
		}
	}
	if status, _ := (reports.Run{Trials: recovered(1), Incomplete: true}).Judge(); status != reports.Broken {
		t.Errorf("an unfinished run is %s", status)
	}
}

func load(t *testing.T, content string) (reports.Run, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "run.json")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return reports.Load(path)
}

const minimal = `{"version": 1, "trials": [{"scenario": "a", "remedy": "b", "outcome": "recovered", "recoverySeconds": 1, "deadlineSeconds": 2}]}`

func TestWhatIsNoRecordIsRefused(t *testing.T) {
	for content, says := range map[string]string{
		"":            "empty",
		minimal[:60]:  "cut off",
		"<html>":      "not an eksdrill record",
		"[1]":         "not an eksdrill record",
		`{"a": true}`: "not an eksdrill record",
		`{"version": 2, "trials": "in a new shape"}`:                  "upgrade eksdrill",
		`{"version": 1, "trials": []}`:                                "no trials",
		strings.Replace(minimal, "recovered", "mended", 1):            "unknown outcome",
		strings.Replace(minimal, `"recoverySeconds": 1,`, "", 1):      "recoverySeconds",
		strings.Replace(minimal, `Seconds": 2`, `Seconds": 1e300`, 1): "out of range",
	} {
		if _, err := load(t, content); !strings.Contains(fmt.Sprint(err), says) {
			t.Errorf("%q: %v", content, err)
		}
	}
	if _, err := load(t, "\ufeff"+minimal+"\r\n"); err != nil {
		t.Error(err)
	}
}

// testdata holds a record of each released format version, which must never be edited.
func TestReleasedRecordsOpenWhole(t *testing.T) {
	paths, _ := filepath.Glob("testdata/version-*.json")
	if len(paths) != reports.Version {
		t.Fatalf("there are %d format versions, and samples %v", reports.Version, paths)
	}
	for _, path := range paths {
		run, err := reports.Load(path)
		again := filepath.Join(t.TempDir(), "run.json")
		if err != nil || run.Save(again) != nil {
			t.Fatal(err)
		}
		if !reflect.DeepEqual(generic(t, path), generic(t, again)) {
			t.Errorf("%s loses something when it is read", path)
		}
	}
}

func generic(t *testing.T, path string) (value any) {
	t.Helper()
	content, _ := os.ReadFile(path)
	if err := json.Unmarshal(content, &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func render(tb testing.TB, report reports.Report) map[string]string {
	tb.Helper()
	dir := tb.TempDir()
	var terminal strings.Builder
	if err := errors.Join(reports.Render(dir, report), reports.Print(&terminal, report)); err != nil {
		tb.Fatal(err)
	}
	files := map[string]string{"terminal": terminal.String()}
	for _, name := range []string{"report.html", "summary.md", "junit.xml"} {
		content, _ := os.ReadFile(filepath.Join(dir, name))
		files[name] = string(content)
	}
	return files
}

func TestLogTextStaysText(t *testing.T) {
	const hostile = "<script>alert(1)</script> | [a](https://example.com) @team ]]> \x1b[2J\n```\n# heading"
	one := trial("a", reports.FailedOtherwise, 0)
	one.Symptom, one.Detail, one.Image, one.Notes = hostile, hostile, hostile, []string{hostile}
	one.Nodes, one.Events = []reports.Node{{Instance: "i"}}, []reports.Event{{Instance: "i", Lane: reports.LaneKubelet, State: reports.Down, Text: hostile}}
	files := render(t, reports.Run{Trials: []reports.Trial{one}})

	if strings.Contains(files["report.html"], "<script") || !strings.Contains(files["report.html"], "&lt;script&gt;") || strings.Contains(files["terminal"], "\x1b") {
		t.Error("the page or the terminal would act on the text")
	}
	outside := strings.Split(files["summary.md"], "````")
	if len(outside) != 3 || strings.Contains(outside[0]+outside[2], "<script>") || strings.Contains(outside[0]+outside[2], "@team") || !strings.Contains(outside[0], `\| \[a\]`) {
		t.Errorf("the summary would render the text:\n%s", files["summary.md"])
	}
	var junit struct {
		Failure string `xml:"testsuite>testcase>failure"`
	}
	if err := xml.Unmarshal([]byte(files["junit.xml"]), &junit); err != nil || !strings.Contains(junit.Failure, "<script>alert(1)</script>") {
		t.Errorf("junit.xml gives %q, %v", junit.Failure, err)
	}
}

func TestRedact(t *testing.T) {
	for _, text := range []string{
		"token k8s-aws-v1.SECRET-_0", "jwt eyJSECRET.eyJb.c", `accesskeyid=ASIASECRET0123456789`, "Authorization: Bearer SECRET123",
		"?X-Amz-Signature=SECRET&X-Amz-Security-Token=SECRET", "+ export AWS_SECRET_ACCESS_KEY=SECRET", `{"SecretAccessKey": "SECRET"}`, `{\"Token\":\"SECRET\"}`,
		`"SecretAccessKey" : "SECRET"`, "X-Vault-Token: SECRET", "x-api-key: SECRET", "Authorization: token SECRET", "curl -u me:SECRET", "aws configure set aws_secret_access_key SECRET",
		"DD_API_KEY='SECRET'", "password: SECRET", "agent --token SECRET", "client-key-data: SECRET", "https://user:SECRET@proxy",
		"-----BEGIN EC PRIVATE KEY-----\nSECRET\n-----END EC PRIVATE KEY-----", "-----BEGIN PRIVATE KEY-----\nSECRET, cut off",
	} {
		if got := strings.ReplaceAll(reports.Redact(text), "AWS_SECRET", ""); strings.Contains(got, "SECRET") {
			t.Errorf("%q became %q", text, got)
		}
	}
	for _, text := range []string{`Error fetching secret: Get "http://127.0.0.1/secrets/a": connection refused`, "invalid bearer token, Post failed", "key: karpenter.sh/unregistered"} {
		if got := reports.Redact(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

// sample is a comparison of so many trials, each a copy of a real one.
func sample(tb testing.TB, trials int) reports.Comparison {
	tb.Helper()
	source, err := reports.Load("testdata/version-1.json")
	if err != nil {
		tb.Fatal(err)
	}
	random := rand.New(rand.NewPCG(1, 1))
	var runs [2]reports.Run
	for i := range trials {
		one := source.Trials[i/2%len(source.Trials)]
		if one.RecoverySeconds != nil {
			one.RecoverySeconds = new(*one.RecoverySeconds + random.Float64())
		}
		runs[i%2].Trials = append(runs[i%2].Trials, one)
	}
	return reports.Compare(runs[0], runs[1], reports.DefaultMargin)
}

func TestAPageGrowsLinearly(t *testing.T) {
	small, large := len(render(t, sample(t, 200))["report.html"]), len(render(t, sample(t, 2000))["report.html"])
	if large > 11*small || large > 20<<20 {
		t.Errorf("200 trials take %d bytes, and 2,000 take %d", small, large)
	}
}

func BenchmarkReport(b *testing.B) {
	for _, trials := range []int{200, 2000} {
		b.Run(fmt.Sprint(trials), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				render(b, sample(b, trials))
			}
		})
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(minimal)
	f.Add(strings.Replace(minimal, `"remedy"`, `"fault": {"at": 1}, "nodes": [{"stages": {"pod": 3}}], "events": [{"at": 2, "lane": "probe", "state": "up"}], "remedy"`, 1))
	f.Fuzz(func(t *testing.T, content string) {
		if run, err := load(t, content); err == nil {
			render(t, run)
			render(t, reports.Compare(run, run, reports.DefaultMargin))
		}
	})
}
