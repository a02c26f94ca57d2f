package cloud

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
)

// A signature is what a request claims, in a header or, presigned, in its URL.
type signature struct {
	accessKey, region, service string
	headers                    []string
	value, date, sessionToken  string
	presigned                  bool
}

var authorization = regexp.MustCompile(`Credential=([^,]+), ?SignedHeaders=([^,]+), ?Signature=(\w+)`)

func parseSignature(r *http.Request) signature {
	query := r.URL.Query()
	scope, headers := query.Get("X-Amz-Credential"), query.Get("X-Amz-SignedHeaders")
	s := signature{value: query.Get("X-Amz-Signature"), date: query.Get("X-Amz-Date"), sessionToken: query.Get("X-Amz-Security-Token"), presigned: true}
	if match := authorization.FindStringSubmatch(r.Header.Get("Authorization")); match != nil {
		scope, headers = match[1], match[2]
		s = signature{value: match[3], date: r.Header.Get("X-Amz-Date"), sessionToken: r.Header.Get("X-Amz-Security-Token")}
	}
	s.headers = strings.Split(headers, ";")
	if fields := strings.Split(scope, "/"); len(fields) == 5 {
		s.accessKey, s.region, s.service = fields[0], fields[2], fields[3]
	}
	return s
}

// authenticate signs the request again with the caller's secret, and compares.
func (c *Cloud) authenticate(r *request, claimed signature) *apiError {
	c.mu.Lock()
	caller, known := c.identities[claimed.accessKey]
	c.mu.Unlock()
	switch {
	case claimed.accessKey == "":
		return failure(http.StatusForbidden, "MissingAuthenticationToken", "Request is missing Authentication Token")
	case !known || claimed.sessionToken != caller.credentials.SessionToken:
		return failure(http.StatusForbidden, "InvalidClientTokenId", "The security token included in the request is invalid.")
	case subtle.ConstantTimeCompare([]byte(sign(r, claimed, caller)), []byte(claimed.value)) != 1:
		return failure(http.StatusForbidden, "SignatureDoesNotMatch", "The request signature we calculated does not match the signature you provided.")
	}
	r.caller = caller
	return nil
}

func sign(r *request, claimed signature, caller identity) string {
	target := *r.URL
	query := target.Query()
	query.Del("X-Amz-Signature")
	target.RawQuery, target.Host, target.Scheme = query.Encode(), r.Host, "https"
	again := &http.Request{Method: r.Method, URL: &target, Host: r.Host, Header: http.Header{}}
	for _, name := range claimed.headers {
		switch name {
		case "host":
		case "content-length":
			again.ContentLength = r.ContentLength
		default:
			again.Header[http.CanonicalHeaderKey(name)] = r.Header.Values(name)
		}
	}
	signedAt, _ := time.Parse("20060102T150405Z", claimed.date)
	digest := sha256.Sum256(r.body)
	payload := hex.EncodeToString(digest[:])

	// A request that cannot be signed yields no signature, and so is refused.
	if claimed.presigned {
		signed, _, _ := v4.NewSigner().PresignHTTP(r.Context(), caller.credentials, again, payload, claimed.service, claimed.region, signedAt,
			func(o *v4.SignerOptions) { o.DisableHeaderHoisting = true })
		if again.URL, _ = url.Parse(signed); again.URL == nil {
			return "none"
		}
	} else {
		_ = v4.NewSigner().SignHTTP(r.Context(), caller.credentials, again, payload, claimed.service, claimed.region, signedAt)
	}
	if value := parseSignature(again).value; value != "" {
		return value
	}
	return "none"
}
