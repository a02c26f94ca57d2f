package userdata

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Config is the part of cloud-config that a lab carries out.
type Config struct {
	Bootcmd    []Line `yaml:"bootcmd"`
	WriteFiles []File `yaml:"write_files"`
	Runcmd     []Line `yaml:"runcmd"`
	// Other holds every other module's key.
	Other map[string]yaml.Node `yaml:",inline"`
}

// ParseConfig reads the body of a CloudConfig part.
func ParseConfig(body string) (Config, error) {
	var config Config
	if err := yaml.Unmarshal([]byte(body), &config); err != nil {
		return Config{}, fmt.Errorf("Failed loading yaml blob: %w", err) //nolint:staticcheck // cloud-init's words
	}
	return config, nil
}

// A Line is a command of bootcmd or runcmd, as shell text.
type Line string

// UnmarshalYAML takes a string as it is, and quotes the words of a list.
func (l *Line) UnmarshalYAML(value *yaml.Node) error {
	if value.Kind != yaml.SequenceNode {
		return value.Decode((*string)(l))
	}
	var words []string
	if err := value.Decode(&words); err != nil {
		return err
	}
	for i, word := range words {
		words[i] = Quote(word)
	}
	*l = Line(strings.Join(words, " "))
	return nil
}

// Script is the script that cloud-init makes of lines.
func Script(lines []Line) string {
	var script strings.Builder
	script.WriteString("#!/bin/sh\n")
	for _, line := range lines {
		script.WriteString(string(line) + "\n")
	}
	return script.String()
}

// Quote makes word one literal word of a shell command.
func Quote(word string) string {
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// A File is an entry of write_files.
type File struct {
	Path        string `yaml:"path"`
	Content     string `yaml:"content"`
	Encoding    string `yaml:"encoding"`
	Permissions string `yaml:"permissions"`
	Append      bool   `yaml:"append"`
}

// Bytes is the file's content with its encoding undone.
func (f File) Bytes() ([]byte, error) {
	content := []byte(f.Content)
	if strings.Contains(f.Encoding, "64") {
		var err error
		if content, err = base64.StdEncoding.DecodeString(strings.Join(strings.Fields(f.Content), "")); err != nil {
			return nil, fmt.Errorf("write_files: %s: %w", f.Path, err)
		}
	}
	return Gunzip(content)
}

// Mode is the file's permissions, 0644 unless it gives valid ones.
func (f File) Mode() fs.FileMode {
	mode, err := strconv.ParseUint(strings.TrimPrefix(f.Permissions, "0o"), 8, 12)
	if err != nil {
		return 0o644
	}
	return fs.FileMode(mode).Perm()
}
