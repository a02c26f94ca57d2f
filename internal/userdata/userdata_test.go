package userdata

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func zipped(text string) string {
	var out bytes.Buffer
	writer := gzip.NewWriter(&out)
	_, _ = writer.Write([]byte(text))
	_ = writer.Close()
	return out.String()
}

func multipartOf(parts ...string) string {
	return "Content-Type: multipart/mixed; boundary=B\n\n--B\n" + strings.Join(parts, "\n--B\n") + "\n--B--\n"
}

func TestParse(t *testing.T) {
	script := []Part{{Type: Shell, Body: "#!/bin/sh\ntrue"}}
	for name, test := range map[string]struct {
		data string
		want []Part
	}{
		"script":              {"#!/bin/sh\ntrue", script},
		"gzip":                {zipped("#!/bin/sh\ntrue"), script},
		"cloud-config":        {"\n#Cloud-Config\n", []Part{{Type: CloudConfig, Body: "\n#Cloud-Config\n"}}},
		"NodeConfig in JSON":  {`{"kind": "NodeConfig"}`, []Part{{Type: NodeConfig, Body: `{"kind": "NodeConfig"}`}}},
		"no shebang":          {"true", []Part{{Type: Unknown, Body: "true"}}},
		"base64 part":         {multipartOf("Content-Type: text/x-shellscript\nContent-Transfer-Encoding: base64\n\n" + base64.StdEncoding.EncodeToString([]byte("#!/bin/sh\ntrue"))), script},
		"plain part":          {multipartOf("Content-Type: text/plain\n\n#!/bin/sh\ntrue"), script},
		"no closing boundary": {strings.TrimSuffix(multipartOf("Content-Type: text/x-shellscript\n\n#!/bin/sh\ntrue"), "\n--B--\n"), []Part{{Type: Shell, Body: script[0].Body, CutOff: true}}},
		"untyped NodeConfig":  {multipartOf("X-Merge-Type: list(append)\n\nkind: NodeConfig"), []Part{{Type: Unknown, Body: "kind: NodeConfig", MergeType: "list(append)"}}},
	} {
		if got, err := Parse([]byte(test.data)); err != nil || !reflect.DeepEqual(got, test.want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestManySmallBombsShareOneLimit(t *testing.T) {
	part := "Content-Type: application/gzip\nContent-Transfer-Encoding: base64\n\n" + base64.StdEncoding.EncodeToString([]byte(zipped(strings.Repeat("#", MaxExpanded/2))))
	if _, err := Parse([]byte(multipartOf(part, part, part))); err == nil || !strings.Contains(err.Error(), "unpacks to more") {
		t.Errorf("got %v", err)
	}
}

func TestNodeConfigsAreMerged(t *testing.T) {
	const head = "apiVersion: node.eks.aws/v1alpha1\nkind: NodeConfig\nspec: "
	spec, containerd, err := MergeNodeConfigs([]Part{
		{Type: NodeConfig, Body: "---\n" + head + `{cluster: {name: a, cidr: c}, kubelet: {flags: [x], config: {maxPods: 1, port: 2, featureGates: {A: true}}}}` + "\n---\n" + head + `{cluster: {cidr: ignored}}`},
		{Type: NodeConfig, Body: head + `{containerd: {config: toml}}`},
		{Type: Shell, Body: "kind: NodeConfig"},
		{Type: NodeConfig, Body: head + `{cluster: {name: b, CIDR: ignored}, kubelet: {flags: [z], config: {maxPods: "3", featureGates: {B: false}, x: null}}}`},
	})
	if err != nil || spec.Cluster.Name != "b" || spec.Cluster.CIDR != "c" || !slices.Equal(spec.Kubelet.Flags, []string{"x", "z"}) ||
		string(spec.Kubelet.Config["maxPods"]) != `"3"` || string(spec.Kubelet.Config["port"]) != "2" ||
		string(spec.Kubelet.Config["featureGates"]) != `{"A":true,"B":false}` || !slices.Equal(containerd, []string{"toml"}) {
		t.Errorf("got %+v, %v, %v", spec, containerd, err)
	}
}

func TestCloudConfig(t *testing.T) {
	config, err := ParseConfig("runcmd: [echo a, [echo, \"it's\"]]\nusers: []\nwrite_files: [{path: /a, encoding: gz+b64, permissions: 0755, content: " + base64.StdEncoding.EncodeToString([]byte(zipped("text"))) + "}]")
	if err != nil {
		t.Fatal(err)
	}
	content, err := config.WriteFiles[0].Bytes()
	if script := Script(config.Runcmd); script != "#!/bin/sh\necho a\n'echo' 'it'\\''s'\n" || string(content) != "text" || config.WriteFiles[0].Mode() != 0o755 || len(config.Other) != 1 {
		t.Errorf("got %q and %q from %+v, %v", script, content, config, err)
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"#!/bin/sh\n", "#cloud-config\nruncmd: [a]", zipped("kind: NodeConfig"), multipartOf("Content-Type: text/cloud-boothook\n\na", "\n#!b")} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		parts, err := Parse(data)
		if err != nil {
			return
		}
		_, _, _ = MergeNodeConfigs(parts)
		for _, part := range parts {
			if _, _ = ParseConfig(part.Body); strings.HasPrefix(part.Body, "\x1f\x8b") || part.Filename+part.MergeType != "" || part.CutOff || part.Type == NodeConfig {
				return // unpacked once more, quoted anew, or cut off
			}
		}
		if again, err := Parse(Compose(parts...)); err != nil || !reflect.DeepEqual(again, parts) {
			t.Errorf("%+v became %+v, %v", parts, again, err)
		}
	})
}
