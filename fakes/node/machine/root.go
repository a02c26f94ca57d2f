//go:build linux

package machine

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/eksdrill/eksdrill/fakes/node"
)

// tools names the programs that a machine borrows from the host. A fixed list
// keeps a result from depending on what else the host has installed.
//
//go:embed tools.txt
var tools string

// folders are there, empty, on every machine.
const folders = `usr/bin usr/local/bin usr/lib/systemd/system usr/lib64 root home/ec2-user tmp
	etc/cron.d etc/modprobe.d etc/modules-load.d etc/profile.d etc/security/limits.d etc/sysctl.d
	var/tmp var/lib var/log/journal var/log/eksdrill`

// Files above this size are linked to the layer, not copied into every machine.
const copyLimit = 512 << 10

// layOut fills the machine's root: the image's files first, then links to the
// host's libraries and tools wherever the image has none of its own.
func layOut(spec node.Spec) error {
	for dir := range strings.FieldsSeq(folders) {
		if err := os.MkdirAll(filepath.Join(rootDir, dir), 0o755); err != nil {
			return err
		}
	}
	var m Mounter
	for link, target := range map[string]string{"bin": "usr/bin", "sbin": "usr/bin", "usr/sbin": "bin", "lib": "usr/lib", "lib64": "usr/lib64", "var/run": "../run"} {
		m.Link(target, filepath.Join(rootDir, link))
	}
	id := make([]byte, 16)
	rand.Read(id)
	return errors.Join(
		m.Err,
		os.WriteFile(rootDir+"/etc/machine-id", fmt.Appendf(nil, "%x\n", id), 0o644),
		os.WriteFile(rootDir+"/etc/hostname", []byte(spec.Hostname+"\n"), 0o644),
		copyLayer(spec.Layer),
		borrowLibraries(),
		borrowTools(),
	)
}

func copyLayer(layer string) error {
	return walkLayer(layer, func(path string, entry fs.DirEntry) error {
		info, err := entry.Info()
		if err != nil {
			return err
		}
		target := filepath.Join(rootDir, path)
		if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
			return err
		}
		if err := os.RemoveAll(target); err != nil {
			return err
		}
		if err := copyEntry(layer, path, info, target); err != nil {
			return err
		}
		// An access time of zero lets FilesRead tell what was read afterwards.
		times := []unix.Timespec{{}, unix.NsecToTimespec(time.Now().UnixNano())}
		return unix.UtimesNanoAt(unix.AT_FDCWD, target, times, unix.AT_SYMLINK_NOFOLLOW)
	})
}

func copyEntry(layer, path string, info fs.FileInfo, target string) error {
	switch {
	case info.Mode()&fs.ModeSymlink != 0:
		link, err := os.Readlink(filepath.Join(layer, path))
		if err != nil {
			return err
		}
		return os.Symlink(link, target)
	case info.Size() > copyLimit:
		return os.Symlink(filepath.Join(node.LayerDir, path), target)
	}
	content, err := os.ReadFile(filepath.Join(layer, path))
	if err != nil {
		return err
	}
	return os.WriteFile(target, content, info.Mode().Perm())
}

// FilesRead prints each file of the image that something has read since launch.
func FilesRead(context.Context, []string) error {
	return walkLayer(node.LayerDir, func(path string, _ fs.DirEntry) error {
		var stat unix.Stat_t
		if unix.Lstat(path, &stat) == nil && stat.Atim.Sec != 0 {
			fmt.Println(path)
		}
		return nil
	})
}

// walkLayer visits all but the folders of a layer, by their paths on a machine.
func walkLayer(layer string, visit func(path string, entry fs.DirEntry) error) error {
	return fs.WalkDir(os.DirFS(layer), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		return visit("/"+path, entry)
	})
}

func borrowLibraries() error {
	for _, dir := range []string{"lib", "lib64", "lib/systemd"} {
		entries, err := os.ReadDir("/usr/" + dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		for _, entry := range entries {
			// The folders beside systemd hold the host's units, generators and settings.
			if dir == "lib/systemd" && entry.IsDir() {
				continue
			}
			path := dir + "/" + entry.Name()
			if err := borrow("/usr/"+path, "/usr/"+path); err != nil {
				return err
			}
		}
	}
	return nil
}

func borrowTools() error {
	for name := range strings.FieldsSeq(tools) {
		for _, dir := range []string{"/usr/bin/", "/usr/sbin/"} {
			// Resolved here, as links through /etc/alternatives would dangle inside.
			source, err := filepath.EvalSymlinks(dir + name)
			if err != nil || !strings.HasPrefix(source, "/usr/") {
				continue
			}
			if err := borrow(source, "/usr/bin/"+name); err != nil {
				return err
			}
		}
	}
	return nil
}

func borrow(source, path string) error {
	err := os.Symlink(node.HostUsr+strings.TrimPrefix(source, "/usr"), rootDir+path)
	if errors.Is(err, fs.ErrExist) {
		return nil
	}
	return err
}
