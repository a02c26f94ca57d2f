// Package textfile reads the small text files that users hand to eksdrill.
package textfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
)

// MaxSize is far above any file that EC2 or Kubernetes would accept.
const MaxSize = 2 << 20

// ReadRaw returns a file's bytes, or those of standard input for "-".
func ReadRaw(path string) ([]byte, error) {
	file := os.Stdin
	if path != "-" {
		var err error
		if file, err = os.Open(path); err != nil {
			return nil, err
		}
		defer file.Close()
	}
	content, err := io.ReadAll(io.LimitReader(file, MaxSize+1))
	switch {
	case err != nil:
		return nil, err
	case len(content) > MaxSize:
		return nil, fmt.Errorf("%s is over %d MiB", path, MaxSize>>20)
	case len(bytes.TrimSpace(Decode(content))) == 0:
		return nil, fmt.Errorf("%s is empty", path)
	}
	return content, nil
}

// Read is ReadRaw, then Decode.
func Read(path string) ([]byte, error) {
	content, err := ReadRaw(path)
	return Decode(content), err
}

// Decode follows a byte order mark to UTF-8, and leaves other content as it is.
func Decode(content []byte) []byte {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	return decoded
}

// Documents splits YAML or JSON into its documents, each as JSON. It leaves out empty ones.
func Documents(content []byte) ([]json.RawMessage, error) {
	var documents []json.RawMessage
	for decoder := utilyaml.NewYAMLOrJSONDecoder(bytes.NewReader(content), 4096); ; {
		var document json.RawMessage
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, fmt.Errorf("it is neither YAML nor JSON: %w", err)
		}
		if len(document) > 0 && string(document) != "null" {
			documents = append(documents, document)
		}
	}
}

// WriteAll writes each text into dir, under its name.
func WriteAll(dir string, files map[string]string) error {
	failures := []error{os.MkdirAll(dir, 0o755)}
	for name, text := range files {
		failures = append(failures, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644))
	}
	return cmp.Or(failures...)
}
