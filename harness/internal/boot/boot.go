// Package boot makes the user data of a drill's instances: its own, or the user's
// pointed at another cluster.
package boot

import (
	"bytes"
	"compress/gzip"
	"embed"
	"fmt"
	"strings"
	"text/template"
	"time"

	"github.com/eksdrill/eksdrill/internal/eksami"
	"github.com/eksdrill/eksdrill/internal/userdata"
)

//go:embed templates
var templateFiles embed.FS

// Parts are user data, before Encode.
type Parts = []userdata.Part

// A Cluster is what user data says about the cluster to join.
type Cluster struct {
	Name, Endpoint string
	// CA is in base64.
	CA   string
	CIDR string
}

// A Script is eksdrill's own user data.
type Script struct {
	Cluster
	// Taint is the key of one that the node registers with, if any.
	Taint string
	Changes
}

// Flags are those that kubelet gets besides the bootstrap's own.
func (s Script) Flags() []string {
	if s.Taint == "" {
		return s.KubeletFlags
	}
	return append([]string{"--register-with-taints=" + s.Taint + "=true:NoSchedule"}, s.KubeletFlags...)
}

func render[Data Script | int64](name string, data Data) string {
	var out strings.Builder
	functions := template.FuncMap{"quote": userdata.Quote, "join": strings.Join}
	// The templates are our own, and fit their data.
	_ = template.Must(template.New("").Funcs(functions).ParseFS(templateFiles, "templates/*")).ExecuteTemplate(&out, name, data)
	return out.String()
}

// Parts returns the script in the form that a family boots from.
func (s Script) Parts(family eksami.Family) []userdata.Part {
	if family == eksami.AL2 {
		return []userdata.Part{{Type: userdata.Shell, Body: render("al2.sh", s)}}
	}
	parts := []userdata.Part{{Type: userdata.NodeConfig, Body: render("nodeconfig.yaml", s)}}
	if s.Before+s.After != "" {
		parts = append(parts, scriptPart("", s.Before+"\n"+s.After))
	}
	return parts
}

// Command is what a person would type on a node to bootstrap it again.
func (s Script) Command(family eksami.Family) string {
	if family == eksami.AL2 {
		return render("bootstrap", s)
	}
	return "nodeadm init"
}

// SelfDestruct powers an instance off at expiry. A boothook runs at every boot,
// and before any script that might hang.
func SelfDestruct(expiry time.Time) userdata.Part {
	return userdata.Part{Type: userdata.Boothook, Filename: "eksdrill-expiry", Body: render("expiry.sh", expiry.Unix())}
}

// Encode joins parts into user data that EC2 accepts, compressed if it has to be.
func Encode(parts []userdata.Part) ([]byte, error) {
	data := userdata.Compose(parts...)
	if len(data) > userdata.MaxSize {
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		_, _ = writer.Write(data) // to memory
		_ = writer.Close()
		data = packed.Bytes()
	}
	if len(data) > userdata.MaxSize {
		return nil, fmt.Errorf("with the cluster's details the user data comes to %d bytes compressed, over EC2's limit of %d", len(data), userdata.MaxSize)
	}
	return data, nil
}
