package harness

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/eksdrill/eksdrill/harness/internal/awsauth"
	"github.com/eksdrill/eksdrill/harness/internal/suite"
	"github.com/eksdrill/eksdrill/harness/internal/trial"
)

// Each change here returns only once a fresh token of the node role shows its
// effect. A token that the API server has cached keeps its old identity for up
// to two minutes, as on EKS.

// MapRole maps the node role once more, at the end of aws-auth, where it wins.
func (d *Drill) MapRole(ctx context.Context, username string, groups ...string) {
	d.needAccessTrait("MapRole")
	c := d.trial.Cluster
	d.must(c.API.MapRole(ctx, c.Owner, awsauth.Entry{RoleARN: c.RoleARN(), Username: username, Groups: groups}, false))
	fixed, _, _ := strings.Cut(username, "{{")
	d.awaitIdentity(ctx, func(user string) bool { return user != "" && strings.HasPrefix(user, fixed) })
}

// UnmapRole removes the node role's entries from aws-auth or, under the trait
// [EditsAccessEntries], its access entry.
func (d *Drill) UnmapRole(ctx context.Context) {
	d.needAccessTrait("UnmapRole")
	c := d.trial.Cluster
	d.must(c.API.Expel(ctx, c.Owner, c.RoleARN()))
	d.awaitIdentity(ctx, func(user string) bool { return user == "" })
}

// RestoreRole leaves the node role with one mapping, the right one.
func (d *Drill) RestoreRole(ctx context.Context) {
	d.needAccessTrait("RestoreRole")
	if c := d.trial.Cluster; c.API.UsesAWSAuth() {
		d.must(c.API.MapRole(ctx, c.Owner, d.trial.NodeEntry(c.RoleARN()), true))
	} else {
		d.must(c.API.Admit(ctx, c.Owner, c.RoleARN()))
	}
	d.awaitIdentity(ctx, func(user string) bool { return strings.HasPrefix(user, "system:node:") })
}

// ReplaceInAWSAuth edits the text of mapRoles as a person would, in a lab. The
// edit has to change who the node role is.
func (d *Drill) ReplaceInAWSAuth(ctx context.Context, old, replacement string) {
	d.needLab(ctx, "ReplaceInAWSAuth")
	before := d.awaitIdentity(ctx, func(string) bool { return true })
	d.must(d.trial.Cluster.API.EditMapRoles(ctx, func(mapRoles string) (string, error) {
		return strings.Replace(mapRoles, old, replacement, 1), nil
	}))
	d.awaitIdentity(ctx, func(user string) bool { return user != before })
}

// BeUnknownToCluster matches while a fresh token of the node role gets 401.
func BeUnknownToCluster() Matcher {
	return newMatcher("the node role's token to be refused", func(s *State) (trial.Observation, error) {
		user, err := s.trial.Cluster.AwaitIdentity(s.ctx, func(string) bool { return true })
		return trial.Saw(user == "", "a fresh token of the node role is %s", cmp.Or(user, "refused")), err
	})
}

func (d *Drill) needAccessTrait(method string) {
	if !d.spec.Needs(suite.AWSAuth) && !d.spec.Needs(suite.AccessEntries) {
		d.must(errors.New(method + " needs the trait EditsAWSAuth or EditsAccessEntries"))
	}
}

func (d *Drill) awaitIdentity(ctx context.Context, wanted func(string) bool) string {
	user, err := d.trial.Cluster.AwaitIdentity(ctx, wanted)
	d.must(err)
	return user
}
