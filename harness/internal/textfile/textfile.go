// Package textfile reads the small text files that users hand to eksdrill.
package textfile

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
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
