package boot

import (
	"bytes"
	"cmp"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	certutil "k8s.io/client-go/util/cert"

	"github.com/eksdrill/eksdrill/harness/internal/textfile"
	"github.com/eksdrill/eksdrill/internal/eksami"
	"github.com/eksdrill/eksdrill/internal/userdata"
)

// A Document is a user's own user data.
type Document struct {
	Parts []userdata.Part
	// Family is the one that it is written for.
	Family eksami.Family
	// Cluster is its cluster's name, if it gives one outright.
	Cluster string
	// Fragment is set if it has no bootstrap of its own.
	Fragment bool
	// Foreign names the operating system that it is for, if that is no Amazon Linux.
	Foreign string
	// DroppedBOM is set if a byte order mark was taken off its start.
	DroppedBOM bool

	variables variables
}

var (
	bottlerocket = regexp.MustCompile(`(?m)^\s*(\[settings[.\]]|settings\.\w)`)
	windows      = regexp.MustCompile(`(?i)<powershell>|Start-EKSBootstrap`)
	// Fragments for AL2 leave their settings where bootstrap.sh will find them.
	al2Fragment = regexp.MustCompile(`/etc/eks/bootstrap\.sh|/etc/profile\.d/bootstrap\.sh|kubelet-config\.json`)
)

// Load takes user data as people hold it, in base64 or gzip too.
func Load(raw []byte) (*Document, error) {
	data := textfile.Decode(raw)
	hadBOM := len(data) != len(raw)
	if decoded, err := decodeBase64(string(data)); err == nil {
		data, hadBOM = decoded, false
	}
	if len(data) > userdata.MaxSize {
		return nil, fmt.Errorf("it is %d bytes, over EC2's limit of 16 KB (%d bytes) for user data", len(data), userdata.MaxSize)
	}
	data, err := userdata.Gunzip(data)
	if err != nil {
		return nil, err
	}
	if bytes.IndexByte(data, 0) >= 0 || !utf8.Valid(data[:min(len(data), 2)]) {
		return nil, errors.New("it is a binary file, and not user data")
	}
	d := &Document{Family: eksami.AL2023, DroppedBOM: hadBOM}
	if windows.Match(data) {
		d.Foreign = "Windows"
	} else if bottlerocket.Match(data) && !bytes.HasPrefix(data, []byte("#!")) {
		d.Foreign = "Bottlerocket"
	}
	if d.Foreign != "" {
		return d, nil
	}
	if d.Parts, err = userdata.Parse(data); err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(d.Parts, func(p userdata.Part) bool {
		return p.Type != userdata.Unknown || al2Fragment.MatchString(p.Body) || strings.Contains(p.Body, "NodeConfig")
	}) {
		return nil, errors.New("it is not user data: expected a script that starts with #!, #cloud-config, a NodeConfig or a MIME multipart document")
	}
	d.survey()
	// cloud-init knows a bare script by its first bytes, so the mark hides it.
	if only := &d.Parts[0]; hadBOM && string(data) == only.Body && only.Type != userdata.NodeConfig {
		only.Type, only.Body, d.DroppedBOM = userdata.Unknown, "\ufeff"+only.Body, false
	}
	return d, nil
}

func (d *Document) survey() {
	d.variables = variables{}
	// A script may take its values from a file that a later part writes.
	d.rewrite(func(field, string) string { return "" })
	joins := map[eksami.Family]bool{}
	d.rewrite(func(f field, value string) string {
		joins[f.family] = true
		if f.key == nameKey && value != unknown {
			d.Cluster = cmp.Or(value, d.Cluster)
		}
		return ""
	})
	_, _, err := userdata.MergeNodeConfigs(d.Parts)
	hasNodeConfig := !errors.Is(err, userdata.ErrNoNodeConfig)
	d.Fragment = len(joins) == 0 && (err == nil || !hasNodeConfig)
	if !joins[eksami.AL2023] && !hasNodeConfig && slices.ContainsFunc(d.Parts, func(p userdata.Part) bool { return al2Fragment.MatchString(p.Body) }) || joins[eksami.AL2] && !joins[eksami.AL2023] {
		d.Family = eksami.AL2
	}
}

// NamesNodeByID reports whether nodeadm is told to name the node for its instance id.
func (d *Document) NamesNodeByID() bool {
	spec, _, _ := userdata.MergeNodeConfigs(d.Parts) // without a NodeConfig, it is not
	return spec.FeatureGates["InstanceIdNodeName"]
}

// WindowsLineEnds reports whether a script relies on cloud-init to convert its line ends.
func (d *Document) WindowsLineEnds() bool {
	return slices.ContainsFunc(d.Parts, func(p userdata.Part) bool {
		return (p.Type == userdata.Shell || p.Type == userdata.Boothook) && p.Script() != p.Body
	})
}

// For returns the user data with its cluster's name, endpoint and CA replaced by
// those of own, and says what it replaced. A value that no node could use stays as
// it is, and so does a CA that has none of the certificates of only, if those are given.
// A fragment gets own's bootstrap after it, as in a managed node group.
func (d *Document) For(own Script, family eksami.Family, only []*x509.Certificate) (parts []userdata.Part, replaced []string) {
	if d.Fragment {
		return slices.Concat(d.Parts, own.Parts(family)), []string{"the user data has no bootstrap of its own, so one was added, as a managed node group or Karpenter does"}
	}
	parts = d.rewrite(func(f field, value string) (replacement string) {
		switch {
		case f.key == nameKey && value != "" && value != own.Name:
			replacement = own.Name
		case f.key == endpointKey && (value == unknown || isEndpoint(value)):
			replacement = own.Endpoint
		case f.key == caKey && (value == unknown || trusts(value, only)):
			replacement = own.CA
		default:
			return ""
		}
		replaced = append(replaced, "the cluster's "+f.key+" in the user data")
		return replacement
	})
	slices.Sort(replaced)
	return parts, slices.Compact(replaced)
}

func isEndpoint(value string) bool {
	parsed, err := url.Parse("https://" + strings.TrimPrefix(value, "https://"))
	return err == nil && strings.Contains(parsed.Hostname(), ".")
}

func trusts(encoded string, only []*x509.Certificate) bool {
	bundle, err := ParseCA([]byte(encoded))
	if err != nil || strings.Contains(encoded, "-----") {
		return false
	}
	return only == nil || slices.ContainsFunc(only, func(c *x509.Certificate) bool { return slices.ContainsFunc(bundle, c.Equal) })
}

// ParseCA reads certificates in PEM, or in the base64 of it that DescribeCluster gives.
func ParseCA(content []byte) ([]*x509.Certificate, error) {
	if decoded, err := decodeBase64(string(content)); err == nil {
		content = decoded
	}
	return certutil.ParseCertsPEM(content)
}

func decodeBase64(text string) ([]byte, error) {
	return base64.StdEncoding.DecodeString(strings.Trim(strings.Join(strings.Fields(text), ""), `"`))
}

// Choose loads the user data for a healthy join: that of --user-data, or else the
// launch template's. With neither it returns nil.
func Choose(given, template []byte) (*Document, error) {
	source := "--user-data"
	if given == nil {
		given, source = template, "the launch template's user data"
	}
	if len(given) == 0 {
		return nil, nil
	}
	document, err := Load(given)
	if err == nil && document.Foreign != "" {
		err = fmt.Errorf("it is for %s, and eksdrill boots only Amazon Linux", document.Foreign)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", source, err)
	}
	return document, nil
}
