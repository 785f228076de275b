package raytest

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/remora-ray/remora/internal/shared/ray"
)

// SetApplication creates or replaces an application. Its config is kept if it is unset.
func (d *Dashboard) SetApplication(name string, application ray.Application) {
	d.change(func() {
		if application.Config == nil {
			application.Config = d.serve.Applications[name].Config
		}
		d.serve.Applications[name] = application
	})
}

// SetProxyHealthy sets the answer of /-/healthz, which is healthy at first.
func (d *Dashboard) SetProxyHealthy(healthy bool) { d.change(func() { d.proxyDown = !healthy }) }

// Deploys returns the Serve configs that were accepted, in any session.
func (d *Dashboard) Deploys() []json.RawMessage {
	return read(d, func() []json.RawMessage { return slices.Clone(d.deploys) })
}

func (d *Dashboard) routeServe() {
	d.routes.HandleFunc("PUT /api/serve/applications/{$}", d.deploy)
	d.routes.HandleFunc("GET /api/serve/applications/{$}", func(w http.ResponseWriter, _ *http.Request) {
		replyJSON(w, read(d, func() object { return describeServe(d.serve) }))
	})
	d.routes.HandleFunc("GET /-/healthz", func(w http.ResponseWriter, _ *http.Request) {
		if read(d, func() bool { return d.proxyDown }) {
			replyText(w, http.StatusServiceUnavailable, "This node is being drained.")
			return
		}
		replyText(w, http.StatusOK, "success")
	})
}

func (d *Dashboard) deploy(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	status, problem := d.parseConfig(body)
	if problem = cmp.Or(read(d, func() string { return d.rejection }), problem); problem != "" {
		replyText(w, http.StatusBadRequest, problem)
		return
	}
	d.change(func() { d.serve, d.deploys = status, append(d.deploys, body) })
}

// parseConfig returns the status that a config leads to, or what is wrong with it.
func (d *Dashboard) parseConfig(body []byte) (status ray.ServeStatus, problem string) {
	var config struct {
		Applications   []json.RawMessage `json:"applications"`
		TargetCapacity *float64          `json:"target_capacity"`
	}
	if json.Unmarshal(body, &config) != nil || config.Applications == nil {
		return status, "applications: field required"
	}
	status = ray.ServeStatus{Applications: map[string]ray.Application{}, TargetCapacity: config.TargetCapacity}
	for _, raw := range config.Applications {
		var entry struct {
			Name       string `json:"name"`
			ImportPath string `json:"import_path"`
		}
		if json.Unmarshal(raw, &entry) != nil || !strings.ContainsAny(entry.ImportPath, ".:") {
			return status, "import_path: expected module:attribute"
		}
		name := cmp.Or(entry.Name, "default")
		application := ray.Application{Status: ray.AppRunning, Config: raw, Deployments: map[string]ray.Deployment{
			"main": {Status: ray.DeploymentHealthy, TargetReplicas: 1, RunningReplicas: 1},
		}}
		if d.options.HoldDeploys {
			application = ray.Application{Status: ray.AppDeploying, Config: raw}
		}
		if d.options.OnDeploy != nil {
			d.options.OnDeploy(name, &application)
		}
		status.Applications[name] = application
	}
	return status, ""
}

func describeServe(status ray.ServeStatus) object {
	applications := object{}
	for name, application := range status.Applications {
		deployments := object{}
		for name, deployment := range application.Deployments {
			deployments[name] = object{
				"status":              deployment.Status,
				"message":             deployment.Message,
				"target_num_replicas": deployment.TargetReplicas,
				"status_trigger":      deployment.Trigger,
				"replicas": slices.Concat(
					slices.Repeat([]object{{"state": "RUNNING"}}, deployment.RunningReplicas),
					slices.Repeat([]object{{"state": "STARTING"}}, deployment.StartingReplicas)),
			}
		}
		applications[name] = object{
			"status": application.Status, "message": application.Message,
			"deployed_app_config": application.Config, "deployments": deployments,
		}
	}
	return object{"applications": applications, "target_capacity": status.TargetCapacity}
}
