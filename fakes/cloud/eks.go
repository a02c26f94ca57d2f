package cloud

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

// A Cluster is what DescribeCluster tells.
type Cluster struct {
	Name, Version, Endpoint string
	CA                      []byte
	// Status is CREATING or ACTIVE.
	Status string
	// AuthenticationMode is CONFIG_MAP, API_AND_CONFIG_MAP or API.
	AuthenticationMode string
	Tags               map[string]string
}

// ServiceCIDR is the range of the cluster's Services.
const ServiceCIDR = "172.20.0.0/16"

// An AccessEntry lets an IAM principal into the cluster, ahead of aws-auth.
type AccessEntry struct {
	Principal string            `json:"principalArn"`
	Type      string            `json:"type"`
	Username  string            `json:"username"`
	Groups    []string          `json:"kubernetesGroups"`
	Tags      map[string]string `json:"tags"`
}

// SetClusterStatus changes the status that DescribeCluster reports.
func (c *Cloud) SetClusterStatus(status string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.cluster.Status = status
}

func eksActions() map[string]handler {
	entries := func(handle handler) handler {
		return inCluster(func(c *Cloud, r *request) (reply, *apiError) {
			if c.cluster.AuthenticationMode == "CONFIG_MAP" {
				return nil, badRequest("InvalidRequestException", "The cluster's authentication mode must be set to one of [API, API_AND_CONFIG_MAP] to perform this operation.")
			}
			return handle(c, r)
		})
	}
	return map[string]handler{
		"DescribeCluster":     inCluster(describeCluster),
		"CreateAccessEntry":   entries(jsonHandler(createAccessEntry)),
		"ListAccessEntries":   entries(listAccessEntries),
		"DescribeAccessEntry": entries(describeAccessEntry),
		"DeleteAccessEntry":   entries(deleteAccessEntry),
	}
}

func notFound(format string, args ...any) *apiError {
	return failure(http.StatusNotFound, "ResourceNotFoundException", format, args...)
}

func inCluster(handle handler) handler {
	return func(c *Cloud, r *request) (reply, *apiError) {
		name, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/clusters/"), "/")
		if name != c.cluster.Name || r.region != c.config.Region {
			return nil, notFound("No cluster found for name: %s.", name)
		}
		return handle(c, r)
	}
}

func describeCluster(c *Cloud, _ *request) (reply, *apiError) {
	type text = map[string]string
	var answer struct {
		Cluster struct {
			Name     string `json:"name"`
			ARN      string `json:"arn"`
			Version  string `json:"version"`
			Status   string `json:"status"`
			Endpoint string `json:"endpoint,omitempty"`
			CA       text   `json:"certificateAuthority"`
			Network  text   `json:"kubernetesNetworkConfig"`
			Access   text   `json:"accessConfig"`
			Tags     text   `json:"tags"`
			VPC      struct {
				ID            string   `json:"vpcId"`
				Subnets       []string `json:"subnetIds"`
				SecurityGroup string   `json:"clusterSecurityGroupId"`
			} `json:"resourcesVpcConfig"`
		} `json:"cluster"`
	}
	cluster := &answer.Cluster
	cluster.Name, cluster.Version, cluster.Status, cluster.Tags = c.cluster.Name, c.cluster.Version, c.cluster.Status, c.cluster.Tags
	cluster.ARN = fmt.Sprintf("arn:aws:eks:%s:%s:cluster/%s", c.config.Region, c.config.Account, c.cluster.Name)
	cluster.Network = text{"serviceIpv4Cidr": ServiceCIDR, "ipFamily": "ipv4"}
	cluster.Access = text{"authenticationMode": c.cluster.AuthenticationMode}
	cluster.VPC.ID, cluster.VPC.Subnets, cluster.VPC.SecurityGroup = VPCID, []string{SubnetID}, SecurityGroupID
	cluster.CA = text{}
	if cluster.Status != "CREATING" {
		cluster.Endpoint, cluster.CA["data"] = c.cluster.Endpoint, base64.StdEncoding.EncodeToString(c.cluster.CA)
	}
	return answer, nil
}

type accessEntryJSON struct {
	Entry AccessEntry `json:"accessEntry"`
}

func (c *Cloud) accessEntry(principal string) (int, *apiError) {
	index := slices.IndexFunc(c.accessEntries, func(entry AccessEntry) bool { return entry.Principal == principal })
	if index < 0 {
		return 0, notFound("The specified principalArn could not be found: %s", principal)
	}
	return index, nil
}

func principalOf(r *request) string {
	_, principal, _ := strings.Cut(r.URL.Path, "/access-entries/")
	return principal
}

func createAccessEntry(c *Cloud, r *request, entry AccessEntry) (reply, *apiError) {
	if _, failed := c.accessEntry(entry.Principal); failed == nil {
		return nil, failure(http.StatusConflict, "ResourceInUseException", "The specified access entry resource is already in use on this cluster.")
	}
	if len(entry.Tags) > 0 {
		c.requires(r, "eks", "TagResource")
	}
	entry.Type, entry.Username = cmp.Or(entry.Type, "STANDARD"), cmp.Or(entry.Username, entry.Principal)
	if entry.Type == "EC2_LINUX" {
		c.requires(r, "iam", "PassRole")
		entry.Username, entry.Groups = "system:node:{{EC2PrivateDNSName}}", []string{"system:nodes"}
	}
	c.accessEntries = append(c.accessEntries, entry)
	c.config.AccessEntriesChanged(c.accessEntries)
	return accessEntryJSON{entry}, nil
}

func listAccessEntries(c *Cloud, r *request) (reply, *apiError) {
	entries, next, failed := page(c, c.accessEntries, r.params.get("nextToken"), 0)
	answer := struct {
		Principals []string `json:"accessEntries"`
		NextToken  string   `json:"nextToken,omitempty"`
	}{[]string{}, next}
	for _, entry := range entries {
		answer.Principals = append(answer.Principals, entry.Principal)
	}
	return answer, failed
}

func describeAccessEntry(c *Cloud, r *request) (reply, *apiError) {
	index, failed := c.accessEntry(principalOf(r))
	if failed != nil {
		return nil, failed
	}
	return accessEntryJSON{c.accessEntries[index]}, nil
}

func deleteAccessEntry(c *Cloud, r *request) (reply, *apiError) {
	index, failed := c.accessEntry(principalOf(r))
	if failed != nil {
		return nil, failed
	}
	c.accessEntries = slices.Delete(c.accessEntries, index, index+1)
	c.config.AccessEntriesChanged(c.accessEntries)
	return empty{}, nil
}
