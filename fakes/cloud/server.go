package cloud

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
)

// A request is a call to one of the services, with its signature checked.
type request struct {
	*http.Request
	service, action string
	region          string
	caller          identity
	body            []byte
	params          params // for the services that take forms
}

// A reply is any value that the service's protocol can encode.
type reply any

// A handler carries out an action, under the fake's lock.
type handler func(c *Cloud, r *request) (reply, *apiError)

type service struct {
	protocol protocol
	actions  map[string]handler
}

// serviceNamed finds a service by the name that requests are signed for.
func serviceNamed(name string) service {
	switch name {
	case "ec2":
		return service{ec2Query{}, ec2Actions()}
	case "sts":
		return service{awsQuery{}, stsActions()}
	case "autoscaling":
		return service{awsQuery{}, autoScalingActions()}
	case "ssm":
		return service{awsJSON{}, ssmActions()}
	case "eks":
		return service{restJSON{}, eksActions()}
	}
	return service{protocol: awsQuery{}}
}

const maxRequestSize = 1 << 20

func (c *Cloud) ServeHTTP(w http.ResponseWriter, raw *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, raw.Body, maxRequestSize))
	if err != nil {
		http.Error(w, err.Error(), http.StatusRequestEntityTooLarge)
		return
	}
	signature := parseSignature(raw)
	form, _ := url.ParseQuery(string(body))
	maps.Copy(form, raw.URL.Query())
	r := &request{Request: raw, service: signature.service, region: signature.region, body: body, params: params(form)}
	service := serviceNamed(r.service)
	r.action = cmp.Or(service.protocol.action(r), raw.Method+" "+raw.URL.Path) // as S3 names them

	var answer reply
	var blank *activeFault
	failure := c.authenticate(r, signature)
	if failure == nil {
		blank, failure = c.applyFault(raw.Context(), Call{r.caller.name(), r.service, r.action})
	}
	defer c.config.Clock.Hold()()
	if failure == nil {
		answer, failure = c.dispatch(service, r)
	}
	if failure != nil {
		service.protocol.fail(w, failure)
		return
	}
	contentType, encoded := service.protocol.encode(r, answer)
	w.Header().Set("Content-Type", contentType)
	c.mu.Lock()
	encoded = c.blankFields(encoded, blank)
	c.mu.Unlock()
	_, _ = w.Write(encoded)
}

func (c *Cloud) dispatch(service service, r *request) (reply, *apiError) {
	handle, supported := service.actions[r.action]
	if !supported {
		return nil, badRequest(service.protocol.unknownAction(), "The action %s is not valid for this web service: eksdrill's fake of %s does not have it.", r.action, r.service)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return handle(c, r)
}

// An apiError is an error as AWS reports it.
type apiError struct {
	status        int
	code, message string
}

func failure(status int, code, format string, args ...any) *apiError {
	return &apiError{status, code, fmt.Sprintf(format, args...)}
}

func badRequest(code, format string, args ...any) *apiError {
	return failure(http.StatusBadRequest, code, format, args...)
}

// params are the fields of a form, where lists count from one: Name.1, Name.2.
type params url.Values

func (p params) get(name string) string { return url.Values(p).Get(name) }

func (p params) list(name string) []string {
	var values []string
	for _, item := range p.items(name) {
		values = append(values, item.get(""))
	}
	return values
}

// items returns each element of a list of structures.
func (p params) items(name string) []params {
	var items []params
	for {
		item := p.under(fmt.Sprintf("%s.%d", name, len(items)+1))
		if len(item) == 0 {
			return items
		}
		items = append(items, item)
	}
}

// under returns the fields of a nested structure.
func (p params) under(name string) params {
	nested := params{}
	for key, values := range p {
		if rest, found := strings.CutPrefix(key, name); found && (rest == "" || rest[0] == '.') {
			nested[strings.TrimPrefix(rest, ".")] = values
		}
	}
	return nested
}

// page cuts one page out of items. A token is the offset of its page.
func page[T any](c *Cloud, items []T, token string, limit int) (found []T, next string, failed *apiError) {
	var start int
	if _, err := fmt.Sscanf(cmp.Or(token, "page-0"), "page-%d", &start); err != nil || start < 0 {
		return nil, "", badRequest("InvalidNextToken", "The token %q is invalid.", token)
	}
	found = items[min(start, len(items)):]
	for _, size := range []int{limit, c.config.Quirks.PageSize} {
		if size > 0 && size < len(found) {
			found, next = found[:size], fmt.Sprintf("page-%d", start+size)
		}
	}
	return found, next, nil
}
