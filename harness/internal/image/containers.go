package image

import (
	"archive/tar"
	"bytes"
	"io"
	"os"
	"runtime"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

const (
	// Probe is the probe pod's default image. A lab holds a stand-in under that name.
	Probe   = "public.ecr.aws/docker/library/busybox:1.37"
	sandbox = "localhost/kubernetes/pause:latest"
)

// PodImages returns the sandbox and probe images as ctr imports them, made of the
// eksdrill-pod program at path.
func PodImages(path string) ([]byte, error) {
	commands := []string{"pause", "echo", "tail", "false"} // the first is the default
	program, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	// Writing to a bytes.Buffer cannot fail.
	var files bytes.Buffer
	writer := tar.NewWriter(&files)
	_ = writer.WriteHeader(&tar.Header{Name: "bin/", Typeflag: tar.TypeDir, Mode: 0o755})
	_ = writer.WriteHeader(&tar.Header{Name: "bin/" + commands[0], Mode: 0o755, Size: int64(len(program))})
	_, _ = writer.Write(program)
	for _, command := range commands[1:] {
		_ = writer.WriteHeader(&tar.Header{Name: "bin/" + command, Typeflag: tar.TypeSymlink, Linkname: commands[0]})
	}
	_ = writer.Close()

	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files.Bytes())), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	built, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Cmd: []string{"/bin/" + commands[0]}, Env: []string{"PATH=/bin"}},
	})
	if err == nil {
		built, err = mutate.AppendLayers(built, layer)
	}
	if err != nil {
		return nil, err
	}
	images := map[name.Reference]v1.Image{}
	for _, tag := range []string{sandbox, Probe} {
		reference, err := name.NewTag(tag)
		if err != nil {
			return nil, err
		}
		images[reference] = built
	}
	var archive bytes.Buffer
	err = tarball.MultiRefWrite(images, &archive)
	return archive.Bytes(), err
}
