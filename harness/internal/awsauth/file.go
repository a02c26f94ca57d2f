package awsauth

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/eksdrill/eksdrill/harness/internal/textfile"
)

// Where the authenticator looks.
const (
	Namespace = "kube-system"
	Name      = "aws-auth"
)

type object struct {
	Kind     string
	Metadata struct{ Name, Namespace string }
	Data     map[string]json.RawMessage
	Items    []object
}

// Find returns the data of the aws-auth ConfigMap in a file: YAML or JSON, alone,
// in a List or among other documents.
func Find(content []byte) (map[string]string, error) {
	if bytes.IndexByte(content, 0) >= 0 {
		return nil, errors.New("it is a binary file")
	}
	documents, err := textfile.Documents(content)
	if err != nil {
		return nil, err
	}
	var found []object
	for _, raw := range documents {
		var document object
		_ = json.Unmarshal(raw, &document) // other documents may have any shape
		for _, candidate := range append(document.Items, document) {
			if strings.EqualFold(candidate.Kind, "ConfigMap") && candidate.Metadata.Name == Name {
				found = append(found, candidate)
			}
		}
	}
	switch {
	case len(found) == 0:
		return nil, errors.New("it holds no ConfigMap named aws-auth; save one with `kubectl -n kube-system get configmap aws-auth -o yaml`")
	case len(found) > 1:
		return nil, fmt.Errorf("it holds %d ConfigMaps named aws-auth; keep the one to try", len(found))
	case found[0].Metadata.Namespace != "" && found[0].Metadata.Namespace != Namespace:
		return nil, fmt.Errorf("its aws-auth is in namespace %q, and EKS reads only the one in %s", found[0].Metadata.Namespace, Namespace)
	}
	data := map[string]string{}
	for key, raw := range found[0].Data {
		var text string
		if json.Unmarshal(raw, &text) != nil {
			return nil, fmt.Errorf("data.%s is not a string, so Kubernetes would refuse the file; write `%[1]s: |` before the list", key)
		}
		data[key] = text
	}
	return data, nil
}

// RolesKey is mapRoles, or what the ConfigMap has in its place in another letter case, or "".
func RolesKey(data map[string]string) string {
	if _, right := data["mapRoles"]; right {
		return "mapRoles"
	}
	for key := range data {
		if strings.EqualFold(key, "mapRoles") {
			return key
		}
	}
	return ""
}

// WithoutPath is a role's ARN as STS reports it.
func WithoutPath(roleARN string) string {
	account, _, _ := strings.Cut(roleARN, "/")
	return account + "/" + path.Base(roleARN)
}
