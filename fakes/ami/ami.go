// Package ami holds the files of the built-in images: units and configuration
// modelled on the EKS-optimized AMIs, over a minimal operating system.
package ami

import (
	"bytes"
	"embed"
	"io/fs"
	"strings"

	"github.com/eksdrill/eksdrill/internal/eksami"
)

//go:embed layers
var layers embed.FS

// A Builtin is an image that comes with eksdrill.
type Builtin struct {
	Name   string
	Family eksami.Family
	// Release is the AMI release that it stands for, or "recommended".
	Release string
}

// Builtins lists the built-in images.
func Builtins() []Builtin {
	return []Builtin{
		{"al2", eksami.AL2, "recommended"},
		{"al2023", eksami.AL2023, "recommended"},
		{"al2023-v20240615", eksami.AL2023, "v20240615"},
	}
}

// A File is a regular file or, with Link set, a symbolic link.
type File struct {
	Content    []byte
	Link       string
	Executable bool
}

// Files returns the image's files by absolute path.
func (b Builtin) Files() map[string]File {
	files := map[string]File{}
	for _, layer := range []string{"os", "eks", string(b.Family), b.Name} {
		root := "layers/" + layer
		// Embedded files cannot fail to read.
		_ = fs.WalkDir(layers, root, func(path string, entry fs.DirEntry, _ error) error {
			content, _ := layers.ReadFile(path)
			switch path = strings.TrimPrefix(path, root); {
			case path == "/links": // go:embed carries neither links nor modes
				for line := range strings.Lines(string(content)) {
					link := strings.Fields(line)
					files[link[0]] = File{Link: link[1]}
				}
			case !entry.IsDir():
				files[path] = File{Content: content, Executable: bytes.HasPrefix(content, []byte("#!"))}
			}
			return nil
		})
	}
	return files
}
