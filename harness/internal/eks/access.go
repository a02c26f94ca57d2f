package eks

import (
	"context"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	awseks "github.com/aws/aws-sdk-go-v2/service/eks"
	ekstypes "github.com/aws/aws-sdk-go-v2/service/eks/types"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	authnv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"github.com/eksdrill/eksdrill/harness/internal/awsauth"
	"github.com/eksdrill/eksdrill/internal/ekstoken"
)

// UsesAWSAuth reports whether the cluster reads aws-auth at all.
func (c *Cluster) UsesAWSAuth() bool { return c.AuthenticationMode != ekstypes.AuthenticationModeApi }

// Admit lets a role's instances join: through aws-auth where that is read, so
// that a fault in it has an effect, and otherwise through an access entry.
func (c *Cluster) Admit(ctx context.Context, owner Owner, roleARN string) error {
	if c.UsesAWSAuth() {
		return c.MapRole(ctx, owner, awsauth.NodeEntry(roleARN), false)
	}
	_, err := c.eks.CreateAccessEntry(ctx, &awseks.CreateAccessEntryInput{ClusterName: &c.Name, PrincipalArn: &roleARN, Type: aws.String("EC2_LINUX"), Tags: owner.Tags()})
	if hasCode(err, "ResourceInUseException") {
		return nil // a role has one entry, which the trials of a run share
	}
	return Explain(err)
}

// Expel undoes Admit, and MapRole.
func (c *Cluster) Expel(ctx context.Context, owner Owner, roleARN string) error {
	if c.UsesAWSAuth() {
		return c.unmap(ctx, owner)
	}
	return c.deleteAccessEntry(ctx, roleARN)
}

func (c *Cluster) deleteAccessEntry(ctx context.Context, roleARN string) error {
	_, err := c.eks.DeleteAccessEntry(ctx, &awseks.DeleteAccessEntryInput{ClusterName: &c.Name, PrincipalArn: &roleARN})
	if hasCode(err, "ResourceNotFoundException") {
		return nil
	}
	return Explain(err)
}

// MapRole adds an entry of the owner's at the end of aws-auth; with only, in place of its others.
func (c *Cluster) MapRole(ctx context.Context, owner Owner, entry awsauth.Entry, only bool) error {
	if owner.Run != "" {
		entry.Groups = append(slices.Clone(entry.Groups), owner.group())
	}
	return c.EditMapRoles(ctx, func(mapRoles string) (string, error) {
		mapRoles, err := awsauth.Remove(mapRoles, func(e awsauth.Entry) bool { return only && owner.owns(e) })
		if err != nil {
			return "", err
		}
		return awsauth.Append(mapRoles, entry)
	})
}

func (o Owner) owns(entry awsauth.Entry) bool { return slices.Contains(entry.Groups, o.group()) }

func (c *Cluster) unmap(ctx context.Context, owner Owner) error {
	return c.EditMapRoles(ctx, func(mapRoles string) (string, error) { return awsauth.Remove(mapRoles, owner.owns) })
}

// createdAnnotation says which of the ConfigMap and its mapRoles eksdrill had to
// create, so that they can go again once they are empty.
const createdAnnotation = "eksdrill/created"

// EditMapRoles changes aws-auth's mapRoles. If someone else changes the ConfigMap
// meanwhile, it starts again from their version.
func (c *Cluster) EditMapRoles(ctx context.Context, edit func(mapRoles string) (string, error)) error {
	configMaps := c.Kube.CoreV1().ConfigMaps(awsauth.Namespace)
	raced := func(err error) bool {
		return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
	}
	return retry.OnError(wait.Backoff{Steps: 100, Duration: 20 * time.Millisecond, Jitter: 4}, raced, func() error {
		current, err := configMaps.Get(ctx, awsauth.Name, metav1.GetOptions{})
		absent := apierrors.IsNotFound(err)
		if absent {
			current = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: awsauth.Name, Annotations: map[string]string{createdAnnotation: "ConfigMap"}}}
		} else if err != nil {
			return err
		}
		before, hasKey := current.Data["mapRoles"]
		after, err := edit(before)
		if err != nil || after == before {
			return err
		}
		if !hasKey && !absent {
			metav1.SetMetaDataAnnotation(&current.ObjectMeta, createdAnnotation, "mapRoles")
		}
		if current.Data == nil {
			current.Data = map[string]string{}
		}
		current.Data["mapRoles"] = after
		created := current.Annotations[createdAnnotation]
		if after == "" && created != "" {
			delete(current.Data, "mapRoles")
			delete(current.Annotations, createdAnnotation)
		}
		switch {
		case absent:
			_, err = configMaps.Create(ctx, current, metav1.CreateOptions{})
		case len(current.Data) == 0 && created == "ConfigMap":
			err = configMaps.Delete(ctx, awsauth.Name, *metav1.NewRVDeletionPrecondition(current.ResourceVersion))
		default:
			_, err = configMaps.Update(ctx, current, metav1.UpdateOptions{})
		}
		return err
	})
}

// AwaitIdentity returns once a fresh token of the role, made as instance would
// make it, gives a user that is wanted. A role that is not mapped gives "".
func (c *Cluster) AwaitIdentity(ctx context.Context, roleARN, instance string, wanted func(username string) bool) (username string, err error) {
	err = c.await(ctx, 2*time.Minute, "the authenticator to see the change", func() (bool, error) {
		username, err = c.identity(ctx, roleARN, instance)
		return err == nil && wanted(username), err
	})
	return username, err
}

func (c *Cluster) identity(ctx context.Context, roleARN, instance string) (string, error) {
	// New credentials each time make a token that no cache has seen.
	asRole := c.AWS.Copy()
	asRole.Credentials = stscreds.NewAssumeRoleProvider(sts.NewFromConfig(c.AWS), roleARN, func(o *stscreds.AssumeRoleOptions) { o.RoleSessionName = instance })
	credentials, err := asRole.Credentials.Retrieve(ctx)
	if err != nil {
		return "", err
	}
	asRole.Credentials = aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return credentials, nil })
	config := rest.AnonymousClientConfig(c.REST)
	if config.BearerToken, err = ekstoken.New(ctx, asRole, c.Name, c.Date()); err != nil {
		return "", err
	}
	kube, err := kubernetes.NewForConfig(config)
	if err != nil {
		return "", err
	}
	review, err := kube.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authnv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if apierrors.IsUnauthorized(err) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	return review.Status.UserInfo.Username, nil
}
