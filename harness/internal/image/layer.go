package image

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/eksdrill/eksdrill/reports"
)

// Write lays the image's files out under dir.
func (i Image) Write(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	// A root keeps a link in the image from leading a write outside.
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for name, file := range i.Files {
		if err := file.write(root, strings.TrimPrefix(name, "/")); err != nil {
			return fmt.Errorf("image %s: %w", i.Name, err)
		}
	}
	return nil
}

func (f File) write(root *os.Root, name string) error {
	if err := root.MkdirAll(path.Dir(name), 0o755); err != nil {
		return err
	}
	if f.Link != "" {
		return root.Symlink(f.Link, name)
	}
	mode := fs.FileMode(0o644)
	if f.Executable {
		mode = 0o755
	}
	target, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	return errors.Join(f.copyTo(target), target.Close())
}

func (f File) copyTo(w io.Writer) error {
	if f.Source == "" {
		_, err := w.Write(f.Content)
		return err
	}
	source, err := os.Open(f.Source)
	if err != nil {
		return err
	}
	defer source.Close()
	_, err = io.Copy(w, source)
	return err
}

// quotable matches the files whose text goes into a record: what the join path
// is made of, and nothing that is meant to hold a secret.
var quotable = regexp.MustCompile(`^(/etc|/usr/lib)/systemd/|^/etc/containerd/config|^/etc/kubernetes/kubelet/|^/etc/eks/(bootstrap\.sh|kubeconfig\.template|release)$`)

// Describe lists the image's files for a record.
func (i Image) Describe() (reports.Image, error) {
	described := reports.Image{Name: i.Name}
	for _, name := range slices.Sorted(maps.Keys(i.Files)) {
		file := i.Files[name]
		var text bytes.Buffer
		digest := sha256.New()
		sink := io.Writer(digest)
		if quotable.MatchString(name) {
			sink = io.MultiWriter(digest, &text)
		}
		if err := file.copyTo(sink); err != nil {
			return reports.Image{}, err
		}
		entry := reports.File{Path: name, Digest: fmt.Sprintf("sha256:%x", digest.Sum(nil)[:12])}
		if file.Link != "" {
			entry.Digest = "link to " + file.Link
		} else if file.Executable {
			entry.Digest += ", executable"
		}
		if text.Len() < 64<<10 && utf8.Valid(text.Bytes()) {
			entry.Text = reports.Redact(text.String())
		}
		described.Files = append(described.Files, entry)
	}
	return described, nil
}
