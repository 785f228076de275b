package plugin

import (
	"cmp"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/user/build"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

type row struct {
	object client.Object
	cells  map[string]string
	// ages are the cells that change by themselves.
	ages map[string]string
}

// newRow returns a row with the cells that all tables have, and the given ones.
func newRow(object client.Object, resources manifest.Totals, cells map[string]string) row {
	maps.Copy(cells, map[string]string{
		"NAME":      object.GetName(),
		"NAMESPACE": object.GetNamespace(),
		"CPUS":      resources.CPU.String(),
		"GPUS":      resources.GPU.String(),
		"TPUS":      resources.TPU.String(),
		"MEMORY":    resources.Memory.String(),
	})
	return row{object, cells, map[string]string{"AGE": age(new(object.GetCreationTimestamp()))}}
}

// allRows returns the rows of each object in turn.
func allRows[T client.Object](objects []T, rowsOf func(client.Object) []row) (rows []row) {
	for _, object := range objects {
		rows = append(rows, rowsOf(object)...)
	}
	return rows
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
	object.GetObjectKind().SetGroupVersionKind(summary.Kind.GroupVersionKind())
	r := newRow(object, summary.Resources, map[string]string{
		"STATUS": summary.State, "CAUSE": summary.Cause, "CLUSTER": append(summary.Clusters, "")[0],
		"POOL": summary.Pool,
	})
	if summary.Owner != nil {
		r.cells["OWNER"] = summary.Owner.String()
	}
	switch object := object.(type) {
	case *rayv1.RayCluster:
		maps.Copy(r.cells, map[string]string{
			"DESIRED WORKERS":   count(object.Status.DesiredWorkerReplicas),
			"AVAILABLE WORKERS": count(object.Status.AvailableWorkerReplicas),
			"CONDITION":         mainCondition(object),
			"STATUS":            strings.ToLower(summary.State),
			"CLAIMED BY":        view.ClaimedBy(object),
			"ACCESS":            strings.ToLower(ops.Access(&object.Status)),
		})
	case *rayv1.RayJob:
		r.cells["JOB ID"], r.ages["DURATION"] = object.Status.JobID, runTime(object)
		r.cells["SUBMITTED BY"] = object.Annotations[rayv1.AnnotationSubmittedBy]
	case *rayv1.RayService:
		applications, running := object.Status.ActiveServiceStatus.Applications, 0
		for _, application := range applications {
			if application.Status == ray.AppRunning {
				running++
			}
		}
		maps.Copy(r.cells, map[string]string{
			"APPLICATIONS":    fmt.Sprintf("%d/%d", running, len(applications)),
			"ENDPOINTS":       count(object.Status.NumServeEndpoints),
			"PENDING CLUSTER": object.Status.PendingServiceStatus.RayClusterName,
		})
	case *rayv1.RayCronJob:
		maps.Copy(r.cells, map[string]string{
			"SCHEDULE":  object.Spec.Schedule,
			"TIME ZONE": ptr.Deref(object.Spec.TimeZone, ""),
			"ACTIVE":    count(len(object.Status.Active)),
		})
		next, _ := view.NextRun(object)
		maps.Copy(r.ages, map[string]string{
			"LAST RUN":     age(object.Status.LastScheduleTime),
			"LAST SUCCESS": age(object.Status.LastSuccessfulTime),
			"NEXT RUN":     until(next),
		})
	case *v1alpha1.RayClusterPool:
		status := &object.Status
		maps.Copy(r.cells, map[string]string{
			"WARM": fmt.Sprintf("%d/%d", status.Warm, object.Spec.Warm), "STARTING": count(status.Starting),
			"CLAIMED": count(status.Claimed), "LIMIT": view.PoolLimit(object), "WAITING": count(status.Waiting),
		})
	}
	return []row{r}
}

// mainCondition puts problems before the milestones, which stay true through them.
func mainCondition(cluster *rayv1.RayCluster) string {
	for _, condition := range []string{
		rayv1.ConditionClusterSuspended, rayv1.ConditionClusterSuspending,
		rayv1.ConditionReplicaFailure, rayv1.ConditionStalled,
		rayv1.ConditionProvisioned, rayv1.ConditionHeadPodReady,
	} {
		if view.HasCondition(cluster, condition) {
			return condition
		}
	}
	return ""
}

// runTime is how long Ray has had the job.
func runTime(job *rayv1.RayJob) string {
	if ran, started := ranFor(job); started {
		return duration.HumanDuration(ran)
	}
	return ""
}

func ranFor(job *rayv1.RayJob) (_ time.Duration, started bool) {
	times := job.Status.RayJobInfo
	if times.StartTime == nil {
		return 0, false
	}
	end := cmp.Or(times.EndTime, job.Status.EndTime, new(metav1.Now()))
	return end.Sub(times.StartTime.Time), true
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
			TypeMeta: metav1.TypeMeta{APIVersion: rayv1.GroupVersion.String(), Kind: "WorkerGroup"},
			ObjectMeta: metav1.ObjectMeta{
				Name:      spec.GroupName,
				Namespace: cluster.Namespace,
				Labels:    map[string]string{rayv1.LabelCluster: cluster.Name},
			},
			Spec: *spec,
		}
		for _, status := range cluster.Status.WorkerGroups {
			if status.GroupName == spec.GroupName {
				group.Status = status
			}
		}
		alone := &rayv1.RayCluster{Spec: rayv1.RayClusterSpec{WorkerGroupSpecs: []rayv1.WorkerGroupSpec{*spec}}}
		size, hosts := build.SizeOf(spec), rayspec.Hosts(spec)
		rows = append(rows, newRow(group, manifest.DesiredResources(alone, manifest.Options{}), map[string]string{
			"MIN":      count(*size.Min),
			"MAX":      count(*size.Max),
			"REPLICAS": fmt.Sprintf("%d/%d", int64(group.Status.Ready)/hosts, rayspec.Replicas(spec)),
			"CLUSTER":  cluster.Name,
			"HOSTS":    count(hosts),
			"IMAGE":    rayspec.WorkerGroup(spec).Ray().Image,
		}))
	}
	return rows
}

func podRows(object client.Object) []row {
	pod, _ := object.(*corev1.Pod)
	pod.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Pod"))
	rayOnly := &rayv1.RayCluster{}
	rayOnly.Spec.HeadGroupSpec.Template.Spec.Containers = []corev1.Container{*raypod.MainContainer(pod)}
	state, cause := ops.PodState(pod)
	return []row{newRow(pod, manifest.DesiredResources(rayOnly, manifest.Options{}), map[string]string{
		"CLUSTER":      pod.Labels[rayv1.LabelCluster],
		"TYPE":         pod.Labels[rayv1.LabelNodeType],
		"WORKER GROUP": pod.Labels[rayv1.LabelGroup],
		"STATUS":       state,
		"CAUSE":        cause,
		"RESTARTS":     count(raypod.Restarts(pod)),
		"IP":           pod.Status.PodIP,
		"HOST":         pod.Spec.NodeName,
	})}
}
