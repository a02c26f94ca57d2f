package reports

import (
	"cmp"
	"fmt"
	"strings"
)

// firstReleaseSettings are the first release's flags that can change a result, with their defaults.
func firstReleaseSettings() map[string]string {
	return map[string]string{
		"controller": "reported", "authentication-mode": "API_AND_CONFIG_MAP", "nodes": "10", "seed": "1",
		"realtime": "false", "without-fault": "false", "launch-template": "", "instance-type": "", "user-data": "", "check": "",
	}
}

// settingsOfCommand reads the settings of a record that holds only its command line.
func settingsOfCommand(command string) map[string]string {
	settings := firstReleaseSettings()
	words := strings.Fields(command)
	for i, word := range words {
		name, value, joined := strings.Cut(strings.TrimPrefix(word, "--"), "=")
		usual, known := firstReleaseSettings()[name]
		switch {
		case !known || !strings.HasPrefix(word, "--"):
		case joined:
			settings[name] = value
		case usual == "false":
			settings[name] = "true"
		case i+1 < len(words):
			settings[name] = words[i+1]
		}
	}
	return settings
}

// differingSettings names the settings that make two runs unfit to compare, or returns "".
func differingSettings(baseline, candidate Run) string {
	before, after := baseline.Settings, candidate.Settings
	if before == nil || after == nil {
		if baseline.Command == "" || candidate.Command == "" {
			return ""
		}
		before, after = settingsOfCommand(baseline.Command), settingsOfCommand(candidate.Command)
	}
	var differences []string
	for _, name := range sortedKeys(before, after) {
		if before[name] != after[name] {
			differences = append(differences, fmt.Sprintf("--%s is %s and %s", name, cmp.Or(before[name], "unset"), cmp.Or(after[name], "unset")))
		}
	}
	return strings.Join(differences, "; ")
}
