package image

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/eksdrill/eksdrill/internal/eksami"
)

func folder(t *testing.T, files map[string]string) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range files {
		path := filepath.Join(dir, name)
		_ = os.MkdirAll(filepath.Dir(path), 0o755)
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func TestAManifestAsPeopleSaveIt(t *testing.T) {
	for name, content := range map[string]string{
		"image.yaml": "family: al2\nkubelet: \"1.36\"\n",
		"image.yml":  "\ufeffFamily: AL2\r\nKubelet: 1.36\r\n",
		"Image.JSON": `{"family": "al2", "kubelet": "v1.36"}`,
	} {
		if image, err := Load(folder(t, map[string]string{name: content})); err != nil || image.Family != eksami.AL2 || image.Kubelet != "kubelet-1.36" {
			t.Errorf("%s: %s with %s, %v", name, image.Family, image.Kubelet, err)
		}
	}
}

func TestAManifestsMistakesAreNamed(t *testing.T) {
	for content, says := range map[string]string{
		"family: ubuntu":                       "must be one of al2, al2023",
		"family: al2\n---\nremove: [/bin/aws]": "2 documents",
		"famly: al2":                           "famly",
		"family: al2\nkubelet: 1.29":           "rootfs/usr/bin/kubelet",
		"family: al2\nremove: [/a/b/c]":        "has no /a/b/c",
		"":                                     "is empty",
	} {
		if _, err := Load(folder(t, map[string]string{"image.yaml": content})); !strings.Contains(fmt.Sprint(err), says) {
			t.Errorf("%q: %v", content, err)
		}
	}
}

func TestNoFileIsDroppedInSilence(t *testing.T) {
	for extra, says := range map[string]string{"etc/motd": "under rootfs/", "RootFS/a": "under rootfs/", "files/a": "under rootfs/", "image.json": "keep one"} {
		if _, err := Load(folder(t, map[string]string{"image.yaml": "family: al2", extra: "{}"})); !strings.Contains(fmt.Sprint(err), says) {
			t.Errorf("%s: %v", extra, err)
		}
	}
	t.Chdir(folder(t, map[string]string{"al2/image.yaml": "family: al2023"}))
	if _, err := Load("al2"); !strings.Contains(fmt.Sprint(err), "./al2") {
		t.Errorf("a folder with a built-in name: %v", err)
	}
	if image, err := Load("./al2"); err != nil || image.Name != "./al2" || image.Family != eksami.AL2023 {
		t.Errorf("got %s of %s, %v", image.Name, image.Family, err)
	}
}

func TestFilesAreLaidOverTheFamilys(t *testing.T) {
	image, err := Load(folder(t, map[string]string{
		"image.yaml":            "family: al2023\nremove: [/bin/aws]",
		"rootfs/bin/kubelet":    "their kubelet",
		"rootfs/root/.aws/keys": "not for a report",
		"rootfs/lib/systemd/system/containerd.service": "Environment=API_TOKEN=hunter2",
	}))
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	if err := image.Write(dir); err != nil {
		t.Fatal(err)
	}
	kubelet, _ := os.ReadFile(dir + RealDir + "kubelet")
	if _, err := os.Lstat(dir + "/usr/bin/aws"); err == nil || string(kubelet) != "their kubelet" || !image.Carries("kubelet") || image.Carries("runc") {
		t.Errorf("aws: %v; kubelet: %q", err, kubelet)
	}
	described, _ := image.Describe(false)
	if text := fmt.Sprint(described); strings.Contains(text, "not for a report") || strings.Contains(text, "hunter2") || !strings.Contains(text, "API_TOKEN=") {
		t.Error("the record quotes what it must not, or not the unit")
	}
}

func TestALinkInAnImageLeadsNoWriteOutside(t *testing.T) {
	outside := t.TempDir()
	dir := folder(t, map[string]string{"image.yaml": "family: al2023", "rootfs/etc/motd": ""})
	if err := os.Symlink(outside, filepath.Join(dir, "rootfs/etc/systemd")); err != nil {
		t.Fatal(err)
	}
	image, err := Load(dir)
	if err == nil {
		err = image.Write(t.TempDir())
	}
	if written, _ := os.ReadDir(outside); err != nil || len(written) > 0 {
		t.Errorf("wrote %v, %v", written, err)
	}
}

func TestTheLastImageWithRequiresDiffersInThatLineOnly(t *testing.T) {
	current, _ := Load("al2023")
	old, _ := Load("al2023-v20240615")
	for path, file := range current.Files {
		want := string(file.Content)
		if path == "/etc/systemd/system/kubelet.service" {
			want = strings.Replace(want, "\nWants=containerd", "\nRequires=containerd", 1)
		}
		if got := string(old.Files[path].Content); got != want {
			t.Errorf("%s is\n%s", path, got)
		}
	}
}
