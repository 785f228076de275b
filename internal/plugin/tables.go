package plugin

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/user/build"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

// A table is one subject of the get command.
type table struct {
	noun, short string
	aliases     []string
	// header lists the columns. One that ends in * is for -o wide, and one in + for -A.
	header   string
	blank    func() client.ObjectList
	rows     func(client.Object) []row
	complete cobra.CompletionFunc
	// inCluster is set if --ray-cluster applies. It gets "" for all clusters.
	inCluster func(name string) []client.ListOption
	// nested says that rows are parts of the objects that are listed.
	nested bool
}

// The first columns of clusters, groups and nodes are those of KubeRay's plugin, which scripts count on.
func tables(a *app) []table {
	of := func(kind view.Kind, short, header string) table {
		return table{
			noun: kind.Noun(), aliases: []string{kind.Singular(), kind.Resource()}, short: short,
			header: header, blank: kind.NewList, rows: objectRows, complete: a.completeRefs(kind),
		}
	}
	return []table{
		of(view.Cluster, "List clusters",
			"NAME,NAMESPACE,DESIRED WORKERS,AVAILABLE WORKERS,CPUS,GPUS,TPUS,MEMORY,CONDITION,STATUS,AGE,ACCESS,OWNER*,CAUSE"),
		of(view.Job, "List jobs", "NAMESPACE+,NAME,STATUS,CLUSTER,CPUS,GPUS,MEMORY,DURATION,AGE,JOB ID*,OWNER*,CAUSE"),
		of(view.Service, "List services", "NAMESPACE+,NAME,STATUS,APPLICATIONS,ENDPOINTS,CLUSTER,CPUS,GPUS,MEMORY,AGE,PENDING CLUSTER*,CAUSE"),
		of(view.CronJob, "List schedules",
			"NAMESPACE+,NAME,STATUS,SCHEDULE,ACTIVE,LAST RUN,AGE,NEXT RUN,TIME ZONE*,LAST SUCCESS*,CAUSE"),
		{
			noun: "workergroup", short: "List worker groups; -l matches their cluster's labels", nested: true,
			header: "NAMESPACE+,NAME,MIN,MAX,REPLICAS,CPUS,GPUS,TPUS,MEMORY,CLUSTER,HOSTS*,IMAGE*",
			blank:  view.Cluster.NewList, rows: groupRows, complete: a.completeGroups,
			inCluster: func(name string) []client.ListOption {
				if name == "" {
					return nil
				}
				return []client.ListOption{client.MatchingFields{"metadata.name": name}}
			},
		},
		{
			noun: "node", short: "List Ray's nodes, which are pods",
			header: "NAMESPACE+,NAME,CPUS,GPUS,TPUS,MEMORY,CLUSTER,TYPE,WORKER GROUP,AGE,STATUS,RESTARTS,IP*,HOST*,CAUSE",
			blank:  func() client.ObjectList { return &corev1.PodList{} }, rows: podRows, complete: a.completePods,
			inCluster: func(name string) []client.ListOption { return []client.ListOption{ops.RayPods(name)} },
		},
	}
}

func (t table) columns(allNamespaces, wide bool) (columns []string) {
	for column := range strings.SplitSeq(t.header, ",") {
		if name := strings.TrimRight(column, "*+"); name == column || wide && column == name+"*" || allNamespaces && column == name+"+" {
			columns = append(columns, name)
		}
	}
	return columns
}

type row struct {
	object client.Object
	cells  map[string]string
	// ages are the cells that change by themselves.
	ages map[string]string
}

func newRow(object client.Object, resources manifest.Totals) row {
	created := object.GetCreationTimestamp()
	return row{object, map[string]string{
		"NAME": object.GetName(), "NAMESPACE": object.GetNamespace(),
		"CPUS": resources.CPU.String(), "GPUS": resources.GPU.String(), "TPUS": resources.TPU.String(), "MEMORY": resources.Memory.String(),
	}, map[string]string{"AGE": age(&created)}}
}

func (r row) cell(column string) string { return r.cells[column] + r.ages[column] }

func (r row) looksLike(other row) bool { return maps.Equal(r.cells, other.cells) }

func (r row) deleted() row {
	r.cells = maps.Clone(r.cells)
	r.cells["STATUS"], r.cells["REPLICAS"], r.cells["CAUSE"] = "Deleted", "Deleted", ""
	return r
}

func age(since *metav1.Time) string {
	if since.IsZero() {
		return ""
	}
	return duration.HumanDuration(time.Since(since.Time))
}

func until(due *metav1.Time) string {
	switch {
	case due.IsZero():
		return ""
	case time.Until(due.Time) < 0:
		return "due " + age(due) + " ago"
	default:
		return "in " + duration.HumanDuration(time.Until(due.Time))
	}
}

func count[N int | int32 | int64](n N) string { return strconv.FormatInt(int64(n), 10) }

func objectRows(object client.Object) []row {
	summary := view.Summarize(object)
	object.GetObjectKind().SetGroupVersionKind(rayv1.GroupVersion.WithKind(string(summary.Kind)))
	r := newRow(object, summary.Resources)
	r.cells["STATUS"], r.cells["CAUSE"], r.cells["CLUSTER"] = summary.State, summary.Cause, append(summary.Clusters, "")[0]
	if summary.Owner != nil {
		r.cells["OWNER"] = summary.Owner.String()
	}
	switch object := object.(type) {
	case *rayv1.RayCluster:
		status := &object.Status
		r.cells["DESIRED WORKERS"], r.cells["AVAILABLE WORKERS"] = count(status.DesiredWorkerReplicas), count(status.AvailableWorkerReplicas)
		r.cells["CONDITION"], r.cells["STATUS"] = mainCondition(status.Conditions), strings.ToLower(summary.State)
		r.cells["ACCESS"] = strings.ToLower(ops.Access(status))
	case *rayv1.RayJob:
		r.cells["JOB ID"], r.ages["DURATION"] = object.Status.JobID, runTime(object)
	case *rayv1.RayService:
		applications, running := object.Status.ActiveServiceStatus.Applications, 0
		for _, application := range applications {
			if application.Status == ray.AppRunning {
				running++
			}
		}
		r.cells["APPLICATIONS"], r.cells["ENDPOINTS"] = fmt.Sprintf("%d/%d", running, len(applications)), count(object.Status.NumServeEndpoints)
		r.cells["PENDING CLUSTER"] = object.Status.PendingServiceStatus.RayClusterName
	case *rayv1.RayCronJob:
		r.cells["SCHEDULE"], r.cells["TIME ZONE"], r.cells["ACTIVE"] = object.Spec.Schedule, ptr.Deref(object.Spec.TimeZone, ""), count(len(object.Status.Active))
		r.ages["LAST RUN"], r.ages["LAST SUCCESS"] = age(object.Status.LastScheduleTime), age(object.Status.LastSuccessfulTime)
		next, _ := view.NextRun(object)
		r.ages["NEXT RUN"] = until(next)
	}
	return []row{r}
}

// mainCondition puts trouble before the milestones, which stay true through it.
func mainCondition(conditions []metav1.Condition) string {
	for _, condition := range []string{
		rayv1.ConditionClusterSuspended, rayv1.ConditionClusterSuspending, rayv1.ConditionReplicaFailure, rayv1.ConditionStalled,
		rayv1.ConditionProvisioned, rayv1.ConditionHeadPodReady,
	} {
		if meta.IsStatusConditionTrue(conditions, condition) {
			return condition
		}
	}
	return ""
}

// runTime is how long Ray has had the job.
func runTime(job *rayv1.RayJob) string {
	times := job.Status.RayJobInfo
	if times.StartTime == nil {
		return ""
	}
	for _, end := range []*metav1.Time{times.EndTime, job.Status.EndTime} {
		if end != nil {
			return duration.HumanDuration(end.Sub(times.StartTime.Time))
		}
	}
	return age(times.StartTime)
}

// workerGroup lets -o print a group as if it were an object.
type workerGroup struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata"`
	Spec              rayv1.WorkerGroupSpec   `json:"spec"`
	Status            rayv1.WorkerGroupStatus `json:"status"`
}

func (g *workerGroup) DeepCopyObject() runtime.Object {
	copied := &workerGroup{TypeMeta: g.TypeMeta, Spec: *g.Spec.DeepCopy(), Status: g.Status}
	g.DeepCopyInto(&copied.ObjectMeta)
	return copied
}

func groupRows(object client.Object) (rows []row) {
	cluster, _ := object.(*rayv1.RayCluster)
	for i := range cluster.Spec.WorkerGroupSpecs {
		spec := &cluster.Spec.WorkerGroupSpecs[i]
		group := &workerGroup{
			TypeMeta:   metav1.TypeMeta{APIVersion: rayv1.GroupVersion.String(), Kind: "WorkerGroup"},
			ObjectMeta: metav1.ObjectMeta{Name: spec.GroupName, Namespace: cluster.Namespace, Labels: map[string]string{rayv1.LabelCluster: cluster.Name}},
			Spec:       *spec,
		}
		if at := slices.IndexFunc(cluster.Status.WorkerGroups, func(s rayv1.WorkerGroupStatus) bool { return s.GroupName == spec.GroupName }); at >= 0 {
			group.Status = cluster.Status.WorkerGroups[at]
		}
		alone := &rayv1.RayCluster{Spec: rayv1.RayClusterSpec{WorkerGroupSpecs: []rayv1.WorkerGroupSpec{*spec}}}
		r := newRow(group, manifest.DesiredResources(alone, manifest.Options{}))
		size := build.SizeOf(spec)
		r.cells["MIN"], r.cells["MAX"] = count(*size.Min), count(*size.Max)
		r.cells["REPLICAS"] = fmt.Sprintf("%d/%d", int64(group.Status.Ready)/rayspec.Hosts(spec), rayspec.Replicas(spec))
		r.cells["CLUSTER"], r.cells["HOSTS"], r.cells["IMAGE"] = cluster.Name, count(rayspec.Hosts(spec)), rayspec.WorkerGroup(spec).Ray().Image
		rows = append(rows, r)
	}
	return rows
}

func podRows(object client.Object) []row {
	pod, _ := object.(*corev1.Pod)
	pod.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Pod"))
	rayOnly := &rayv1.RayCluster{}
	rayOnly.Spec.HeadGroupSpec.Template.Spec.Containers = []corev1.Container{*raypod.MainContainer(pod)}
	r := newRow(pod, manifest.DesiredResources(rayOnly, manifest.Options{}))
	r.cells["CLUSTER"], r.cells["TYPE"], r.cells["WORKER GROUP"] = pod.Labels[rayv1.LabelCluster], pod.Labels[rayv1.LabelNodeType], pod.Labels[rayv1.LabelGroup]
	r.cells["STATUS"], r.cells["CAUSE"] = ops.PodState(pod)
	r.cells["RESTARTS"], r.cells["IP"], r.cells["HOST"] = count(raypod.Restarts(pod)), pod.Status.PodIP, pod.Spec.NodeName
	return []row{r}
}
