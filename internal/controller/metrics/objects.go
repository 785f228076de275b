package metrics

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// The kuberay_* names and labels are KubeRay's, which existing dashboards rely on.
var (
	clusterInfo        = describe("kuberay_cluster_info", "1 for each RayCluster.", "owner_kind")
	clusterProvisioned = describe("kuberay_cluster_condition_provisioned",
		"Whether all of a cluster's pods have been ready.", "condition")
	clusterStartTime = describe("kuberay_cluster_provisioned_duration_seconds",
		"The time from a cluster's creation or resumption until all pods were ready.")
	clusterWorkers = describe("remora_cluster_workers",
		"A cluster's worker pods that are desired, and that are ready.", "state")

	jobInfo    = describe("kuberay_job_info", "1 for each RayJob.")
	jobState   = describe("kuberay_job_deployment_status", "A RayJob's present state.", "deployment_status")
	jobRunTime = describe("kuberay_job_execution_duration_seconds",
		"How long each of a RayJob's last attempts took.", "job_deployment_status", "retry_count")

	serviceInfo      = describe("kuberay_service_info", "1 for each RayService.")
	serviceSuspended = describe("remora_service_suspended", "1 for each RayService that is meant not to serve.")
	serviceReady     = describe("kuberay_service_condition_ready",
		"Whether a RayService can serve requests.", "condition")
	serviceUpgrading = describe("kuberay_service_condition_upgrade_in_progress",
		"Whether a RayService is moving to a new cluster.", "condition")
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, append([]string{"name", "namespace", "uid"}, labels...), nil)
}

// objectSeries sends the series of one object.
type objectSeries struct {
	metav1.Object
	out chan<- prometheus.Metric
}

func (s objectSeries) set(series *prometheus.Desc, value float64, labels ...string) {
	identity := []string{s.GetName(), s.GetNamespace(), string(s.GetUID())}
	s.out <- gauge(series, value, append(identity, labels...)...)
}

func (s objectSeries) condition(series *prometheus.Desc, conditions []metav1.Condition, name string) {
	s.set(series, 1, strconv.FormatBool(meta.IsStatusConditionTrue(conditions, name)))
}

func (s objectSeries) duration(series *prometheus.Desc, from, to *metav1.Time, labels ...string) {
	if from != nil && to != nil {
		s.set(series, max(0, to.Sub(from.Time).Seconds()), labels...)
	}
}

func (f *fleet) reportEach(out chan<- prometheus.Metric) {
	for i := range f.clusters.Items {
		objectSeries{&f.clusters.Items[i], out}.cluster(&f.clusters.Items[i].Status)
	}
	for i := range f.jobs.Items {
		objectSeries{&f.jobs.Items[i], out}.job(&f.jobs.Items[i].Status)
	}
	for i := range f.services.Items {
		s, conditions := objectSeries{&f.services.Items[i], out}, f.services.Items[i].Status.Conditions
		s.set(serviceInfo, 1)
		if f.services.Items[i].Spec.Suspend {
			s.set(serviceSuspended, 1)
		}
		s.condition(serviceReady, conditions, rayv1.ConditionReady)
		s.condition(serviceUpgrading, conditions, rayv1.ConditionUpgradeInProgress)
	}
}

func (s objectSeries) cluster(status *rayv1.RayClusterStatus) {
	s.set(clusterInfo, 1, cmp.Or(s.GetLabels()[rayv1.LabelOriginatedKind], "None"))
	desired := status.DesiredWorkerReplicas
	if meta.IsStatusConditionTrue(status.Conditions, rayv1.ConditionClusterSuspended) {
		desired = 0
	}
	s.set(clusterWorkers, float64(desired), "desired")
	s.set(clusterWorkers, float64(status.ReadyWorkerReplicas), "ready")
	s.condition(clusterProvisioned, status.Conditions, rayv1.ConditionProvisioned)

	provisioned := meta.FindStatusCondition(status.Conditions, rayv1.ConditionProvisioned)
	if provisioned == nil || provisioned.Status != metav1.ConditionTrue {
		return
	}
	start := s.GetCreationTimestamp()
	resumed := meta.FindStatusCondition(status.Conditions, rayv1.ConditionClusterSuspended)
	if resumed != nil && status.StateTransitionTimes[rayv1.ClusterStateSuspended] != nil {
		start = resumed.LastTransitionTime
	}
	s.duration(clusterStartTime, &start, &provisioned.LastTransitionTime)
}

func (s objectSeries) job(status *rayv1.RayJobStatus) {
	state := status.JobDeploymentStatus
	s.set(jobInfo, 1)
	s.set(jobState, 1, string(state))

	retries := int(ptr.Deref(status.Failed, 0))
	retried := slices.DeleteFunc(slices.Clone(status.Attempts), func(attempt rayv1.JobAttempt) bool {
		return attempt.Result() != rayv1.ResultFailed
	})
	if status.Result() == rayv1.ResultFailed {
		retries, retried = max(0, retries-1), retried[:max(0, len(retried)-1)]
	}
	if state.Finished() {
		s.duration(jobRunTime, status.StartTime, status.EndTime, string(state), strconv.Itoa(retries))
	}
	const retrying = string(rayv1.JobDeploymentStatusRetrying)
	// Only the last attempts are kept, so they are numbered from the end.
	for _, attempt := range slices.Backward(retried) {
		if retries--; retries >= 0 {
			s.duration(jobRunTime, attempt.StartTime, attempt.EndTime, retrying, strconv.Itoa(retries))
		}
	}
}
