// Package userdata splits EC2 user data into parts as cloud-init does, and puts
// parts together again.
package userdata

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/textproto"
	"regexp"
	"strings"
)

// The media types that a node acts on.
const (
	Shell       = "text/x-shellscript"
	Boothook    = "text/cloud-boothook"
	CloudConfig = "text/cloud-config"
	NodeConfig  = "application/node.eks.aws"
	// Unknown is what cloud-init calls text that it cannot place, and ignores.
	Unknown = "text/x-not-multipart"
)

// MaxSize is EC2's limit, before base64.
const MaxSize = 16384

// MaxExpanded bounds what user data may unpack to.
const MaxExpanded = 1 << 20

const maxNesting = 8

// A Part is one script or document of user data.
type Part struct {
	Type     string
	Filename string
	Body     string
	// MergeType is the header that tells cloud-init how to merge a cloud-config.
	MergeType string
	// CutOff marks a last part with no closing boundary, which cloud-init accepts and nodeadm does not.
	CutOff bool
}

// Script is the body as cloud-init saves a script: without Windows line ends, if
// the first line has one.
func (p Part) Script() string {
	if first, _, _ := strings.Cut(p.Body, "\n"); strings.HasSuffix(first, "\r") {
		return strings.ReplaceAll(p.Body, "\r\n", "\n")
	}
	return p.Body
}

var (
	mimeHeader = regexp.MustCompile(`(?i)^(mime-version|content-type):`)
	nodeConfig = regexp.MustCompile(`(?mi)^[^#\n]*kind"?\s*:\s*["']?NodeConfig`)
)

// Parse splits user data, gzipped or not, into its parts.
func Parse(data []byte) ([]Part, error) {
	parser := parser{budget: MaxExpanded}
	return parser.parse(textproto.MIMEHeader{}, bytes.NewReader(data), 0)
}

// Gunzip unpacks data if it is gzipped, up to MaxExpanded.
func Gunzip(data []byte) ([]byte, error) {
	return (&parser{budget: MaxExpanded}).gunzip(data)
}

type parser struct {
	budget int64 // what may still be unpacked, over all parts
}

func (p *parser) gunzip(data []byte) ([]byte, error) {
	if !bytes.HasPrefix(data, []byte{0x1f, 0x8b}) {
		return data, nil
	}
	reader, err := gzip.NewReader(bytes.NewReader(data))
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(reader, p.budget+1))
	}
	if err != nil {
		return nil, fmt.Errorf("damaged gzip data: %w", err)
	}
	if p.budget -= int64(len(data)); p.budget < 0 {
		return nil, fmt.Errorf("gzip data unpacks to more than %d MiB", MaxExpanded>>20)
	}
	return data, nil
}

func (p *parser) parse(header textproto.MIMEHeader, body io.Reader, depth int) ([]Part, error) {
	if depth > maxNesting {
		return nil, fmt.Errorf("MIME parts are nested more than %d deep", maxNesting)
	}
	mediaType, params, _ := mime.ParseMediaType(header.Get("Content-Type"))
	if strings.HasPrefix(mediaType, "multipart/") {
		return p.parseMultipart(multipart.NewReader(body, params["boundary"]), depth)
	}
	if strings.EqualFold(header.Get("Content-Transfer-Encoding"), "base64") {
		body = base64.NewDecoder(base64.StdEncoding, body)
	}
	data, err := io.ReadAll(body)
	cutOff := errors.Is(err, io.ErrUnexpectedEOF)
	if decoded, failed := base64.StdEncoding.DecodeString(string(data)); failed == nil && mediaType == NodeConfig {
		data = decoded // nodeadm needs no header to say so
	}
	if err == nil || cutOff {
		data, err = p.gunzip(data)
	}
	if err != nil {
		return nil, err
	}
	if len(header) == 0 && mimeHeader.Match(data) {
		reader := bufio.NewReader(bytes.NewReader(data))
		if header, err = textproto.NewReader(reader).ReadMIMEHeader(); err != nil {
			return nil, errors.New("the MIME header is malformed; a blank line must end it")
		}
		return p.parse(header, reader, depth+1)
	}
	switch mediaType {
	case "", "text/plain", "application/gzip", "application/x-gzip", Unknown:
		// In a MIME document, nodeadm goes by the declared type alone.
		if mediaType = typeOf(string(data)); mediaType == NodeConfig && depth > 0 {
			mediaType = Unknown
		}
	}
	_, disposition, _ := mime.ParseMediaType(header.Get("Content-Disposition"))
	return []Part{{Type: mediaType, Filename: disposition["filename"], Body: string(data), MergeType: cmp.Or(header.Get("Merge-Type"), header.Get("X-Merge-Type")), CutOff: cutOff}}, nil
}

func (p *parser) parseMultipart(reader *multipart.Reader, depth int) ([]Part, error) {
	var parts []Part
	for {
		part, err := reader.NextPart()
		if errors.Is(err, io.EOF) && len(parts) > 0 {
			return parts, nil
		}
		if err != nil {
			// The library's error would quote a line, which may hold a secret.
			return nil, fmt.Errorf("cannot read MIME part %d: does the boundary match the header's, and a blank line end the part's header?", len(parts)+1)
		}
		found, err := p.parse(part.Header, part, depth+1)
		if err != nil {
			return nil, err
		}
		parts = append(parts, found...)
	}
}

func typeOf(text string) string {
	start := strings.ToLower(strings.TrimLeft(text, " \t\r\n"))
	switch {
	case strings.HasPrefix(start, "#!"):
		return Shell
	case strings.HasPrefix(start, "#cloud-boothook"):
		return Boothook
	case strings.HasPrefix(start, "#cloud-config"):
		return CloudConfig
	case nodeConfig.MatchString(text):
		return NodeConfig
	}
	return Unknown
}

// Compose joins parts into one MIME document that Parse splits into the same.
func Compose(parts ...Part) []byte {
	var out bytes.Buffer
	writer := multipart.NewWriter(&out)
	fmt.Fprintf(&out, "MIME-Version: 1.0\r\nContent-Type: multipart/mixed; boundary=%q\r\n\r\n", writer.Boundary())
	for _, part := range parts {
		header := textproto.MIMEHeader{"Content-Type": {part.Type}}
		if part.Filename != "" {
			header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": part.Filename}))
		}
		if part.MergeType != "" {
			header.Set("Merge-Type", part.MergeType)
		}
		// Writing to a bytes.Buffer cannot fail.
		body, _ := writer.CreatePart(header)
		_, _ = io.WriteString(body, part.Body)
	}
	if len(parts) == 0 || !parts[len(parts)-1].CutOff {
		_ = writer.Close()
	}
	return out.Bytes()
}
