package assets

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"
)

// A Store finds programs, and builds the ones that it cannot find.
type Store struct {
	// Own is a folder of programs that the user already has, or "".
	Own string
	// Progress is told how a build is going.
	Progress io.Writer
}

// CacheDir is where built programs are kept.
func CacheDir() (string, error) {
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "eksdrill"), err
}

// Ensure returns the path of each named program. Other processes may do the same
// at the same time, and any of them may be killed.
func (s Store) Ensure(ctx context.Context, names []string) (map[string]string, error) {
	paths, missing, err := s.find(names)
	if err != nil || missing == nil {
		return paths, err
	}
	if err := checkToolchain(missing); err != nil {
		return nil, err
	}
	cache, _ := CacheDir() // find has had it
	lock, err := s.lock(ctx, cache)
	if err != nil {
		return nil, fmt.Errorf("using the cache folder (XDG_CACHE_HOME moves it): %w", err)
	}
	defer lock.Close()
	if paths, missing, err = s.find(names); err != nil || missing == nil {
		return paths, err
	}
	return paths, (&builder{cache: cache, lock: lock, progress: s.Progress}).build(ctx, missing)
}

// Survey returns the programs that are there, names those that Ensure would
// build, and says what that would lack.
func (s Store) Survey(names []string) (found map[string]string, unbuilt []string, err error) {
	found, missing, err := s.find(names)
	for _, p := range missing {
		unbuilt = append(unbuilt, p.name)
		delete(found, p.name)
	}
	return found, unbuilt, errors.Join(err, checkToolchain(missing))
}

func (s Store) find(names []string) (paths map[string]string, missing []program, err error) {
	cache, err := CacheDir()
	if err != nil {
		return nil, nil, err
	}
	if s.Own != "" {
		if _, err := os.ReadDir(s.Own); err != nil {
			return nil, nil, fmt.Errorf("--assets: %w", err)
		}
	}
	paths = map[string]string{}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		p, err := lookUp(name)
		if err != nil {
			return nil, nil, err
		}
		own, _ := filepath.Abs(filepath.Join(s.Own, name))
		if info, err := os.Stat(own); s.Own != "" && err == nil {
			if info.Mode().Perm()&0o005 != 0o005 || info.IsDir() {
				return nil, nil, fmt.Errorf("--assets: a lab runs as another user, and cannot run %s; chmod a+rx it", own)
			}
			paths[name] = own
			continue
		}
		if paths[name] = filepath.Join(cache, "bin", p.key()); !intact(paths[name]) {
			missing = append(missing, p)
		}
	}
	return paths, missing, nil
}

func checkToolchain(missing []program) error {
	if _, err := exec.LookPath("go"); err != nil && missing != nil {
		return errors.New("Go is needed to build the Kubernetes programs, once: install it from https://go.dev/dl, or pass --assets DIR") //nolint:staticcheck // a proper noun
	}
	if slices.ContainsFunc(missing, program.needsCgo) && cCompiler() == "" {
		return errors.New("a C compiler is needed to build runc, once: run `sudo apt-get install gcc libc6-dev` or `sudo dnf install gcc`, or pass --assets DIR with a runc in it")
	}
	return nil
}

func cCompiler() string {
	for _, name := range []string{os.Getenv("CC"), "gcc", "clang"} {
		if _, err := exec.LookPath(name); err == nil {
			return name
		}
	}
	return ""
}

// lock takes a lock that the kernel drops when its holder dies.
func (s Store) lock(ctx context.Context, cache string) (*os.File, error) {
	if err := os.MkdirAll(filepath.Join(cache, "bin"), 0o755); err != nil {
		return nil, err
	}
	file, err := os.Create(filepath.Join(cache, "lock"))
	if err != nil {
		return nil, err
	}
	for told := false; ; told = true {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if err == nil {
			return file, nil
		}
		if !errors.Is(err, syscall.EWOULDBLOCK) || ctx.Err() != nil {
			return nil, errors.Join(err, ctx.Err(), file.Close())
		}
		if !told {
			fmt.Fprintln(s.Progress, "Waiting for another eksdrill to finish building the programs.")
		}
		select {
		case <-ctx.Done():
		case <-time.After(250 * time.Millisecond):
		}
	}
}

// A seal is written beside a finished program: its size, time and checksum.
func seal(path string) error {
	stamp, sum := stampOf(path), checksumOf(path)
	return os.WriteFile(path+".seal", fmt.Appendf(nil, "%s %s", stamp, sum), 0o644)
}

// intact reads the whole program only if it has been touched since it was sealed.
func intact(path string) bool {
	var stamp, sum string
	content, _ := os.ReadFile(path + ".seal")
	if _, err := fmt.Sscan(string(content), &stamp, &sum); err != nil {
		return false
	}
	return stamp == stampOf(path) || sum == checksumOf(path)
}

func stampOf(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return "missing"
	}
	return fmt.Sprintf("%d/%d/%o", info.Size(), info.ModTime().UnixNano(), info.Mode())
}

func checksumOf(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return "missing"
	}
	defer file.Close()
	sum := crc32.NewIEEE()
	info, err := file.Stat()
	if err == nil {
		_, err = io.Copy(sum, file)
	}
	if err != nil {
		return "unreadable"
	}
	return fmt.Sprintf("%x/%o", sum.Sum32(), info.Mode())
}
