package console

import (
	"maps"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/user/view"
)

type serviceDetail struct {
	Active  *serviceCluster `json:"active,omitempty"`
	Pending *serviceCluster `json:"pending,omitempty"`
	Upgrade *upgrade        `json:"upgrade,omitempty"`
}

type serviceCluster struct {
	Cluster      ref           `json:"cluster"`
	Traffic      int32         `json:"traffic"`
	Capacity     *int32        `json:"capacity,omitempty"`
	Applications []application `json:"applications"`
}

// An application also stands for each of its deployments.
type application struct {
	status
	Name        string        `json:"name"`
	Message     string        `json:"message"`
	Deployments []application `json:"deployments,omitempty"`
}

type upgrade struct {
	status
	Steps []string `json:"steps"`
	// Step is the index of the one under way.
	Step int `json:"step"`
}

func (d *detail) describeService(service *rayv1.RayService) {
	status := &service.Status
	d.Conditions = status.Conditions
	active := serviceClusterOf(service.Namespace, &status.ActiveServiceStatus, 100)
	pending := serviceClusterOf(service.Namespace, &status.PendingServiceStatus, 0)
	d.Service = &serviceDetail{Active: active, Pending: pending}
	if active != nil && pending != nil {
		d.Service.Upgrade = upgradeOf(status, pending, d.Row.status)
	}
	strategy := ptr.Deref(service.Spec.UpgradeStrategy, rayv1.RayServiceUpgradeStrategy{})
	strategyText := map[rayv1.RayServiceUpgradeType]string{
		rayv1.RayServiceNewCluster:  "New cluster",
		rayv1.RayServiceIncremental: "Incremental",
		rayv1.RayServiceUpgradeNone: "None",
		"":                          "The default",
	}[ptr.Deref(strategy.Type, "")]
	if strategy.Paused {
		strategyText += ", paused"
	}
	d.addFacts(
		fact{Label: "Serving pods", Text: strconv.Itoa(int(status.NumServeEndpoints))},
		fact{Label: "Upgrades", Text: strategyText},
		fact{Label: "Traffic moved", Time: status.PendingServiceStatus.LastTrafficMigratedTime},
		fact{Label: "Rolls back", Time: status.ProgressDeadline},
	)
	for _, old := range status.RetiringClusters {
		d.addFacts(fact{Label: "Retiring", Link: new(clusterRef(service.Namespace, old.Name)), Time: old.DeleteAt})
	}
}

// serviceClusterOf is given the traffic that the cluster has unless an incremental upgrade says otherwise.
func serviceClusterOf(namespace string, cluster *rayv1.RayServiceStatus, traffic int32) *serviceCluster {
	if cluster.RayClusterName == "" {
		return nil
	}
	v := &serviceCluster{
		Cluster:      clusterRef(namespace, cluster.RayClusterName),
		Traffic:      ptr.Deref(cluster.TrafficRoutedPercent, traffic),
		Capacity:     cluster.TargetCapacity,
		Applications: []application{},
	}
	for _, name := range slices.Sorted(maps.Keys(cluster.Applications)) {
		stored := cluster.Applications[name]
		app := application{status: serveStatus(stored.Status), Name: name, Message: stored.Message}
		for _, name := range slices.Sorted(maps.Keys(stored.Deployments)) {
			deployment := stored.Deployments[name]
			app.Deployments = append(app.Deployments, application{
				status: serveStatus(deployment.Status), Name: name, Message: deployment.Message,
			})
		}
		v.Applications = append(v.Applications, app)
	}
	return v
}

// serveStatus keeps Ray's own word.
func serveStatus(word string) status {
	switch word {
	case ray.AppRunning, ray.DeploymentHealthy:
		return status{word, view.Healthy}
	case ray.AppDeployFailed, ray.AppUnhealthy:
		return status{word, view.Failed}
	default:
		return status{word, view.Busy}
	}
}

func upgradeOf(stored *rayv1.RayServiceStatuses, pending *serviceCluster, now status) *upgrade {
	u := &upgrade{
		status: now,
		Steps:  []string{"Start the new cluster", "Deploy applications", "Move traffic", "Retire the old cluster"},
	}
	pendingConditions := stored.PendingServiceStatus.RayClusterStatus.Conditions
	unhealthy := func(app application) bool { return app.Health != view.Healthy }
	switch {
	case meta.IsStatusConditionTrue(stored.Conditions, rayv1.ConditionRollbackInProgress):
		u.Steps = []string{"Return traffic", "Retire the new cluster"}
	case pending.Traffic > 0, len(pending.Applications) > 0 && !slices.ContainsFunc(pending.Applications, unhealthy):
		u.Step = 2
	case meta.IsStatusConditionTrue(pendingConditions, rayv1.ConditionHeadPodReady):
		u.Step = 1
	}
	return u
}
