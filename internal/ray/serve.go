package ray

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
)

const servePath = "/api/serve/applications/"

// TriggerHealthCheckFailed is the trigger of a deployment that has lost a running replica.
const TriggerHealthCheckFailed = "HEALTH_CHECK_FAILED"

// FailedForGood reports whether Ray has given up deploying the application: its code could not be
// built, or replicas failed to start several times in a row. Ray also says DEPLOY_FAILED when a
// running replica dies during a deploy, but it replaces that replica and goes on.
func (a Application) FailedForGood() bool {
	recovering := false
	for _, deployment := range a.Deployments {
		// A failed deployment is DEPLOY_FAILED in Ray 2.54, and UNHEALTHY in Ray 2.39.
		if deployment.Status != AppDeployFailed && deployment.Status != AppUnhealthy {
			continue
		}
		if recovering = deployment.Trigger == TriggerHealthCheckFailed; !recovering {
			break
		}
	}
	return a.Status == AppDeployFailed && !recovering
}

// Serve returns the state of the applications that were deployed from a config.
func (c *Client) Serve(ctx context.Context) (ServeStatus, error) {
	var reply struct {
		Applications   map[string]applicationReply `json:"applications"`
		TargetCapacity *float64                    `json:"target_capacity"`
	}
	read := decodeInto(&reply, func() bool { return reply.Applications != nil })
	if err := c.get(ctx, "get_serve", servePath+"?api_type=declarative", read); err != nil {
		return ServeStatus{}, err
	}
	status := ServeStatus{Applications: map[string]Application{}, TargetCapacity: reply.TargetCapacity}
	for name, application := range reply.Applications {
		if application.Source != "imperative" { // Ray 2.39 ignores api_type.
			status.Applications[cmp.Or(name, "default")] = application.summary()
		}
	}
	return status.bounded()
}

type applicationReply struct {
	Status      string           `json:"status"`
	Message     string           `json:"message"`
	Source      string           `json:"source"`
	Config      *json.RawMessage `json:"deployed_app_config"`
	Deployments map[string]struct {
		Status         string `json:"status"`
		Trigger        string `json:"status_trigger"`
		Message        string `json:"message"`
		TargetReplicas int    `json:"target_num_replicas"`
		Replicas       []struct {
			State string `json:"state"`
		} `json:"replicas"`
	} `json:"deployments"`
}

func (r applicationReply) summary() Application {
	application := Application{Status: r.Status, Message: r.Message, Deployments: map[string]Deployment{}}
	if r.Config != nil {
		application.Config = *r.Config
	}
	for name, reply := range r.Deployments {
		deployment := Deployment{
			Status: reply.Status, Trigger: reply.Trigger, Message: reply.Message, TargetReplicas: reply.TargetReplicas,
		}
		for _, replica := range reply.Replicas {
			if replica.State == "RUNNING" {
				deployment.RunningReplicas++
			}
		}
		application.Deployments[name] = deployment
	}
	return application
}

// Deploy replaces Serve's config. Success means accepted, not running. Sending a config again,
// even unchanged, restarts any build that is under way.
func (c *Client) Deploy(ctx context.Context, config json.RawMessage) error {
	return c.do(ctx, call{"deploy_serve", http.MethodPut, servePath, config, c.options.Timeouts.Deploy, discard})
}

// ProxyHealth succeeds if a Serve proxy takes requests. The client's URL must be the proxy's.
func (c *Client) ProxyHealth(ctx context.Context) error {
	return c.get(ctx, "proxy_health", ProxyHealthPath, discard)
}
