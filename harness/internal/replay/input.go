// Package replay boots a node in a lab with the user's own aws-auth and user
// data, and says whether it joins.
package replay

import (
	"cmp"
	"crypto/x509"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/eksdrill/eksdrill/harness/internal/awsauth"
	"github.com/eksdrill/eksdrill/harness/internal/boot"
	"github.com/eksdrill/eksdrill/harness/internal/lab"
	"github.com/eksdrill/eksdrill/harness/internal/textfile"
)

// maxRoles bounds the nodes of one replay.
const maxRoles = 20

// Paths name the user's files; any may be empty, and one may be "-".
type Paths struct{ AWSAuth, UserData, ClusterCA string }

// Input is what the files hold.
type Input struct {
	Paths
	awsAuth  map[string]string
	userData *boot.Document
	ca       []*x509.Certificate
	// roles are the ARNs to try, and skipped says which were left out, and why.
	roles, skipped []string
}

// Read loads the files, and refuses what no lab could make sense of.
func Read(paths Paths, nodeRoles []string) (*Input, error) {
	in := &Input{Paths: paths}
	switch {
	case paths.AWSAuth == "" && paths.UserData == "":
		return nil, errors.New("replay needs --aws-auth FILE, --user-data FILE or both")
	case len(slices.DeleteFunc([]string{paths.AWSAuth, paths.UserData, paths.ClusterCA}, func(path string) bool { return path != "-" })) > 1:
		return nil, errors.New("only one file can come from standard input")
	}
	if err := cmp.Or(
		load(&in.awsAuth, "--aws-auth", paths.AWSAuth, textfile.Read, awsauth.Find),
		load(&in.userData, "--user-data", paths.UserData, textfile.ReadRaw, boot.Load),
		load(&in.ca, "--cluster-ca", paths.ClusterCA, textfile.Read, boot.ParseCA),
	); err != nil {
		return nil, err
	}
	return in, in.chooseRoles(nodeRoles)
}

func load[T any](into *T, flag, path string, read func(string) ([]byte, error), parse func([]byte) (T, error)) error {
	if path == "" {
		return nil
	}
	content, err := read(path)
	if err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	if *into, err = parse(content); err != nil {
		return fmt.Errorf("%s %s: %w", flag, path, err)
	}
	return nil
}

var principal = regexp.MustCompile(`arn:[\w-]+:iam::\d{12}:(role|instance-profile)/[\w+=,.@/-]+`)

func (in *Input) chooseRoles(given []string) error {
	for _, role := range given {
		if principal.FindString(role) != role || !strings.Contains(role, ":role/") {
			return fmt.Errorf("--node-role %q is not a role's ARN, such as arn:aws:iam::111122223333:role/my-node", role)
		}
		if !slices.Contains(in.roles, role) {
			in.roles = append(in.roles, role)
		}
	}
	if len(in.roles) > maxRoles {
		return fmt.Errorf("replay tries at most %d roles", maxRoles)
	}
	if in.roles != nil {
		return nil
	}
	if in.awsAuth == nil {
		in.roles = []string{"arn:aws:iam::" + lab.Account + ":role/eksdrill-node"}
		return nil
	}
	section := in.awsAuth[awsauth.RolesKey(in.awsAuth)]
	entries, err := awsauth.Entries(section)
	if err != nil { // the authenticator drops them all, so any one will show it
		in.roles = principal.FindAllString(section, 1)
	}
	for _, entry := range entries {
		role := strings.Replace(principal.FindString(entry.RoleARN), ":instance-profile/", ":role/", 1)
		switch {
		case !slices.Contains(entry.Groups, "system:nodes") && !strings.HasPrefix(entry.Username, "system:node:"):
		case slices.Contains(entry.Groups, "system:node-proxier"):
			in.skipped = append(in.skipped, entry.RoleARN+" is mapped for Fargate, and was not tried")
		case role == "":
			return fmt.Errorf("aws-auth maps %q as a node, which is not a role's ARN; mend it, or pass --node-role ARN", entry.RoleARN)
		case !slices.ContainsFunc(in.roles, func(known string) bool { return strings.EqualFold(known, role) }):
			in.roles = append(in.roles, role)
		}
	}
	if len(in.roles) == 0 || len(in.roles) > maxRoles {
		return fmt.Errorf("aws-auth maps %d roles as nodes, and replay tries from 1 to %d; pass --node-role ARN to say which your nodes have", len(in.roles), maxRoles)
	}
	return nil
}
