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
	Active  *version `json:"active,omitempty"`
	Pending *version `json:"pending,omitempty"`
	Upgrade *upgrade `json:"upgrade,omitempty"`
}

// A version is one of a service's clusters.
type version struct {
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
	active, pending := versionOf(service.Namespace, &status.ActiveServiceStatus, 100), versionOf(service.Namespace, &status.PendingServiceStatus, 0)
	d.Service = &serviceDetail{Active: active, Pending: pending}
	if active != nil && pending != nil {
		d.Service.Upgrade = upgradeOf(status, pending, d.Row.status)
	}
	strategy := ptr.Deref(service.Spec.UpgradeStrategy, rayv1.RayServiceUpgradeStrategy{})
	words := map[rayv1.RayServiceUpgradeType]string{
		rayv1.RayServiceNewCluster: "New cluster", rayv1.RayServiceIncremental: "Incremental", rayv1.RayServiceUpgradeNone: "None", "": "The default",
	}[ptr.Deref(strategy.Type, "")]
	if strategy.Paused {
		words += ", paused"
	}
	d.note(
		fact{Label: "Serving pods", Text: strconv.Itoa(int(status.NumServeEndpoints))},
		fact{Label: "Upgrades", Text: words},
		fact{Label: "Traffic moved", Time: status.PendingServiceStatus.LastTrafficMigratedTime},
		fact{Label: "Rolls back", Time: status.ProgressDeadline},
	)
	for _, old := range status.RetiringClusters {
		d.note(fact{Label: "Retiring", Link: new(clusterRef(service.Namespace, old.Name)), Time: old.DeleteAt})
	}
}

// versionOf is given the traffic that the cluster has unless an incremental upgrade says otherwise.
func versionOf(namespace string, member *rayv1.RayServiceStatus, traffic int32) *version {
	if member.RayClusterName == "" {
		return nil
	}
	v := &version{clusterRef(namespace, member.RayClusterName), ptr.Deref(member.TrafficRoutedPercent, traffic), member.TargetCapacity, []application{}}
	for _, name := range slices.Sorted(maps.Keys(member.Applications)) {
		seen := member.Applications[name]
		app := application{status: serveStatus(seen.Status), Name: name, Message: seen.Message}
		for _, name := range slices.Sorted(maps.Keys(seen.Deployments)) {
			deployment := seen.Deployments[name]
			app.Deployments = append(app.Deployments, application{status: serveStatus(deployment.Status), Name: name, Message: deployment.Message})
		}
		v.Applications = append(v.Applications, app)
	}
	return v
}

// serveStatus keeps Ray's own word.
func serveStatus(word string) status {
	switch word {
	case ray.AppRunning, "HEALTHY":
		return status{word, view.Healthy}
	case ray.AppDeployFailed, ray.AppUnhealthy:
		return status{word, view.Failed}
	default:
		return status{word, view.Busy}
	}
}

func upgradeOf(seen *rayv1.RayServiceStatuses, pending *version, now status) *upgrade {
	u := &upgrade{status: now, Steps: []string{"Start the new cluster", "Deploy applications", "Move traffic", "Retire the old cluster"}}
	unwell := func(app application) bool { return app.Health != view.Healthy }
	switch {
	case meta.IsStatusConditionTrue(seen.Conditions, rayv1.ConditionRollbackInProgress):
		u.Steps = []string{"Return traffic", "Retire the new cluster"}
	case pending.Traffic > 0, len(pending.Applications) > 0 && !slices.ContainsFunc(pending.Applications, unwell):
		u.Step = 2
	case meta.IsStatusConditionTrue(seen.PendingServiceStatus.RayClusterStatus.Conditions, rayv1.ConditionHeadPodReady):
		u.Step = 1
	}
	return u
}
