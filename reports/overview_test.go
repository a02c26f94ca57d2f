package reports

import "testing"

func TestGistKeepsTheCause(t *testing.T) {
	for symptom, want := range map[string]string{
		`there is no Node`: `there is no Node`,
		`Get "https://10.0.0.10:10250/logs": remote error: tls: internal error`:      `… remote error: tls: internal error`,
		`E0104 "Failed to watch" err="failed to list: Unauthorized" type="Service"`:  `… failed to list: Unauthorized`,
		`E0104 "Failed" err="Post \"u\": x509: unknown (possibly because)" node="n"`: `… x509: unknown`,
		`level=warning error="sts was throttled: <ErrorResponse>" method=POST`:       `… sts was throttled`,
	} {
		if got := gist(symptom); got != want {
			t.Errorf("the gist of %s is %s, want %s", symptom, got, want)
		}
	}
}
