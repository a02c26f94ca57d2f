package kind

import (
	"archive/tar"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"embed"
	"fmt"
	"io"
	"io/fs"

	"github.com/testcontainers/testcontainers-go"
	"sigs.k8s.io/kind/pkg/apis/config/defaults"
)

//go:embed image
var imageFiles embed.FS

// PrepareImage derives the lab's node image from a base with kindest/node's
// layout, unless that has been done, and returns its name.
func PrepareImage(ctx context.Context, base string, progress io.Writer) (string, error) {
	base = cmp.Or(base, defaults.Image)
	e, err := findEngine(ctx)
	if err != nil {
		return "", err
	}
	defer e.api.Close()
	if _, err := e.imageID(ctx, base); err != nil {
		fmt.Fprintln(progress, "Pulling", base)
		if _, err := e.run(ctx, "pull", base); err != nil {
			return "", err
		}
	}
	id, err := e.imageID(ctx, base)
	if err != nil {
		return "", err
	}
	var archive bytes.Buffer
	files, _ := fs.Sub(imageFiles, "image")
	writer := tar.NewWriter(&archive)
	if err := cmp.Or(writer.AddFS(files), writer.Close()); err != nil {
		return "", err
	}
	const repository = "localhost/eksdrill-node"
	tag := fmt.Sprintf("%x", sha256.Sum256(append([]byte(id), archive.Bytes()...)))[:12]
	if _, err := e.imageID(ctx, repository+":"+tag); err == nil {
		return repository + ":" + tag, nil
	}
	provider, err := testcontainers.NewDockerProvider()
	if err != nil {
		return "", err
	}
	defer provider.Close()
	built, err := provider.BuildImage(ctx, &testcontainers.ContainerRequest{FromDockerfile: testcontainers.FromDockerfile{
		ContextArchive: bytes.NewReader(archive.Bytes()), Repo: repository, Tag: tag, KeepImage: true, BuildArgs: map[string]*string{"BASE": &id},
	}})
	if err != nil {
		return "", fmt.Errorf("deriving a node image from %s: %w", base, err)
	}
	return built, nil
}

func (e engine) imageID(ctx context.Context, name string) (string, error) {
	return e.run(ctx, "image", "inspect", "--format", "{{.Id}}", name)
}
