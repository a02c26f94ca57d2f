package harness

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/eksdrill/eksdrill/harness/internal/awsauth"
	"github.com/eksdrill/eksdrill/harness/internal/suite"
)

// Each change here returns only once a fresh token of the node role shows its
// effect. A token that the API server has cached keeps its old identity for up
// to two minutes, as on EKS.

// MapRole maps the node role once more, at the end of aws-auth, where it wins.
func (d *Drill) MapRole(ctx context.Context, username string, groups ...string) {
	d.needAccessTrait("MapRole")
	entry := awsauth.Entry{RoleARN: d.cluster.NodeRole(), Username: username, Groups: groups}
	d.must(d.cluster.MapRole(ctx, d.cluster.Owner, entry, false))
	fixed, _, _ := strings.Cut(username, "{{")
	d.awaitIdentity(ctx, func(user string) bool { return user != "" && strings.HasPrefix(user, fixed) })
}

// UnmapRole removes the node role's entries from aws-auth or, under the trait
// [EditsAccessEntries], its access entry.
func (d *Drill) UnmapRole(ctx context.Context) {
	d.needAccessTrait("UnmapRole")
	d.must(d.cluster.Expel(ctx, d.cluster.Owner, d.cluster.NodeRole()))
	d.awaitIdentity(ctx, func(user string) bool { return user == "" })
}

// RestoreRole leaves the node role with one mapping, the right one.
func (d *Drill) RestoreRole(ctx context.Context) {
	d.needAccessTrait("RestoreRole")
	c := d.cluster
	if c.UsesAWSAuth() {
		d.must(c.MapRole(ctx, c.Owner, awsauth.NodeEntry(c.NodeRole()), true))
	} else {
		d.must(c.Admit(ctx, c.Owner, c.NodeRole()))
	}
	d.awaitIdentity(ctx, func(user string) bool { return strings.HasPrefix(user, "system:node:") })
}

// ReplaceInAWSAuth edits the text of mapRoles as a person would, in a lab. The
// edit has to change who the node role is.
func (d *Drill) ReplaceInAWSAuth(ctx context.Context, old, replacement string) {
	d.needLab(ctx, "ReplaceInAWSAuth")
	before := d.awaitIdentity(ctx, func(string) bool { return true })
	d.must(d.cluster.EditMapRoles(ctx, func(mapRoles string) (string, error) { return strings.Replace(mapRoles, old, replacement, 1), nil }))
	d.awaitIdentity(ctx, func(user string) bool { return user != before })
}

// BeUnknownToCluster matches while a fresh token of the node role gets 401.
func BeUnknownToCluster() Matcher {
	return matcher{"the node role's token to be refused", func(s *State) testimony {
		user := s.drill.awaitIdentity(s.ctx, func(string) bool { return true })
		return saw(user == "", "a fresh token of the node role is %s", cmp.Or(user, "refused"))
	}}
}

func (d *Drill) needAccessTrait(method string) {
	if !d.spec.Needs(suite.AWSAuth) && !d.spec.Needs(suite.AccessEntries) {
		d.must(errors.New(method + " needs the trait EditsAWSAuth or EditsAccessEntries"))
	}
}

// awaitIdentity asks as the newest instance, whose name EC2 is most likely to know.
func (d *Drill) awaitIdentity(ctx context.Context, wanted func(string) bool) string {
	nodes := d.cluster.Nodes()
	if len(nodes) == 0 {
		d.must(errors.New("changing who may join needs a node first: call Control"))
	}
	user, err := d.cluster.AwaitIdentity(ctx, d.cluster.NodeRole(), nodes[len(nodes)-1].ID, wanted)
	d.must(err)
	return user
}
