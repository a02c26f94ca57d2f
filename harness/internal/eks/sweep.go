package eks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awseks "github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"

	"github.com/eksdrill/eksdrill/harness/internal/awsauth"
)

// A Resource is something that eksdrill has created and tagged.
type Resource struct {
	Kind, Name string
	Owner      Owner
	// Delete removes it, and nothing else.
	Delete func(context.Context) error
}

// Resources lists what eksdrill has in the cluster. It returns what it found
// even if part of the search failed: instances cost money with the API server down too.
func (c *Cluster) Resources(ctx context.Context) ([]Resource, error) {
	var all []Resource
	var failures []error
	for _, find := range []func(context.Context) ([]Resource, error){c.taggedInstances, c.taggedAccessEntries, c.taggedMappings, c.taggedObjects} {
		found, err := find(ctx)
		all, failures = append(all, found...), append(failures, Explain(err))
	}
	return all, errors.Join(failures...)
}

// Clean deletes the resources whose owner matches.
func (c *Cluster) Clean(ctx context.Context, matches func(Owner) bool) error {
	resources, err := c.Resources(ctx)
	for _, resource := range resources {
		if matches(resource.Owner) {
			err = errors.Join(err, resource.Delete(ctx))
		}
	}
	return err
}

// Leftovers lists the resources of runs that are no longer alive.
func (c *Cluster) Leftovers(ctx context.Context) ([]Resource, error) {
	resources, err := c.Resources(ctx)
	alive, leaseErr := c.liveRuns(ctx, RunTag)
	return slices.DeleteFunc(resources, func(r Resource) bool {
		return (alive[r.Owner.Run] != "" || leaseErr != nil) && time.Now().Before(r.Owner.Expires)
	}), errors.Join(err, leaseErr)
}

// CheckAlone fails if another run is using the node role: each would break, or
// mend, the other's mapping.
func (c *Cluster) CheckAlone(ctx context.Context, owner Owner, nodeRole string) error {
	alive, err := c.liveRuns(ctx, RunTag+","+RunTag+"!="+owner.Run)
	for run, role := range alive {
		if role == nodeRole {
			return fmt.Errorf("run %s is using the node role %s in cluster %s: wait for it to end, or pass another --node-role", run, role, c.Name)
		}
	}
	return err
}

// liveRuns returns the node role of each selected run that is alive. It watches
// their leases for a few heartbeats, which needs no clock in common.
func (c *Cluster) liveRuns(ctx context.Context, selector string) (map[string]string, error) {
	leases, options := c.Kube.CoordinationV1().Leases(Namespace), metav1.ListOptions{LabelSelector: selector}
	before, err := leases.List(ctx, options)
	if err != nil || len(before.Items) == 0 {
		return nil, err
	}
	versions := map[string]string{}
	for _, lease := range before.Items {
		versions[lease.Name] = lease.ResourceVersion
	}
	select {
	case <-ctx.Done():
	case <-time.After(4 * heartbeat):
	}
	after, err := leases.List(ctx, options)
	if err != nil {
		return nil, err
	}
	alive := map[string]string{}
	for _, lease := range after.Items {
		if versions[lease.Name] != lease.ResourceVersion {
			alive[lease.Labels[RunTag]] = aws.ToString(lease.Spec.HolderIdentity)
		}
	}
	return alive, nil
}

func (c *Cluster) taggedInstances(ctx context.Context) ([]Resource, error) {
	instances, err := c.instances(ctx)
	var found []Resource
	for _, instance := range instances {
		tags := map[string]string{}
		for _, tag := range instance.Tags {
			tags[aws.ToString(tag.Key)] = aws.ToString(tag.Value)
		}
		if owner, ours := ownerOf(tags); ours {
			id := aws.ToString(instance.InstanceId)
			found = append(found, Resource{"instance", id, owner, func(ctx context.Context) error { return c.Terminate(ctx, id) }})
		}
	}
	return found, err
}

func (c *Cluster) taggedAccessEntries(ctx context.Context) ([]Resource, error) {
	if c.AuthenticationMode == ekstypes.AuthenticationModeConfigMap {
		return nil, nil
	}
	var found []Resource
	for pages := awseks.NewListAccessEntriesPaginator(c.eks, &awseks.ListAccessEntriesInput{ClusterName: &c.Name}); pages.HasMorePages(); {
		page, err := pages.NextPage(ctx)
		if err != nil {
			return found, err
		}
		for _, principal := range page.AccessEntries {
			entry, err := c.eks.DescribeAccessEntry(ctx, &awseks.DescribeAccessEntryInput{ClusterName: &c.Name, PrincipalArn: &principal})
			if hasCode(err, "ResourceNotFoundException") {
				continue
			} else if err != nil {
				return found, err
			}
			if owner, ours := ownerOf(entry.AccessEntry.Tags); ours {
				found = append(found, Resource{"access entry", principal, owner, func(ctx context.Context) error { return c.deleteAccessEntry(ctx, principal) }})
			}
		}
	}
	return found, nil
}

func (c *Cluster) taggedMappings(ctx context.Context) ([]Resource, error) {
	current, err := c.Kube.CoreV1().ConfigMaps(awsauth.Namespace).Get(ctx, awsauth.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	entries, err := awsauth.Entries(current.Data["mapRoles"])
	var found []Resource
	for _, entry := range entries {
		if owner, ours := ownerOfGroups(entry.Groups); ours {
			found = append(found, Resource{"aws-auth entry", entry.RoleARN + " as " + entry.Username, owner, func(ctx context.Context) error { return c.unmap(ctx, owner) }})
		}
	}
	return found, err
}

// taggedObjects leaves out Nodes, which the cloud controller deletes with their instances.
func (c *Cluster) taggedObjects(ctx context.Context) ([]Resource, error) {
	client, err := metadata.NewForConfig(c.REST)
	if err != nil {
		return nil, err
	}
	var found []Resource
	for _, kind := range []schema.GroupVersionResource{{Group: "batch", Version: "v1", Resource: "jobs"}, {Version: "v1", Resource: "pods"}, {Group: "coordination.k8s.io", Version: "v1", Resource: "leases"}} {
		list, err := client.Resource(kind).List(ctx, metav1.ListOptions{LabelSelector: RunTag})
		if err != nil {
			return found, err
		}
		for _, object := range list.Items {
			if owner, ours := ownerOf(object.Labels); ours {
				found = append(found, Resource{kind.Resource[:len(kind.Resource)-1], fmt.Sprintf("%s/%s", object.Namespace, object.Name), owner, func(ctx context.Context) error {
					options := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), PropagationPolicy: new(metav1.DeletePropagationBackground)}
					if err := client.Resource(kind).Namespace(object.Namespace).Delete(ctx, object.Name, options); !apierrors.IsNotFound(err) {
						return err
					}
					return nil
				}})
			}
		}
	}
	return found, nil
}
