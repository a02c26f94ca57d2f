package cloud

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"fmt"
	"net/http"
	"strings"
)

// A protocol is one of the ways that AWS puts calls on the wire.
type protocol interface {
	action(r *request) string
	encode(r *request, answer reply) (contentType string, body []byte)
	fail(w http.ResponseWriter, failure *apiError)
	unknownAction() string
}

// empty is the reply of an action that returns nothing.
type empty struct{}

// The fake's own reply types always encode.
func encodeXML(root string, value reply) []byte {
	var out bytes.Buffer
	_ = xml.NewEncoder(&out).EncodeElement(value, xml.StartElement{Name: xml.Name{Local: root}})
	return out.Bytes()
}

func encodeJSON(value reply) []byte {
	out, _ := json.Marshal(value)
	return out
}

type errorXML struct{ Code, Message string }

func writeXMLError(w http.ResponseWriter, failure *apiError, envelope string) {
	w.Header().Set("Content-Type", "text/xml")
	w.WriteHeader(failure.status)
	_, _ = fmt.Fprintf(w, envelope, encodeXML("Error", errorXML{failure.code, failure.message}), newID("request"))
}

// awsQuery is the protocol of STS and Auto Scaling.
type awsQuery struct{}

func (awsQuery) action(r *request) string { return r.params.get("Action") }
func (awsQuery) unknownAction() string    { return "InvalidAction" }

func (awsQuery) encode(r *request, answer reply) (string, []byte) {
	if r.Header.Get("Accept") == "application/json" {
		return "application/json", fmt.Appendf(nil, `{"%sResponse":{"%[1]sResult":%s}}`, r.action, encodeJSON(answer))
	}
	return "text/xml", fmt.Appendf(nil, "<%sResponse>%s</%[1]sResponse>", r.action, encodeXML(r.action+"Result", answer))
}

func (awsQuery) fail(w http.ResponseWriter, failure *apiError) {
	writeXMLError(w, failure, "<ErrorResponse>%s<RequestId>%s</RequestId></ErrorResponse>")
}

// ec2Query differs from awsQuery in its envelopes.
type ec2Query struct{ awsQuery }

func (ec2Query) encode(r *request, answer reply) (string, []byte) {
	return "text/xml", encodeXML(r.action+"Response", answer)
}

func (ec2Query) fail(w http.ResponseWriter, failure *apiError) {
	writeXMLError(w, failure, "<Response><Errors>%s</Errors><RequestID>%s</RequestID></Response>")
}

// awsJSON is the protocol of SSM.
type awsJSON struct{}

const jsonType = "application/x-amz-json-1.1"

func (awsJSON) action(r *request) string {
	_, action, _ := strings.Cut(r.Header.Get("X-Amz-Target"), ".")
	return action
}

func (awsJSON) unknownAction() string { return "UnknownOperationException" }

func (awsJSON) encode(_ *request, answer reply) (string, []byte) { return jsonType, encodeJSON(answer) }

func (awsJSON) fail(w http.ResponseWriter, failure *apiError) {
	w.Header().Set("Content-Type", jsonType)
	w.Header().Set("X-Amzn-Errortype", failure.code)
	w.WriteHeader(failure.status)
	_, _ = w.Write(encodeJSON(map[string]string{"__type": failure.code, "message": failure.message}))
}

// restJSON is the protocol of EKS, where the method and path name the action.
type restJSON struct{ awsJSON }

func (restJSON) action(r *request) string {
	segments := strings.Split(strings.Trim(r.URL.EscapedPath(), "/"), "/")
	for i := 1; i < len(segments); i += 2 {
		segments[i] = "*"
	}
	switch route := r.Method + " /" + strings.Join(segments, "/"); route {
	case "GET /clusters/*":
		return "DescribeCluster"
	case "GET /clusters/*/access-entries":
		return "ListAccessEntries"
	case "POST /clusters/*/access-entries":
		return "CreateAccessEntry"
	case "GET /clusters/*/access-entries/*":
		return "DescribeAccessEntry"
	case "DELETE /clusters/*/access-entries/*":
		return "DeleteAccessEntry"
	default:
		return route
	}
}

// jsonHandler decodes an action's input before it is handled.
func jsonHandler[Input any](handle func(*Cloud, *request, Input) (reply, *apiError)) handler {
	return func(c *Cloud, r *request) (reply, *apiError) {
		var input Input
		if err := json.Unmarshal(r.body, &input); err != nil {
			return nil, badRequest("SerializationException", "%v", err)
		}
		return handle(c, r, input)
	}
}
