package evidence

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/eksdrill/eksdrill/reports"
)

// JournalFields are those that Journal.Append reads, for journalctl's --output-fields.
const JournalFields = "MESSAGE,MESSAGE_ID,SYSLOG_IDENTIFIER,UNIT,_PID,_SYSTEMD_UNIT"

// maxText cuts a message such as containerd's whole configuration.
const maxText = 4000

type exportedEntry struct {
	Cursor     string `json:"__CURSOR"`
	Micros     int64  `json:"__REALTIME_TIMESTAMP,string"`
	Message    field  `json:"MESSAGE"`
	ID         field  `json:"MESSAGE_ID"`
	Identifier field  `json:"SYSLOG_IDENTIFIER"`
	About      field  `json:"UNIT"`
	PID        field  `json:"_PID"`
	Unit       field  `json:"_SYSTEMD_UNIT"`
}

// A field is a string or, where journalctl finds it unprintable, a list of bytes.
type field string

func (f *field) UnmarshalJSON(encoded []byte) error {
	var raw []byte
	if json.Unmarshal(encoded, (*string)(f)) != nil && json.Unmarshal(encoded, &raw) == nil {
		*f = field(strings.ToValidUTF8(string(raw), "?"))
	}
	return nil
}

// Append adds the output of `journalctl -o json`, and returns the cursor of its
// last whole entry, or "" if it has none.
func (j Journal) Append(exported string) (_ Journal, cursor string) {
	for line := range strings.Lines(exported) {
		var raw exportedEntry
		if json.Unmarshal([]byte(line), &raw) != nil || raw.Cursor == "" {
			continue
		}
		cursor = raw.Cursor
		j = j.add(raw.entry())
	}
	return j, cursor
}

func (raw exportedEntry) entry() Entry {
	entry := Entry{
		At:     time.UnixMicro(raw.Micros).UTC(),
		Source: string(raw.Identifier),
		Unit:   strings.TrimSuffix(string(cmp.Or(raw.About, raw.Unit)), ".service"),
		Quote:  Quote{Text: Cut(string(raw.Message), maxText)},
	}
	entry.PID, _ = strconv.Atoi(string(raw.PID))
	if entry.PID == 1 {
		entry.Change = changeOf(string(raw.ID))
	}
	entry.Origin = reports.FromScript
	if raw.About != "" || isUpstream(entry) {
		entry.Origin = reports.FromUpstream
	}
	return entry
}

// changeOf goes by the ids of systemd's catalog, which do not change with its wording.
func changeOf(messageID string) Change {
	switch messageID {
	case "7d4958e842da4a758f6c1cdc7b36dcc5":
		return Starting
	case "39f53479d3a045ac8e11786248231fbf":
		return Started
	case "de5b426a63be47a7b6ac3eaac82e2f6f":
		return Stopping
	case "9d1aaa27d60140bd96365438aad20286":
		return Stopped
	case "d9b373ed55a64feb8242e02dbe79a49c":
		return Failed
	}
	return ""
}

// cloud-init prints its own lines among those of the scripts that it runs.
var cloudInitsOwn = regexp.MustCompile(`^(Cloud-init v\. |[\d :,-]+ - \S+\[(WARNING|ERROR|CRITICAL)\]: )`)

func isUpstream(e Entry) bool {
	switch e.Source {
	case "kubelet", "containerd", "systemd-journald":
		// The journal cannot name the unit of a process that has ended already.
		return e.Unit == e.Source || e.Unit == ""
	case "nodeadm":
		return e.Unit == "nodeadm-config" || e.Unit == "nodeadm-run"
	case "cloud-init":
		return cloudInitsOwn.MatchString(e.Text)
	}
	return e.PID == 1
}

// add joins the lines of one klog message, which puts a long value below a line that ends in "=<".
func (j Journal) add(entry Entry) Journal {
	indented := strings.HasPrefix(entry.Text, "\t") || strings.HasPrefix(entry.Text, " ")
	for i := len(j) - 1; indented && i >= max(0, len(j)-10); i-- {
		if j[i].PID != entry.PID {
			continue
		}
		if j[i].Source == "kubelet" && strings.Contains(j[i].Text, "=<") && len(j[i].Text) < maxText {
			j[i].Text += " " + strings.TrimSpace(entry.Text)
			return j
		}
		break
	}
	return append(j, entry)
}

// ParseUnits reads the output of `systemctl show`.
func ParseUnits(shown string) map[string]Unit {
	units := map[string]Unit{}
	for block := range strings.SplitSeq(shown, "\n\n") {
		properties := map[string]string{}
		for line := range strings.Lines(block) {
			name, value, _ := strings.Cut(strings.TrimSpace(line), "=")
			properties[name] = value
		}
		if name := strings.TrimSuffix(properties["Id"], ".service"); name != "" {
			units[name] = Unit{State: properties["ActiveState"], SubState: properties["SubState"], Queued: properties["Job"] != ""}
		}
	}
	return units
}

// Cut shortens text to so many bytes. Its dots tell the filter for secrets that the last word is not whole.
func Cut(text string, most int) string {
	if len(text) > most {
		text = text[:most] + "..."
	}
	return strings.ToValidUTF8(text, "")
}
