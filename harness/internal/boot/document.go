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
	// AnyFamily is set if nothing in it speaks for one.
	AnyFamily bool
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
	al2Fragment = regexp.MustCompile(`(/etc/eks|/etc/profile\.d|\.)/bootstrap\.sh|kubelet-config\.json`)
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
	// cloud-init knows a bare script by its first bytes, and does not recognise #! behind a byte order mark.
	if only := &d.Parts[0]; hadBOM && string(data) == only.Body && only.Type != userdata.NodeConfig {
		only.Type, only.Body, d.DroppedBOM = userdata.Unknown, "\ufeff"+only.Body, false
	}
	return d, nil
}

func (d *Document) survey() {
	d.variables = variables{}
	// A script may take its values from a file that a later part writes.
	d.rewrite(func(field, string) string { return "" }, false)
	joins := map[eksami.Family]bool{}
	d.rewrite(func(f field, value string) string {
		joins[f.family] = true
		if f.key == nameKey && value != unknown {
			d.Cluster = cmp.Or(value, d.Cluster)
		}
		return ""
	}, false)
	_, _, err := userdata.MergeNodeConfigs(d.Parts)
	hasNodeConfig := !errors.Is(err, userdata.ErrNoNodeConfig)
	d.Fragment = len(joins) == 0 && (err == nil || !hasNodeConfig)
	mentionsAL2 := slices.ContainsFunc(d.Parts, func(p userdata.Part) bool { return al2Fragment.MatchString(p.Body) })
	if !joins[eksami.AL2023] && (joins[eksami.AL2] || mentionsAL2 && !hasNodeConfig) {
		d.Family = eksami.AL2
	}
	d.AnyFamily = d.Fragment && !hasNodeConfig && !mentionsAL2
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

// ValidCluster is the cluster's name, if a lab can take it.
func (d *Document) ValidCluster() string { return clusterName.FindString(d.Cluster) }

var clusterName = regexp.MustCompile(`^[0-9A-Za-z][\w-]{0,99}$`)

// Texts returns all that the user wrote, with the files that cloud-config holds decoded.
func (d *Document) Texts() (texts []string) {
	for _, part := range d.Parts {
		texts = append(texts, part.Body)
		if part.Type != userdata.CloudConfig {
			continue
		}
		config, _ := userdata.ParseConfig(part.Body) // one that does not parse writes no files
		for _, file := range config.WriteFiles {
			content, _ := file.Bytes()
			texts = append(texts, string(content))
		}
	}
	return texts
}

// BootstrapAdded tells what is done for a fragment.
const BootstrapAdded = "the user data has no bootstrap of its own, so one was added, as a managed node group or Karpenter does"

// A Target is where user data is going to run.
type Target struct {
	Family eksami.Family
	// OnlyCA holds the only certificates for which another CA may be put, if it is set.
	OnlyCA []*x509.Certificate
	// AtRunTime is set where the boot programs stand in for the cluster's details
	// themselves. Scripts are then left as they are, since only running them tells their values.
	AtRunTime bool
}

// For returns the user data with its cluster's name, endpoint and CA replaced by
// those of own, and names what it replaced. A value that no node could use stays as
// it is. A fragment gets own's bootstrap after it, as in a managed node group.
func (d *Document) For(own Script, target Target) (parts []userdata.Part, replaced []string) {
	if d.Fragment {
		return slices.Concat(d.Parts, own.Parts(target.Family)), nil
	}
	edit := func(f field, value string) (replacement string) {
		switch {
		case f.key == nameKey && value != "" && value != own.Name:
			replacement = own.Name
		case f.key == endpointKey && (value == unknown || IsEndpoint(value)):
			replacement = own.Endpoint
		case f.key == CAKey && (value == unknown && target.OnlyCA == nil || IsCA(value, target.OnlyCA)):
			replacement = own.CA
		default:
			return ""
		}
		replaced = append(replaced, f.key)
		return replacement
	}
	parts = d.rewrite(edit, target.AtRunTime)
	slices.Sort(replaced)
	return parts, slices.Compact(replaced)
}

// IsEndpoint reports whether a node could take a value for its API server's address.
func IsEndpoint(value string) bool {
	parsed, err := url.Parse("https://" + strings.TrimPrefix(value, "https://"))
	return err == nil && strings.Contains(parsed.Hostname(), ".")
}

// IsCA reports whether a value is a CA in base64, with one of the certificates of only if those are given.
func IsCA(encoded string, only []*x509.Certificate) bool {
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

// Choose loads the user data of a run: that of --user-data, or else the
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
