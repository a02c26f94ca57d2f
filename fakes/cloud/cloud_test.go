package cloud_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	ec2types "github.com/aws/aws-sdk-go-v2/service/ec2/types"
	"github.com/aws/smithy-go"
	"go.uber.org/goleak"

	"github.com/eksdrill/eksdrill/fakes/cloud"
	"github.com/eksdrill/eksdrill/fakes/node"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// instantClock ends every sleep at once, and moves on by as much.
type instantClock struct {
	mu    sync.Mutex
	now   time.Duration
	holds int
}

func (c *instantClock) Now() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now
}

func (c *instantClock) Date() time.Time { return time.Now().Add(c.Now()) }

func (c *instantClock) Sleep(ctx context.Context, d time.Duration) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.now += d
	return ctx.Err()
}

func (c *instantClock) Hold() func() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.holds++
	return func() {}
}

// A booted machine is its metadata service, on a port of its own.
type booted struct {
	cloud.Machine
	url string
}

type machines chan booted

func (m machines) Run(ctx context.Context, machine cloud.Machine, metadata http.Handler) {
	server := httptest.NewServer(metadata)
	m <- booted{machine, server.URL}
	<-ctx.Done()
	server.CloseClientConnections()
	server.Close()
}

type world struct {
	*cloud.Cloud
	t       *testing.T
	url     string
	aws     aws.Config
	ec2     *ec2.Client
	clock   *instantClock
	booted  machines
	entries []cloud.AccessEntry
}

const ami = "ami-00000000000000001"

func newWorld(t *testing.T, quirks cloud.Quirks) *world {
	t.Helper()
	w := &world{t: t, clock: &instantClock{}, booted: make(machines, 100)}
	w.Cloud = cloud.New(t.Context(), cloud.Config{
		Account: "111122223333", Region: "us-west-2", Subnet: netip.MustParsePrefix("10.0.0.0/24"), Quirks: quirks, Clock: w.clock, Machines: w.booted,
		Images:               []cloud.Image{{ID: ami, Name: "node", Architecture: "x86_64", Parameter: "/ami"}},
		Cluster:              cloud.Cluster{Name: "demo", Status: "ACTIVE", Endpoint: "https://demo.invalid", CA: []byte("CA"), AuthenticationMode: "API"},
		Note:                 func(string, time.Duration) {},
		AccessEntriesChanged: func(entries []cloud.AccessEntry) { w.entries = entries },
	})
	server := httptest.NewServer(w)
	t.Cleanup(func() {
		server.Close()
		w.Wait()
	})
	_, user := w.NewUser("tester")
	w.url, w.aws = server.URL, aws.Config{
		Region: "us-west-2", BaseEndpoint: &server.URL, Credentials: credentials.StaticCredentialsProvider{Value: user},
		HTTPClient: server.Client(), Retryer: func() aws.Retryer { return aws.NopRetryer{} },
	}
	w.ec2 = ec2.NewFromConfig(w.aws)
	return w
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func code[T any](_ T, err error) string {
	if failure, ok := errors.AsType[smithy.APIError](err); ok {
		return failure.ErrorCode()
	}
	return fmt.Sprint("no API error, but ", err)
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func (w *world) launch(tag string) booted {
	must(w.ec2.RunInstances(w.t.Context(), &ec2.RunInstancesInput{
		ImageId: aws.String(ami), MinCount: aws.Int32(1), MaxCount: aws.Int32(1), UserData: aws.String(base64.StdEncoding.EncodeToString([]byte("#!/bin/sh"))),
		IamInstanceProfile: &ec2types.IamInstanceProfileSpecification{Arn: aws.String("arn:aws:iam::111122223333:instance-profile/team/node")},
		TagSpecifications:  []ec2types.TagSpecification{{ResourceType: "instance", Tags: []ec2types.Tag{{Key: aws.String("pool"), Value: &tag}}}},
	}))
	return <-w.booted
}

func (w *world) describe(id string) ec2types.Instance {
	return must(w.ec2.DescribeInstances(w.t.Context(), &ec2.DescribeInstancesInput{InstanceIds: []string{id}})).Reservations[0].Instances[0]
}

func (w *world) request(method, url, body string, header http.Header) (int, string) {
	request := must(http.NewRequestWithContext(w.t.Context(), method, url, strings.NewReader(body)))
	request.Header, request.Close = header, true
	request.Host = header.Get("Host")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		w.t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

// nextCommand plays the part of the agent on a machine.
func (w *world) nextCommand(machine booted, agent string) (command node.Command) {
	_, body := w.request(http.MethodPost, machine.url+node.NextCommandPath, agent, http.Header{})
	must(0, json.Unmarshal([]byte(body), &command))
	return command
}
