package clock

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// The kernel stamps files with the host's date, which falls behind the lab's. A
// script that compares the two would take a new file for an old one. So the stamps
// are moved before any of the tools that show them starts.

func readsFileTimes(pid int) bool {
	commandLine, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	words := strings.Split(string(commandLine), "\x00")
	switch filepath.Base(words[0]) {
	case "stat", "find":
		return true
	case "date":
		return slices.ContainsFunc(words, func(word string) bool { return word == "-r" || strings.HasPrefix(word, "--reference") })
	}
	return false
}

// moveFileTimes goes through the folders in which scripts keep their state.
func (b *boot) moveFileTimes(pid int) {
	root, err := os.OpenRoot(fmt.Sprintf("/proc/%d/root", pid))
	if err != nil {
		return
	}
	defer root.Close()
	ofDaemons := []string{"run/containerd", "run/systemd", "var/lib/containerd", "var/lib/kubelet/pods", "var/log/journal"}
	for _, top := range []string{"run", "tmp", "var", "root", "home"} {
		// Files come and go meanwhile, and one that has gone needs nothing.
		_ = fs.WalkDir(root.FS(), top, func(path string, entry fs.DirEntry, _ error) error {
			if slices.Contains(ofDaemons, path) {
				return fs.SkipDir
			}
			if entry == nil || !entry.Type().IsRegular() {
				return nil
			}
			// A whole number of milliseconds marks a stamp that was moved already, or set by a program.
			if info, err := entry.Info(); err == nil && info.ModTime().Nanosecond()%1e6 != 0 {
				_ = root.Chtimes(path, time.Time{}, b.clock.moment(info.ModTime()).Truncate(time.Millisecond))
			}
			return nil
		})
	}
}
