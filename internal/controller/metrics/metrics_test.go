package metrics

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/yaml"
)

// scrape returns the series whose names start with prefix, as "name{label values} value".
func scrape(t *testing.T, all *fleet, perObject bool, prefix string) (lines []string) {
	t.Helper()
	registry := prometheus.NewRegistry()
	registry.MustRegister(prometheus.CollectorFunc(func(out chan<- prometheus.Metric) { all.report(out, perObject) }))
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	for _, family := range families {
		for _, series := range family.GetMetric() {
			var labels []string
			for _, label := range series.GetLabel() {
				if label.GetName() != "uid" && label.GetName() != "namespace" {
					labels = append(labels, label.GetName()+"="+label.GetValue())
				}
			}
			if strings.HasPrefix(family.GetName(), prefix) {
				lines = append(lines,
					fmt.Sprintf("%s{%s} %g", family.GetName(), strings.Join(labels, ","), series.GetGauge().GetValue()))
			}
		}
	}
	slices.Sort(lines)
	return lines
}

// load reads a list in which @N stands for N minutes after a fixed moment.
func load(t *testing.T, items any, text string) {
	t.Helper()
	for minute := range 10 {
		text = strings.ReplaceAll(text, fmt.Sprint("@", minute), fmt.Sprintf(`"2026-01-01T00:0%d:00Z"`, minute))
	}
	if err := yaml.UnmarshalStrict([]byte(text), items); err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestProvisioningTimeLeavesASuspensionOut(t *testing.T) {
	var all fleet
	load(t, &all.clusters.Items, `
- metadata: {name: fresh, creationTimestamp: @0, labels: {ray.io/originated-from-crd: RayJob}}
  status:
    conditions:
    - {type: RayClusterSuspended, status: "False", lastTransitionTime: @1}
    - {type: RayClusterProvisioned, status: "True", lastTransitionTime: @2}
- metadata: {name: resumed, creationTimestamp: @0}
  status:
    stateTransitionTimes: {suspended: @3}
    conditions:
    - {type: RayClusterSuspended, status: "False", lastTransitionTime: @8}
    - {type: RayClusterProvisioned, status: "True", lastTransitionTime: @9}
- metadata: {name: starting}`)
	expect(t, scrape(t, &all, true, "kuberay"),
		"kuberay_cluster_condition_provisioned{condition=false,name=starting} 1",
		"kuberay_cluster_condition_provisioned{condition=true,name=fresh} 1",
		"kuberay_cluster_condition_provisioned{condition=true,name=resumed} 1",
		"kuberay_cluster_info{name=fresh,owner_kind=RayJob} 1",
		"kuberay_cluster_info{name=resumed,owner_kind=None} 1",
		"kuberay_cluster_info{name=starting,owner_kind=None} 1",
		"kuberay_cluster_provisioned_duration_seconds{name=fresh} 120",
		"kuberay_cluster_provisioned_duration_seconds{name=resumed} 60")
}

func TestEachAttemptOfAJobHasItsOwnDuration(t *testing.T) {
	var all fleet
	load(t, &all.jobs.Items, `
- metadata: {name: failed}
  status:
    {jobDeploymentStatus: Failed, failed: 8, startTime: @5, endTime: @8, attempts: [
      {reason: AppFailed, startTime: @0, endTime: @1}, {reason: Suspended, startTime: @1, endTime: @2},
      {reason: HeadLost, startTime: @3, endTime: @5}, {reason: AppFailed, startTime: @5, endTime: @8}]}
- metadata: {name: inherited}
  status: {jobDeploymentStatus: Complete, failed: 1, startTime: @0, endTime: @1}
- metadata: {name: running}
  status: {jobDeploymentStatus: Running, failed: 1, startTime: @1,
    attempts: [{reason: AppFailed, startTime: @0, endTime: @1}]}`)
	const name = "kuberay_job_execution_duration_seconds"
	expect(t, scrape(t, &all, true, name),
		name+"{job_deployment_status=Complete,name=inherited,retry_count=1} 60",
		name+"{job_deployment_status=Failed,name=failed,retry_count=7} 180",
		name+"{job_deployment_status=Retrying,name=failed,retry_count=5} 60",
		name+"{job_deployment_status=Retrying,name=failed,retry_count=6} 120",
		name+"{job_deployment_status=Retrying,name=running,retry_count=0} 60")
}

func TestOnlyCountsAndStalledObjectsAreExportedByDefault(t *testing.T) {
	var all fleet
	load(t, &all.jobs.Items, `
- {metadata: {name: stuck}, status: {jobDeploymentStatus: Initializing,
    conditions: [{type: Stalled, status: "True", reason: Unschedulable}]}}
- {metadata: {name: over}, status: {jobDeploymentStatus: Failed,
    conditions: [{type: Stalled, status: "True", reason: AppFailed}]}}`)
	load(t, &all.services.Items, `
- {metadata: {name: a}, status: {conditions: [{type: Ready, status: "True"}]}}
- {metadata: {name: b}, status: {conditions: [{type: Ready, status: "True"}]}}
- {metadata: {name: c}, spec: {suspend: true}}`)
	expect(t, scrape(t, &all, false, ""),
		"remora_objects{kind=RayJob,state=Failed} 1",
		"remora_objects{kind=RayJob,state=Initializing} 1",
		"remora_objects{kind=RayService,state=Ready} 2",
		"remora_objects{kind=RayService,state=Suspended} 1",
		"remora_stalled{kind=RayJob,name=stuck,reason=Unschedulable} 1")
}

func TestOpenClustersAreCounted(t *testing.T) {
	var all fleet
	load(t, &all.clusters.Items, `
- status: {conditions: [{type: Closed, status: "False", reason: RayTooOld}]}
- status: {conditions: [{type: Closed, status: "False", reason: RayTooOld}]}
- status: {conditions: [{type: Closed, status: "True", reason: TokenRequired}]}
- status: {conditions: [{type: Closed, status: Unknown, reason: HeadNotAsked}]}`)
	expect(t, scrape(t, &all, false, "remora_open"), "remora_open_clusters{reason=RayTooOld} 2")
}

func TestAPoolHasItsCountsAndALimitOnlyIfItSetsOne(t *testing.T) {
	var all fleet
	load(t, &all.pools.Items, `
- {metadata: {name: gpu}, spec: {warm: 2, maxClusters: 8}, status: {warm: 1, starting: 3, claimed: 4, waiting: 5}}
- {metadata: {name: typo}, status: {conditions: [{type: Stalled, status: "True", reason: ImagePullBackOff}]}}`)
	expect(t, scrape(t, &all, false, ""),
		"remora_objects{kind=RayClusterPool,state=NotReady} 2",
		"remora_pool_clusters{name=gpu,state=claimed} 4",
		"remora_pool_clusters{name=gpu,state=starting} 3",
		"remora_pool_clusters{name=gpu,state=warm} 1",
		"remora_pool_clusters{name=typo,state=claimed} 0",
		"remora_pool_clusters{name=typo,state=starting} 0",
		"remora_pool_clusters{name=typo,state=warm} 0",
		"remora_pool_max_clusters{name=gpu} 8",
		"remora_pool_waiting_jobs{name=gpu} 5",
		"remora_pool_waiting_jobs{name=typo} 0",
		"remora_pool_wanted_warm_clusters{name=gpu} 2",
		"remora_pool_wanted_warm_clusters{name=typo} 0",
		"remora_stalled{kind=RayClusterPool,name=typo,reason=ImagePullBackOff} 1")
}
