package cloud

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/eksdrill/eksdrill/fakes/node"
)

// What GetCommandInvocation returns of a command's output, in characters.
const (
	maxStdout = 24000
	maxStderr = 8000
)

// A command is one script on one instance.
type command struct {
	node.Command
	target *instance
	sentAt time.Duration
	done   chan struct{}
	result node.Result
}

func ssmActions() map[string]handler {
	return map[string]handler{
		"GetParameter":         jsonHandler(getParameter),
		"SendCommand":          jsonHandler(sendCommand),
		"GetCommandInvocation": jsonHandler(getCommandInvocation),
	}
}

func getParameter(c *Cloud, _ *request, input struct{ Name string }) (reply, *apiError) {
	index := slices.IndexFunc(c.config.Images, func(image Image) bool { return image.Parameter != "" && image.Parameter == input.Name })
	if index < 0 {
		return nil, badRequest("ParameterNotFound", "")
	}
	return map[string]map[string]string{"Parameter": {"Name": input.Name, "Type": "String", "Value": c.config.Images[index].ID}}, nil
}

type sendCommandInput struct {
	InstanceIDs  []string `json:"InstanceIds"`
	DocumentName string
	Parameters   map[string][]string
}

func sendCommand(c *Cloud, r *request, input sendCommandInput) (reply, *apiError) {
	if input.DocumentName != "AWS-RunShellScript" {
		return nil, badRequest("InvalidDocument", "Only AWS-RunShellScript is known, not %q.", input.DocumentName)
	}
	instances, failed := c.find(input.InstanceIDs...)
	if failed != nil && c.config.Quirks.Consistency > 0 { // a policy that goes by tags sees none yet
		return nil, badRequest("AccessDeniedException", "%s is not authorized to perform: ssm:SendCommand on %v", r.caller.arn(), input.InstanceIDs)
	}
	if failed != nil || slices.ContainsFunc(instances, func(i *instance) bool {
		return i.state != running || i.agent == "" || c.config.Clock.Now() < i.launchedAt+c.config.Quirks.AgentDelay
	}) {
		return nil, badRequest("InvalidInstanceId", "Instances %v not in a valid state for account %s", input.InstanceIDs, c.config.Account)
	}
	random := make([]byte, 16)
	rand.Read(random)
	id := fmt.Sprintf("%x-%x-%x-%x-%x", random[:4], random[4:6], random[6:8], random[8:10], random[10:])
	for _, target := range instances {
		c.send(target, id, strings.Join(input.Parameters["commands"], "\n"))
	}
	return map[string]map[string]string{"Command": {"CommandId": id, "Status": "Pending"}}, nil
}

func (c *Cloud) send(target *instance, id, script string) *command {
	sent := &command{Command: node.Command{ID: id, Script: script}, target: target, sentAt: c.config.Clock.Now(), done: make(chan struct{})}
	c.commands[id+target.id] = sent
	target.deliver(sent.Command)
	return sent
}

// deliver drops a command that an agent is too far behind to take; it stays InProgress.
func (i *instance) deliver(command node.Command) {
	select {
	case i.inbox <- command:
	default:
	}
}

type invocationInput struct {
	CommandID  string `json:"CommandId"`
	InstanceID string `json:"InstanceId"`
}

func getCommandInvocation(c *Cloud, _ *request, input invocationInput) (reply, *apiError) {
	sent, known := c.commands[input.CommandID+input.InstanceID]
	if !known || c.config.Clock.Now() < sent.sentAt+c.config.Quirks.Consistency {
		return nil, badRequest("InvocationDoesNotExist", "")
	}
	answer := struct {
		invocationInput
		Status                                      string
		ResponseCode                                int
		StandardOutputContent, StandardErrorContent string
	}{invocationInput: input, Status: "InProgress", ResponseCode: -1}
	select {
	case <-sent.done:
		result := sent.result
		answer.Status, answer.ResponseCode = "Success", result.ExitCode
		if result.ExitCode != 0 {
			answer.Status = "Failed"
		}
		answer.StandardOutputContent = result.Stdout[:min(len(result.Stdout), maxStdout)]
		answer.StandardErrorContent = result.Stderr[:min(len(result.Stderr), maxStderr)]
	default:
		if sent.target.state != running {
			answer.Status = "TimedOut"
		}
	}
	return answer, nil
}

// ErrNoAgent means that nothing on an instance takes commands.
var ErrNoAgent = errors.New("no agent is running")

// Execute runs a script on an instance with none of SSM's faults and limits.
func (c *Cloud) Execute(ctx context.Context, instanceID, script string) (node.Result, error) {
	c.mu.Lock()
	index := slices.IndexFunc(c.instances, func(i *instance) bool { return i.id == instanceID && i.state == running && i.agent != "" })
	if index < 0 {
		c.mu.Unlock()
		return node.Result{}, ErrNoAgent
	}
	sent := c.send(c.instances[index], rand.Text(), script)
	c.mu.Unlock()
	select {
	case <-sent.done:
		return sent.result, nil
	case <-sent.target.gone:
		return node.Result{}, ErrNoAgent
	case <-ctx.Done():
		return node.Result{}, ctx.Err()
	}
}

// greet notes which run of the agent is asking. A new one, after a reboot, is
// sent what the last one took and did not finish.
func (c *Cloud) greet(i *instance, agent string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i.agent == agent {
		return
	}
	for _, taken := range i.taken {
		if sent := c.commands[taken.ID+i.id]; sent != nil && sent.result.ID == "" {
			i.deliver(taken)
		}
	}
	i.agent, i.taken = agent, nil
}

// farewell notes that a run of the agent has ended.
func (c *Cloud) farewell(i *instance, agent string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if i.agent == agent {
		i.agent = ""
	}
}

// serveAgent adds what the programs on an instance ask of the lab, besides metadata.
func (c *Cloud) serveAgent(mux *http.ServeMux, i *instance) {
	mux.HandleFunc("POST "+node.NextCommandPath, func(w http.ResponseWriter, r *http.Request) {
		agent, _ := io.ReadAll(r.Body)
		c.greet(i, string(agent))
		select {
		case next := <-i.inbox:
			c.mu.Lock()
			i.taken = append(i.taken, next)
			c.mu.Unlock()
			_, _ = w.Write(encodeJSON(next))
		case <-r.Context().Done():
			c.farewell(i, string(agent))
		}
	})
	mux.HandleFunc("POST "+node.CommandResultPath, func(w http.ResponseWriter, r *http.Request) {
		var result node.Result
		if err := json.NewDecoder(r.Body).Decode(&result); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		if sent := c.commands[result.ID+i.id]; sent != nil && sent.result.ID == "" {
			sent.result = result
			close(sent.done)
		}
	})
}
