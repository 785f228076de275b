package ray

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
)

const servePath = "/api/serve/applications/"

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
			PID   int    `json:"pid"`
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
			switch replica.State {
			case "RUNNING":
				deployment.RunningReplicas++
			case "STARTING", "UPDATING", "RECOVERING":
				deployment.StartingReplicas++
			}
			if replica.State == "STARTING" && replica.PID != 0 {
				deployment.InitializingReplicas++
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
