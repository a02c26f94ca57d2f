package cloud

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"path"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/arn"
)

// An identity is an IAM user or, with a session, an assumed role.
type identity struct {
	principal   arn.ARN
	session     string
	credentials aws.Credentials
}

func (i identity) name() string { return path.Base(i.principal.Resource) }

// arn leaves out a role's path, as STS does.
func (i identity) arn() string {
	if i.session == "" {
		return i.principal.String()
	}
	return fmt.Sprintf("arn:%s:sts::%s:assumed-role/%s/%s", i.principal.Partition, i.principal.AccountID, i.name(), i.session)
}

func (i identity) userID() string {
	digest := sha256.Sum256([]byte(i.principal.AccountID + i.name()))
	unique := base32.StdEncoding.EncodeToString(digest[:])[:17]
	if i.session == "" {
		return "AIDA" + unique
	}
	return "AROA" + unique + ":" + i.session
}

func (c *Cloud) iamARN(resource string) arn.ARN {
	return arn.ARN{Partition: "aws", Service: "iam", AccountID: c.config.Account, Resource: resource}
}

// NewUser makes an IAM user, and returns its ARN and random credentials.
func (c *Cloud) NewUser(name string) (string, aws.Credentials) {
	c.mu.Lock()
	defer c.mu.Unlock()
	user := c.newIdentity(c.iamARN("user/"+name), "")
	return user.arn(), user.credentials
}

// NewSession returns credentials for a role of the fake's account.
func (c *Cloud) NewSession(role, session string) aws.Credentials {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.newIdentity(c.iamARN("role/"+role), session).credentials
}

func (c *Cloud) newIdentity(principal arn.ARN, session string) identity {
	credentials := aws.Credentials{AccessKeyID: "AKIA" + rand.Text()[:16], SecretAccessKey: rand.Text()}
	if session != "" {
		credentials.AccessKeyID, credentials.SessionToken = "ASIA"+rand.Text()[:16], rand.Text()
	}
	created := identity{principal, session, credentials}
	c.identities[credentials.AccessKeyID] = created
	return created
}

func (c *Cloud) expiration() string {
	return c.config.Clock.Date().Add(6 * time.Hour).UTC().Format(time.RFC3339)
}

func stsActions() map[string]handler {
	return map[string]handler{"GetCallerIdentity": getCallerIdentity, "AssumeRole": assumeRole}
}

func getCallerIdentity(_ *Cloud, r *request) (reply, *apiError) {
	return struct {
		Account, Arn string
		UserID       string `xml:"UserId" json:"UserId"`
	}{r.caller.principal.AccountID, r.caller.arn(), r.caller.userID()}, nil
}

func assumeRole(c *Cloud, r *request) (reply, *apiError) {
	role, err := arn.Parse(r.params.get("RoleArn"))
	if err != nil || r.params.get("RoleSessionName") == "" {
		return nil, badRequest("ValidationError", "RoleArn and RoleSessionName are required.")
	}
	session := c.newIdentity(role, r.params.get("RoleSessionName"))
	return struct {
		Key        string `xml:"Credentials>AccessKeyId"`
		Secret     string `xml:"Credentials>SecretAccessKey"`
		Token      string `xml:"Credentials>SessionToken"`
		Expiration string `xml:"Credentials>Expiration"`
		ARN        string `xml:"AssumedRoleUser>Arn"`
	}{session.credentials.AccessKeyID, session.credentials.SecretAccessKey, session.credentials.SessionToken, c.expiration(), session.arn()}, nil
}
