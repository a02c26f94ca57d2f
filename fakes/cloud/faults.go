package cloud

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"time"
)

// A Call names who asked which service for what. Caller is a role's or a user's
// name. The metadata service goes by "imds", and its actions are paths.
type Call struct{ Caller, Service, Action string }

// An Effect is what a Fault does to a call.
type Effect string

// The effects.
const (
	Fail     Effect = "fail"     // an internal error, which clients retry
	Deny     Effect = "deny"     // the caller lacks the permission
	Throttle Effect = "throttle" // the service's own throttling error
	Hang     Effect = "hang"     // no answer until the fault is over
	Delay    Effect = "delay"    // the usual answer, after Fault.Delay
	Blank    Effect = "blank"    // the usual answer, with Fault.Fields empty
)

// A Fault scripts calls to go wrong.
type Fault struct {
	// Call selects the calls; an empty field matches all.
	Call
	Effect Effect
	Delay  time.Duration
	// Fields are text fields of the reply, by their names on the wire.
	Fields []string
	// For and Times end the fault after that long, or that many calls.
	For   time.Duration
	Times int
}

type activeFault struct {
	Fault
	hits int
	over context.Context //nolint:containedctx // done when the fault is
	end  context.CancelFunc
}

// Describe tells what the fault does.
func (f Fault) Describe() string {
	does := map[Effect]string{
		Fail: "fails", Deny: "denies", Throttle: "throttles", Hang: "hangs on", Delay: "delays", Blank: "leaves fields empty in",
	}[f.Effect]
	text := fmt.Sprintf("the fake %s %s %s", cmp.Or(f.Service, "AWS"), does, cmp.Or(f.Action, "every call"))
	if f.For > 0 {
		text += fmt.Sprintf(" for %.0fs", f.For.Seconds())
	}
	return text
}

// Validate refuses a fault that could have no effect, or that has a setting without one.
func (f Fault) Validate() error {
	actions := serviceNamed(f.Service).actions
	_, isAction := actions[f.Action]
	switch {
	case !slices.Contains([]Effect{Fail, Deny, Throttle, Hang, Delay, Blank}, f.Effect):
		return fmt.Errorf("its effect is %q, and must be one of fail, deny, throttle, hang, delay and blank", f.Effect)
	case f.Service != "" && f.Service != "imds" && actions == nil:
		return fmt.Errorf("its service is %q, and must be one of ec2, sts, eks, autoscaling, ssm and imds", f.Service)
	case f.Action != "" && actions != nil && !isAction:
		return fmt.Errorf("the fake %s has no action %q; it has %v", f.Service, f.Action, slices.Sorted(maps.Keys(actions)))
	case (f.Effect == Delay) != (f.Delay > 0):
		return errors.New("the effect delay needs a positive Delay, and no other effect takes one")
	case (f.Effect == Blank) != (len(f.Fields) > 0):
		return errors.New("the effect blank needs Fields, and no other effect takes any")
	case f.For < 0:
		return errors.New("it would end before it began")
	}
	return nil
}

// Inject starts a fault, and returns its number.
func (c *Cloud) Inject(fault Fault) int {
	active := &activeFault{Fault: fault}
	active.over, active.end = context.WithCancel(c.lifetime)
	if fault.For > 0 {
		c.after(fault.For, func() {
			if active.over.Err() == nil && active.hits > 0 {
				c.config.Note(fault.Describe(), fault.For)
			}
			active.end()
		})
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults = append(c.faults, active)
	return len(c.faults) - 1
}

// Hits returns how many calls a fault has changed.
func (c *Cloud) Hits(fault int) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.faults[fault].hits
}

// Lift ends a fault.
func (c *Cloud) Lift(fault int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.faults[fault].end()
}

// Calls counts the calls so far. It includes the permissions that AWS checks
// without a call of their own, such as iam:PassRole.
func (c *Cloud) Calls() map[Call]int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return maps.Clone(c.calls)
}

func (c *Cloud) requires(r *request, service, action string) {
	c.calls[Call{r.caller.name(), service, action}]++
}

// strike counts a call, and finds the fault that applies to it, if any.
func (c *Cloud) strike(call Call) *activeFault {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls[call]++
	for _, fault := range c.faults {
		selected := Call{cmp.Or(fault.Caller, call.Caller), cmp.Or(fault.Service, call.Service), cmp.Or(fault.Action, call.Action)}
		if selected == call && fault.over.Err() == nil && (fault.Times == 0 || fault.hits < fault.Times) {
			if fault.Effect != Blank { // which counts only where the reply has its field
				c.hit(fault)
			}
			return fault
		}
	}
	if every := c.config.Quirks.ThrottleEvery; every > 0 && c.calls[call]%every == 0 && c.isUser(call.Caller) {
		return &activeFault{Fault: Fault{Effect: Throttle}}
	}
	return nil
}

func (c *Cloud) hit(fault *activeFault) {
	fault.hits++
	c.config.Note(fault.Describe(), 0)
}

func (c *Cloud) isUser(name string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(c.identities)), func(i identity) bool { return i.session == "" && i.name() == name })
}

// applyFault carries out a call's fault, and returns one that still has to blank the reply. It
// waits without holding the clock, so that
// injected delays can be skipped.
func (c *Cloud) applyFault(ctx context.Context, call Call) (blank *activeFault, failed *apiError) {
	fault := c.strike(call)
	if fault == nil {
		return nil, nil
	}
	switch fault.Effect {
	case Blank:
		return fault, nil
	case Delay:
		_ = c.config.Clock.Sleep(ctx, fault.Delay) // a caller that has left reads no answer
		c.config.Note(fault.Describe(), fault.Delay)
	case Hang:
		select {
		case <-ctx.Done():
		case <-fault.over.Done():
		}
	case Fail:
		return nil, failure(http.StatusInternalServerError, "InternalError", "An internal error has occurred.")
	case Throttle:
		return nil, throttled(call.Service)
	case Deny:
		code := map[string]string{"ec2": "UnauthorizedOperation", "ssm": "AccessDeniedException", "eks": "AccessDeniedException"}[call.Service]
		return nil, failure(http.StatusForbidden, cmp.Or(code, "AccessDenied"), "%s is not authorized to perform: %s:%s", call.Caller, call.Service, call.Action)
	}
	return nil, nil
}

func throttled(service string) *apiError {
	switch service {
	case "ec2":
		return failure(http.StatusServiceUnavailable, "RequestLimitExceeded", "Request limit exceeded.")
	case "eks", "imds":
		return failure(http.StatusTooManyRequests, "TooManyRequestsException", "Too Many Requests")
	case "ssm":
		return badRequest("ThrottlingException", "Rate exceeded")
	}
	return badRequest("Throttling", "Rate exceeded")
}

// blankFields is called under the lock, with a fault or nil.
func (c *Cloud) blankFields(encoded []byte, fault *activeFault) []byte {
	if fault == nil {
		return encoded
	}
	whole := len(encoded)
	for _, field := range fault.Fields {
		value := regexp.MustCompile(fmt.Sprintf(`(<%s>)[^<]*|("%[1]s":")[^"]*`, regexp.QuoteMeta(field)))
		encoded = value.ReplaceAll(encoded, []byte("$1$2"))
	}
	if len(encoded) < whole {
		c.hit(fault)
	}
	return encoded
}
