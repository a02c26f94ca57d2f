package eks

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The tags and labels on everything that eksdrill creates.
const (
	RunTag     = "eksdrill/run"
	TrialTag   = "eksdrill/trial"
	expiresTag = "eksdrill/expires"
	clusterTag = "eksdrill/cluster"

	// A label's value may not have colons.
	expiryLayout = "20060102T150405Z"
	// Namespace holds the probe pods and the leases.
	Namespace = "default"
	heartbeat = 2 * time.Second
)

// An Owner is the trial that made a resource. The zero Owner marks nothing, so
// what it makes is never swept.
type Owner struct {
	Run, Trial string
	Expires    time.Time
}

// NewID returns a name for a run or a trial.
func NewID() string { return strings.ToLower(rand.Text()[:10]) }

// NewOwner returns a new trial of a run.
func NewOwner(run string, lifetime time.Duration) Owner {
	return Owner{run, NewID(), time.Now().Add(lifetime).UTC().Truncate(time.Second)}
}

// Tags marks a resource of AWS or Kubernetes as the owner's.
func (o Owner) Tags() map[string]string {
	if o.Run == "" {
		return nil
	}
	return map[string]string{RunTag: o.Run, TrialTag: o.Trial, expiresTag: o.Expires.Format(expiryLayout)}
}

func ownerOf(tags map[string]string) (Owner, bool) {
	expires, err := time.Parse(expiryLayout, tags[expiresTag])
	return Owner{tags[RunTag], tags[TrialTag], expires}, err == nil && tags[RunTag] != ""
}

// group marks an aws-auth entry as the owner's. Unlike a comment, a group
// survives other tools' rewrites; nothing is bound to it.
func (o Owner) group() string {
	return strings.Join([]string{"eksdrill", o.Run, o.Trial, o.Expires.Format(expiryLayout)}, ":")
}

func ownerOfGroups(groups []string) (Owner, bool) {
	for _, group := range groups {
		if fields := strings.Split(group, ":"); len(fields) == 4 && fields[0] == "eksdrill" {
			return ownerOf(map[string]string{RunTag: fields[1], TrialTag: fields[2], expiresTag: fields[3]})
		}
	}
	return Owner{}, false
}

// Claim renews a lease until ctx ends, which is how a sweep tells a run that is
// alive from one that was killed.
func (c *Cluster) Claim(ctx context.Context, owner Owner, nodeRole string) error {
	leases := c.Kube.CoordinationV1().Leases(Namespace)
	lease, err := leases.Create(ctx, &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: "eksdrill-" + owner.Trial, Labels: owner.Tags()}, Spec: coordinationv1.LeaseSpec{HolderIdentity: &nodeRole}}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	go func() {
		for beat := time.Tick(heartbeat); ctx.Err() == nil; {
			select {
			case <-ctx.Done():
			case now := <-beat:
				patch := `{"spec":{"renewTime":"` + now.UTC().Format(metav1.RFC3339Micro) + `"}}`
				_, _ = leases.Patch(ctx, lease.Name, "application/merge-patch+json", []byte(patch), metav1.PatchOptions{}) // the next beat may do better
			}
		}
	}()
	return nil
}

// CheckClaim fails if the owner's lease is gone, which means that a sweep has taken its resources.
func (c *Cluster) CheckClaim(ctx context.Context, owner Owner) error {
	_, err := c.Kube.CoordinationV1().Leases(Namespace).Get(ctx, "eksdrill-"+owner.Trial, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return errors.New("a sweep removed this trial's resources while it ran")
	}
	return err
}
