package boot

import (
	"errors"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/eksdrill/eksdrill/internal/eksami"
	"github.com/eksdrill/eksdrill/internal/userdata"
)

// A field is a place where user data names its cluster.
type field struct {
	family eksami.Family
	key    string
}

const (
	nameKey     = "name"
	endpointKey = "endpoint"
	// CAKey is how a list of replaced details names the CA.
	CAKey = "CA"
)

// unknown is the value of a field that only running the script would tell.
const unknown = "\x00"

// An editor is shown each field's value, and returns a new one or "".
type editor func(f field, value string) string

// rewrite returns the parts with edit applied. What it leaves alone stays byte for byte.
func (d *Document) rewrite(edit editor, leaveScripts bool) []userdata.Part {
	w := rewriter{edit, d.variables}
	parts := slices.Clone(d.Parts)
	for i, part := range parts {
		switch {
		case part.Type == userdata.NodeConfig:
			parts[i].Body = w.nodeConfig(part.Body, func(text string) string { return text })
		case leaveScripts:
		case part.Type == userdata.CloudConfig:
			parts[i].Body = rewriteYAML(part.Body, w.cloudConfig)
		default:
			parts[i].Body = w.shell(part.Script())
		}
	}
	return parts
}

type rewriter struct {
	edit      editor
	variables variables
}

// rewriteYAML encodes the documents again only if change has changed one.
func rewriteYAML(text string, change func(document *yaml.Node) bool) string {
	var out strings.Builder
	decoder, encoder := yaml.NewDecoder(strings.NewReader(text)), yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	changed := false
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) && changed {
			return out.String()
		}
		if err != nil {
			return text // the node will say what is wrong with it
		}
		changed = change(document.Content[0]) || changed
		if encoder.Encode(&document) != nil {
			return text
		}
	}
}

// member follows keys down through mappings, and returns an empty node if one is missing.
func member(node *yaml.Node, keys ...string) *yaml.Node {
	for _, key := range keys {
		next := &yaml.Node{}
		for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
			if node.Content[i].Value == key {
				next = node.Content[i+1]
			}
		}
		node = next
	}
	return node
}

// nodeConfig edits NodeConfig documents, whose values expand gives their meaning.
func (w rewriter) nodeConfig(text string, expand func(string) string) string {
	return rewriteYAML(text, func(document *yaml.Node) (changed bool) {
		for key, name := range map[string]string{nameKey: "name", endpointKey: "apiServerEndpoint", CAKey: "certificateAuthority"} {
			if node := member(document, "spec", "cluster", name); node.Kind == yaml.ScalarNode {
				if value := w.edit(field{eksami.AL2023, key}, strings.TrimSpace(expand(node.Value))); value != "" {
					node.SetString(value)
					changed = true
				}
			}
		}
		return changed
	})
}

func (w rewriter) cloudConfig(document *yaml.Node) (changed bool) {
	replace := func(node *yaml.Node, old, updated string) {
		if updated != old {
			*node, changed = yaml.Node{}, true
			node.SetString(updated)
		}
	}
	for _, entry := range member(document, "write_files").Content {
		var file userdata.File
		if entry.Decode(&file) != nil {
			continue
		}
		if content, err := file.Bytes(); err == nil {
			if updated := w.file(string(content)); updated != string(content) {
				replace(member(entry, "content"), string(content), updated)
				member(entry, "encoding").SetString("text/plain")
			}
		}
	}
	for _, command := range slices.Concat(member(document, "bootcmd").Content, member(document, "runcmd").Content) {
		var line userdata.Line
		if command.Decode(&line) == nil {
			replace(command, string(line), w.shell(string(line)))
		}
	}
	return changed
}

// file edits a file that user data writes, which may be a NodeConfig or a script.
func (w rewriter) file(content string) string {
	if strings.Contains(content, "kind: NodeConfig") && !strings.HasPrefix(content, "#!") {
		return w.nodeConfig(content, w.variables.expandText)
	}
	return w.shell(content)
}
