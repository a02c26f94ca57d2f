package glue

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"

	"github.com/eksdrill/eksdrill/fakes/node"
	"github.com/eksdrill/eksdrill/internal/trace"
)

func callLab(ctx context.Context, path, body string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+node.MetadataAddr+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	// Not the default transport, which would follow a proxy that user data has set.
	return (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
}

// tellLab sends a value, and decodes the answer into it if there is one.
func tellLab[T any](ctx context.Context, path string, value *T) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	reply, err := callLab(ctx, path, string(body))
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if err := json.NewDecoder(reply.Body).Decode(value); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

// standIn has the lab put its own cluster's details for those of the user's. It is
// done here, as only a running script knows its values.
func standIn(ctx context.Context, details node.Details) (node.Details, error) {
	if os.Getenv("EKSDRILL_VERBATIM") != "" {
		return details, nil
	}
	given := details
	err := tellLab(ctx, node.StandInPath, &details)
	for name, changed := range map[string]bool{
		"name": given.Name != details.Name, "endpoint": given.Endpoint != details.Endpoint, "CA": given.CA != details.CA,
	} {
		if changed {
			note(trace.StoodIn, name)
		}
	}
	return details, err
}

// note adds a line to the trace.
func note(fields ...string) {
	line := strings.ReplaceAll(strings.Join(fields, "\t"), "\n", " ")
	if err := appendFile(trace.File, []byte(line+"\n"), 0o644); err != nil {
		fmt.Fprintln(os.Stderr, err)
	}
}

// Say prints a stand-in's own lines, and notes them so that no report takes them for a real program's.
func Say(format string, args ...any) {
	for line := range strings.Lines(fmt.Sprintf(format, args...)) {
		note(trace.Said, strings.TrimSpace(line))
		fmt.Fprintln(os.Stderr, strings.TrimSpace(line))
	}
}

// lacks records that the lab cannot do what was asked, and returns that as an error.
func lacks(what string) error {
	note(trace.Lacks, what)
	return fmt.Errorf("a lab has no %s", what)
}

// Remains hands the lab the journal and the trace of a machine that has powered itself off.
func Remains(ctx context.Context, root string) error {
	journal, _ := exec.CommandContext(ctx, "/usr/bin/journalctl", "--directory", root+"/var/log/journal", "--all", "--output", "json").Output()
	traced, _ := os.ReadFile(root + trace.File) // either may never have been written
	return tellLab(ctx, node.RemainsPath, &node.Remains{Journal: string(journal), Trace: string(traced)})
}
