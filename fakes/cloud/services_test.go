package cloud_test

import (
	"encoding/base64"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/ec2"
	"github.com/aws/aws-sdk-go-v2/service/eks"
	"github.com/aws/aws-sdk-go-v2/service/ssm"
	"github.com/aws/aws-sdk-go-v2/service/sts"

	"github.com/eksdrill/eksdrill/fakes/cloud"
	"github.com/eksdrill/eksdrill/fakes/node"
	"github.com/eksdrill/eksdrill/internal/ekstoken"
)

func TestATokenIsGoodForItsOwnClusterOnly(t *testing.T) {
	w := newWorld(t, cloud.Quirks{})
	token := must(ekstoken.New(t.Context(), w.aws, "demo", time.Now()))
	signed := must(url.Parse(string(must(base64.RawURLEncoding.DecodeString(strings.TrimPrefix(token, "k8s-aws-v1."))))))
	equal(t, "the token's host", signed.Host, "sts.us-west-2.amazonaws.com")
	for cluster, want := range map[string]string{"demo": `"Arn":"arn:aws:iam::111122223333:user/tester"`, "other": "SignatureDoesNotMatch"} {
		_, body := w.request(http.MethodGet, w.url+signed.RequestURI(), "", http.Header{"Host": {signed.Host}, "X-K8s-Aws-Id": {cluster}, "Accept": {"application/json"}})
		if !strings.Contains(body, want) {
			t.Errorf("as cluster %s: %s", cluster, body)
		}
	}
}

func TestOnlyItsOwnCredentialsAreAccepted(t *testing.T) {
	w := newWorld(t, cloud.Quirks{})
	own := must(w.aws.Credentials.Retrieve(t.Context()))
	for want, provider := range map[string]aws.CredentialsProvider{
		"SignatureDoesNotMatch":      credentials.NewStaticCredentialsProvider(own.AccessKeyID, "guessed", ""),
		"InvalidClientTokenId":       credentials.NewStaticCredentialsProvider("AKIAUNKNOWN", own.SecretAccessKey, ""),
		"MissingAuthenticationToken": aws.AnonymousCredentials{},
	} {
		equal(t, "the error", code(sts.NewFromConfig(w.aws, func(o *sts.Options) { o.Credentials = provider }).GetCallerIdentity(t.Context(), nil)), want)
	}
}

func TestEachInstanceHasItsOwnMetadata(t *testing.T) {
	w := newWorld(t, cloud.Quirks{})
	for _, machine := range []booted{w.launch("a"), w.launch("b")} {
		client := imds.New(imds.Options{Endpoint: machine.url, HTTPClient: w.aws.HTTPClient, EnableFallback: aws.FalseTernary, DisableDefaultTimeout: true, ClientEnableState: imds.ClientEnabled})
		equal(t, "the id", must(client.GetInstanceIdentityDocument(t.Context(), nil)).InstanceID, machine.InstanceID)
		equal(t, "the user data", string(must(io.ReadAll(must(client.GetUserData(t.Context(), nil)).Content))), "#!/bin/sh")

		role := ec2rolecreds.New(func(o *ec2rolecreds.Options) { o.Client = client })
		caller := must(sts.NewFromConfig(w.aws, func(o *sts.Options) { o.Credentials = role }).GetCallerIdentity(t.Context(), nil))
		equal(t, "the caller, without the role's path", *caller.Arn, "arn:aws:sts::111122223333:assumed-role/node/"+machine.InstanceID)

		status, _ := w.request(http.MethodGet, machine.url+"/latest/meta-data/instance-id", "", http.Header{})
		equal(t, "the status without a token", status, http.StatusUnauthorized)
	}
}

func TestACreatingClusterHasNoCA(t *testing.T) {
	w := newWorld(t, cloud.Quirks{})
	client, input := eks.NewFromConfig(w.aws), &eks.DescribeClusterInput{Name: aws.String("demo")}
	equal(t, "the CA", *must(client.DescribeCluster(t.Context(), input)).Cluster.CertificateAuthority.Data, "Q0E=")
	w.SetClusterStatus("CREATING")
	creating := must(client.DescribeCluster(t.Context(), input)).Cluster
	equal(t, "nothing yet", creating.Endpoint == nil && creating.CertificateAuthority.Data == nil, true)
	equal(t, "another region", code(client.DescribeCluster(t.Context(), input, func(o *eks.Options) { o.Region = "eu-west-1" })), "ResourceNotFoundException")
}

func TestAccessEntries(t *testing.T) {
	w := newWorld(t, cloud.Quirks{})
	client, cluster, role := eks.NewFromConfig(w.aws), aws.String("demo"), aws.String("arn:aws:iam::111122223333:role/team/node")
	create := &eks.CreateAccessEntryInput{ClusterName: cluster, PrincipalArn: role, Type: aws.String("EC2_LINUX"), Tags: map[string]string{"k": "v"}}
	must(client.CreateAccessEntry(t.Context(), create))
	equal(t, "a second entry", code(client.CreateAccessEntry(t.Context(), create)), "ResourceInUseException")
	equal(t, "the user", w.entries[0].Username, "system:node:{{EC2PrivateDNSName}}")
	equal(t, "the listing", must(client.ListAccessEntries(t.Context(), &eks.ListAccessEntriesInput{ClusterName: cluster})).AccessEntries[0], *role)
	equal(t, "the tag", must(client.DescribeAccessEntry(t.Context(), &eks.DescribeAccessEntryInput{ClusterName: cluster, PrincipalArn: role})).AccessEntry.Tags["k"], "v")
	must(client.DeleteAccessEntry(t.Context(), &eks.DeleteAccessEntryInput{ClusterName: cluster, PrincipalArn: role}))
	equal(t, "the entries left", len(w.entries), 0)
}

func TestCommandsReachTheAgent(t *testing.T) {
	w := newWorld(t, cloud.Quirks{})
	client, machine := ssm.NewFromConfig(w.aws), w.launch("a")
	equal(t, "the AMI", *must(client.GetParameter(t.Context(), &ssm.GetParameterInput{Name: aws.String("/ami")})).Parameter.Value, ami)
	send := &ssm.SendCommandInput{InstanceIds: []string{machine.InstanceID}, DocumentName: aws.String("AWS-RunShellScript"), Parameters: map[string][]string{"commands": {"a", "b"}}}
	equal(t, "with no agent", code(client.SendCommand(t.Context(), send)), "InvalidInstanceId")

	must(w.ec2.RebootInstances(t.Context(), &ec2.RebootInstancesInput{InstanceIds: send.InstanceIds}))
	equal(t, "the first command", w.nextCommand(machine, "one").Script, "reboot")
	poll := &ssm.GetCommandInvocationInput{CommandId: must(client.SendCommand(t.Context(), send)).Command.CommandId, InstanceId: &machine.InstanceID}
	command := w.nextCommand(machine, "one")
	equal(t, "the script", command.Script, "a\nb")
	equal(t, "what the agent gets after a reboot", w.nextCommand(machine, "two"), command)
	equal(t, "the status meanwhile", must(client.GetCommandInvocation(t.Context(), poll)).Status, "InProgress")

	result := must(json.Marshal(node.Result{ID: command.ID, ExitCode: 3, Stdout: strings.Repeat("x", 30000)}))
	w.request(http.MethodPost, machine.url+node.CommandResultPath, string(result), http.Header{})
	done := must(client.GetCommandInvocation(t.Context(), poll))
	equal(t, "the status", done.Status, "Failed")
	equal(t, "the exit code", done.ResponseCode, 3)
	equal(t, "the length of the output", len(*done.StandardOutputContent), 24000)
}
