// Package image loads what an AMI is to a lab: a family, a kubelet, and files.
package image

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/eksdrill/eksdrill/fakes/ami"
	"github.com/eksdrill/eksdrill/fakes/node"
	"github.com/eksdrill/eksdrill/harness/internal/assets"
	"github.com/eksdrill/eksdrill/harness/internal/textfile"
	"github.com/eksdrill/eksdrill/internal/eksami"
)

// Default is the image of scenarios that name none.
const Default = "al2023"

// A machine's disk is memory, so an image is refused past these.
const (
	maxFiles = 20_000
	maxBytes = 1 << 30
)

// RealDir holds the programs that the lab wraps, to add its own settings.
const RealDir = "/opt/eksdrill/real/"

// An Image is a built-in image, or a user's folder laid over one.
type Image struct {
	Name   string
	Family eksami.Family
	// Release is the AMI release that a built-in image stands for.
	Release string
	// Kubelet is the pinned kubelet's program name.
	Kubelet string
	Files   map[string]File
	// Removed lists the files of its family that a user's image has taken out.
	Removed []string
}

// A File has its content in memory, or at Source on the host.
type File struct {
	ami.File
	Source string
}

// manifest is image.yaml.
type manifest struct {
	Name    string   `json:"name"`
	Family  string   `json:"family"`
	Kubelet string   `json:"kubelet"`
	Remove  []string `json:"remove"`
}

// Load takes the name of a built-in image, or the path of a folder.
func Load(reference string) (Image, error) {
	manifests := manifestsIn(reference)
	image, isBuiltin := builtin(reference)
	switch {
	case isBuiltin && manifests != nil:
		return Image{}, fmt.Errorf("%q is both a built-in image and a folder here: write ./%[1]s for the folder, or move it away", reference)
	case isBuiltin:
		return image, nil
	case manifests == nil:
		return Image{}, fmt.Errorf("unknown image %q: give %s, or a folder with an image.yaml", reference, builtinNames())
	case len(manifests) > 1:
		return Image{}, fmt.Errorf("image %s has both %s: keep one", reference, strings.Join(manifests, " and "))
	}
	if err := checkLayout(reference); err != nil {
		return Image{}, fmt.Errorf("image %s: %w", reference, err)
	}
	dir, _ := filepath.Abs(reference)
	manifestPath := filepath.Join(reference, manifests[0])
	content, err := textfile.Read(manifestPath)
	if err != nil {
		return Image{}, err
	}
	image, err = fromManifest(content, filepath.Base(dir))
	if err != nil {
		return Image{}, fmt.Errorf("%s: %w", manifestPath, err)
	}
	if err := image.overlay(filepath.Join(dir, "rootfs")); err != nil {
		return Image{}, fmt.Errorf("image %s: %w", reference, err)
	}
	return image, nil
}

func manifestsIn(dir string) (names []string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if slices.Contains([]string{"image.yaml", "image.yml", "image.json"}, strings.ToLower(entry.Name())) {
			names = append(names, entry.Name())
		}
	}
	return names
}

// checkLayout refuses files that are meant for the node, and lie where no node would get them.
func checkLayout(dir string) error {
	entries, err := os.ReadDir(dir)
	_, noRootfs := os.Stat(filepath.Join(dir, "rootfs"))
	for _, entry := range entries {
		name := entry.Name()
		ofARoot := slices.Contains(strings.Fields("bin etc home lib lib64 opt root rootfs sbin usr var"), strings.ToLower(name))
		onlyFolder := noRootfs != nil && entry.IsDir() && !strings.HasPrefix(name, ".")
		if name != "rootfs" && (ofARoot || onlyFolder) {
			return fmt.Errorf("no node would get %s: an image's files go under rootfs/", name)
		}
	}
	return err
}

func builtin(name string) (Image, bool) {
	for _, b := range ami.Builtins() {
		if strings.EqualFold(b.Name, name) {
			image := Image{Name: b.Name, Family: b.Family, Release: b.Release, Kubelet: "kubelet", Files: map[string]File{}}
			for path, file := range b.Files() {
				image.Files[path] = File{File: file}
			}
			return image, true
		}
	}
	return Image{}, false
}

func builtinNames() string {
	var names []string
	for _, b := range ami.Builtins() {
		names = append(names, b.Name)
	}
	return strings.Join(names, ", ")
}

func fromManifest(content []byte, folder string) (Image, error) {
	if documents, _ := textfile.Documents(content); len(documents) > 1 {
		return Image{}, fmt.Errorf("it holds %d documents, and an image has one: merge them", len(documents))
	}
	var m manifest
	if err := yaml.UnmarshalStrict(content, &m); err != nil {
		return Image{}, fmt.Errorf("%w (the keys are name, family, kubelet and remove)", err)
	}
	image, found := builtin(strings.TrimSpace(m.Family))
	if !found {
		return Image{}, fmt.Errorf("family is %q, and must be one of %s", m.Family, builtinNames())
	}
	image.Name, image.Release = cmp.Or(m.Name, folder), ""
	if _, taken := builtin(image.Name); taken {
		image.Name = "./" + image.Name // or reports would take it for the built-in one
	}
	kubelets := assets.Kubelets()
	if image.Kubelet, found = kubelets[strings.TrimPrefix(cmp.Or(m.Kubelet, assets.Kubernetes), "v")]; !found {
		return Image{}, fmt.Errorf("kubelet is %q, and must be one of %s; put any other at rootfs/usr/bin/kubelet", m.Kubelet, strings.Join(slices.Sorted(maps.Keys(kubelets)), ", "))
	}
	image.Files[RealDir+"kubelet"] = File{File: ami.File{Link: node.BinDir + "/" + image.Kubelet}}
	for _, name := range m.Remove {
		if !image.remove(place(name)) {
			return Image{}, fmt.Errorf("remove: %s has no %s", m.Family, name)
		}
	}
	return image, nil
}

// remove takes out a file, or a folder with all in it.
func (i *Image) remove(name string) bool {
	before := len(i.Removed)
	for _, path := range slices.Sorted(maps.Keys(i.Files)) {
		if path == name || strings.HasPrefix(path, name+"/") {
			delete(i.Files, path)
			i.Removed = append(i.Removed, path)
		}
	}
	return len(i.Removed) > before
}

func (i Image) overlay(rootfs string) error {
	if _, err := os.Stat(rootfs); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	builtins := slices.Collect(maps.Keys(i.Files))
	var size int64
	return fs.WalkDir(os.DirFS(rootfs), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || slices.Contains([]string{"bin", "sbin", "lib", "lib64", "usr/sbin"}, name) {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		file := File{File: ami.File{Executable: info.Mode()&0o111 != 0}, Source: filepath.Join(rootfs, name)}
		switch size += info.Size(); {
		case size > maxBytes || len(i.Files) > maxFiles:
			return fmt.Errorf("rootfs is over the limit of %d files and %d GiB; it needs only what the join uses", maxFiles, maxBytes>>30)
		case strings.HasPrefix(name, "opt/eksdrill/"):
			return errors.New("rootfs/opt/eksdrill belongs to the lab")
		case info.Mode()&fs.ModeSymlink != 0:
			file.Link, err = os.Readlink(file.Source)
			file.Source = ""
		case !info.Mode().IsRegular():
			return fmt.Errorf("rootfs/%s is neither a file nor a link", name)
		}
		target := place(name)
		for _, hidden := range builtins {
			if strings.HasPrefix(hidden, target+"/") {
				delete(i.Files, hidden)
			}
		}
		i.Files[target] = file
		return err
	})
}

// place gives the path that a file has on a machine, whose /usr is merged.
func place(name string) string {
	name = path.Join("/", name)
	for _, alias := range [][2]string{{"/bin/", "/usr/bin/"}, {"/sbin/", "/usr/bin/"}, {"/usr/sbin/", "/usr/bin/"}, {"/lib/", "/usr/lib/"}, {"/lib64/", "/usr/lib64/"}} {
		if rest, found := strings.CutPrefix(name, alias[0]); found {
			name = alias[1] + rest
		}
	}
	if dir, program := path.Split(name); (dir == "/usr/bin/" || dir == "/usr/local/bin/") && slices.Contains([]string{"kubelet", "containerd", "runc"}, program) {
		return RealDir + program
	}
	return name
}

// Carries reports whether the image has its own kubelet, containerd or runc.
func (i Image) Carries(program string) bool { return i.Files[RealDir+program].Source != "" }

// IsOwn reports whether the image is a user's folder.
func (i Image) IsOwn() bool { return i.Files != nil && i.Release == "" }

// BootsWithStandIns reports whether the image has left nodeadm and bootstrap.sh to the lab.
func (i Image) BootsWithStandIns() bool {
	return i.Files["/usr/bin/nodeadm"].Source == "" && i.Files["/etc/eks/bootstrap.sh"].Source == ""
}
