package image

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/eksdrill/eksdrill/fakes/ami"
	"github.com/eksdrill/eksdrill/harness/internal/privacy"
	"github.com/eksdrill/eksdrill/harness/internal/textfile"
	"github.com/eksdrill/eksdrill/reports"
)

// maxText is the size of the largest file that is read as text.
const maxText = 256 << 10

// text returns the file's content if it is a small text, and otherwise "".
func (f File) text() string {
	content := f.Content
	if f.Source != "" {
		if info, err := os.Stat(f.Source); err != nil || info.Size() > maxText {
			return ""
		}
		content, _ = os.ReadFile(f.Source) // Write reports a file that cannot be read
	}
	if content = textfile.Decode(content); bytes.IndexByte(content, 0) >= 0 {
		return ""
	}
	return strings.ToValidUTF8(string(content), "?")
}

// OwnTexts returns the text of each file that the user has put into the image.
func (i Image) OwnTexts() (texts []string) {
	for _, file := range i.Files {
		if file.Source != "" {
			texts = append(texts, file.text())
		}
	}
	return texts
}

// PublicTexts returns the paths and the text of the built-in images' files.
func PublicTexts() (texts []string) {
	for _, b := range ami.Builtins() {
		for path, file := range b.Files() {
			texts = append(texts, path, string(file.Content))
		}
	}
	return texts
}

// quotable matches the files that a record shows: what the join path is made of.
var quotable = regexp.MustCompile(`^(/etc|/usr/lib)/systemd/|^/etc/containerd/config|^/etc/kubernetes/kubelet/|` +
	`^/etc/eks/(bootstrap\.sh|kubeconfig\.template|release)$`)

// Describe lists the image's files for a record. Unless showSecrets, the lines
// that the user wrote are given without their values.
func (i Image) Describe(showSecrets bool) (reports.Image, error) {
	public := PublicTexts()
	var filter privacy.Filter
	if !showSecrets {
		filter = privacy.New(i.OwnTexts(), public)
	}
	publicLines := map[string]bool{}
	for line := range strings.Lines(strings.Join(public, "\n")) {
		publicLines[line] = true
	}
	described := reports.Image{Name: i.Name}
	for _, name := range slices.Sorted(maps.Keys(i.Files)) {
		file := i.Files[name]
		digest, err := file.digest()
		if err != nil {
			return reports.Image{}, err
		}
		var shown strings.Builder
		if quotable.MatchString(name) {
			for line := range strings.Lines(file.text()) {
				if !publicLines[line] {
					line = filter.Outline(line)
				}
				shown.WriteString(line)
			}
		}
		described.Files = append(described.Files, reports.File{Path: name, Digest: digest, Text: shown.String()})
	}
	return described, nil
}

func (f File) digest() (string, error) {
	if f.Link != "" {
		return "link to " + f.Link, nil
	}
	hash := sha256.New()
	err := f.copyTo(hash)
	digest := fmt.Sprintf("sha256:%x", hash.Sum(nil)[:12])
	if f.Executable {
		digest += ", executable"
	}
	return digest, err
}
