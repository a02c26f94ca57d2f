package cloud

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
)

const (
	tokenHeader    = "X-Aws-Ec2-Metadata-Token"
	tokenTTLHeader = "X-Aws-Ec2-Metadata-Token-Ttl-Seconds"
)

// ControlPlaneMetadata is the metadata service for programs that run on no instance.
func (c *Cloud) ControlPlaneMetadata(role string) http.Handler {
	return c.metadataHandler(&instance{
		launchSpec: launchSpec{profile: role}, id: newID("i"), ip: c.config.Subnet.Addr().Next(),
		role: c.roleOf(role), metadataTokens: map[string]bool{},
	})
}

// metadataHandler serves IMDSv2 for one instance: requests do not say whose they are.
func (c *Cloud) metadataHandler(i *instance) http.Handler {
	mux := http.NewServeMux()
	c.serveAgent(mux, i)
	mux.HandleFunc("/latest/", func(w http.ResponseWriter, r *http.Request) {
		path := strings.Trim(strings.TrimPrefix(r.URL.Path, "/latest/"), "/")
		blank, failed := c.applyFault(r.Context(), Call{identity{principal: i.role}.name(), "imds", path})
		defer c.config.Clock.Hold()()
		if failed != nil {
			http.Error(w, failed.message, failed.status)
			return
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		if path == "api/token" {
			i.issueMetadataToken(w, r)
		} else if !i.metadataTokens[r.Header.Get(tokenHeader)] {
			w.WriteHeader(http.StatusUnauthorized)
		} else if value := c.metadata(i, path); value == "" {
			http.NotFound(w, r)
		} else {
			_, _ = w.Write(c.blankFields([]byte(value), blank))
		}
	})
	return mux
}

func (i *instance) issueMetadataToken(w http.ResponseWriter, r *http.Request) {
	ttl := r.Header.Get(tokenTTLHeader)
	if seconds, err := strconv.Atoi(ttl); r.Method != http.MethodPut || err != nil || seconds < 1 || seconds > 21600 {
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	token := rand.Text()
	i.metadataTokens[token] = true
	w.Header().Set(tokenTTLHeader, ttl)
	_, _ = io.WriteString(w, token)
}

func (c *Cloud) metadata(i *instance, path string) string {
	role := identity{principal: i.role}.name()
	address := i.ip.As4()
	mac := fmt.Sprintf("02:00:%02x:%02x:%02x:%02x", address[0], address[1], address[2], address[3])
	switch path {
	case "user-data":
		data, _ := base64.StdEncoding.DecodeString(i.userData) // checked at launch
		return string(data)
	case "dynamic/instance-identity/document":
		return string(encodeJSON(map[string]string{
			"accountId": c.config.Account, "region": c.config.Region, "availabilityZone": c.zone(),
			"instanceId": i.id, "instanceType": i.instanceType, "imageId": i.imageID, "privateIp": i.ip.String(),
		}))
	}
	path = strings.TrimPrefix(path, "meta-data/")
	if i.profile != "" {
		switch path {
		case "iam/security-credentials":
			return role
		case "iam/security-credentials/" + role:
			// Fresh each time. Two tokens signed in the same wall second would
			// otherwise be equal, however much lab time lay between them.
			session := c.newIdentity(i.role, i.id).credentials
			return string(encodeJSON(map[string]string{
				"Code": "Success", "Type": "AWS-HMAC", "Expiration": c.expiration(),
				"AccessKeyId": session.AccessKeyID, "SecretAccessKey": session.SecretAccessKey, "Token": session.SessionToken,
			}))
		}
	}
	return map[string]string{
		"ami-id":                         i.imageID,
		"instance-id":                    i.id,
		"instance-type":                  i.instanceType,
		"instance-life-cycle":            "on-demand",
		"hostname":                       i.hostname,
		"local-hostname":                 i.hostname,
		"local-ipv4":                     i.ip.String(),
		"mac":                            mac,
		"network/interfaces/macs":        mac + "/",
		"placement/region":               c.config.Region,
		"placement/availability-zone":    c.zone(),
		"placement/availability-zone-id": "usw2-az1",
		"services/domain":                "amazonaws.com",
		"services/partition":             "aws",
		"network/interfaces/macs/" + mac + "/vpc-ipv4-cidr-blocks": c.config.Subnet.String(),
	}[path]
}
