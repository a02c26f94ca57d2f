package image

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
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
