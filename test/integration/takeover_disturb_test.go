package integration

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/test/harness"
)

// disturbance is something that happens to a Ray object while no operator runs.
type disturbance struct {
	name, kind string
	// apply changes nothing and returns false if the disturbance does not suit the object.
	apply func(env *Env, name string) bool
}

var disturbances = []disturbance{
	{"fewer replicas", rayv1.KindRayCluster, editWorkers(scaleDown)},
	{"workersToDelete", rayv1.KindRayCluster, editWorkers(nameForDeletion)},
	{"a removed group", rayv1.KindRayCluster, editWorkers(removeGroup)},
	{"Recreate", rayv1.KindRayCluster, editWorkers(changeImage(rayv1.RayClusterRecreate))},
	{"a rolling update", rayv1.KindRayCluster, editWorkers(changeImage(rayv1.RayClusterRollingUpdate))},
	{"a suspended cluster", rayv1.KindRayCluster, suspendCluster},
	{"a dead pod", rayv1.KindRayCluster, killPod},
	{"a job past its TTL", rayv1.KindRayJob, finishJob(rayv1.DeleteCluster)},
	{"a job that deletes its workers", rayv1.KindRayJob, finishJob(rayv1.DeleteWorkers)},
	{"a job that deletes itself", rayv1.KindRayJob, finishJob(rayv1.DeleteSelf)},
	{"a suspended job", rayv1.KindRayJob, suspendJob},
	{"a retiring cluster", rayv1.KindRayService, addRetiringCluster},
	{"a suspended service", rayv1.KindRayService, suspendService},
}

func (e *Env) workersOf(cluster string) []corev1.Pod {
	return e.Pods("ray.io/node-type=worker,ray.io/cluster=" + cluster)
}

// groupEdit changes a cluster's spec, given one of its workers and the index of that worker's group.
type groupEdit func(spec *rayv1.RayClusterSpec, group int, worker string)

func editWorkers(edit groupEdit) func(*Env, string) bool {
	return func(env *Env, name string) bool {
		workers := env.workersOf(name)
		if len(workers) == 0 {
			return false
		}
		harness.Edit(env.Namespace, name, func(cluster *rayv1.RayCluster) {
			group := slices.IndexFunc(cluster.Spec.WorkerGroupSpecs, func(group rayv1.WorkerGroupSpec) bool {
				return group.GroupName == workers[0].Labels[rayv1.LabelGroup]
			})
			edit(&cluster.Spec, group, workers[0].Name)
		})
		return true
	}
}

func scaleDown(spec *rayv1.RayClusterSpec, i int, _ string) {
	group := &spec.WorkerGroupSpecs[i]
	group.MinReplicas, group.Replicas = new(int32(0)), new(max(0, *group.Replicas-1))
}

func nameForDeletion(spec *rayv1.RayClusterSpec, group int, worker string) {
	spec.WorkerGroupSpecs[group].ScaleStrategy.WorkersToDelete = []string{worker}
}

func removeGroup(spec *rayv1.RayClusterSpec, group int, _ string) {
	spec.WorkerGroupSpecs = slices.Delete(spec.WorkerGroupSpecs, group, group+1)
}

func changeImage(strategy rayv1.RayClusterUpgradeType) groupEdit {
	return func(spec *rayv1.RayClusterSpec, group int, _ string) {
		spec.UpgradeStrategy = &rayv1.RayClusterUpgradeStrategy{Type: &strategy}
		spec.WorkerGroupSpecs[group].Template.Spec.Containers[0].Image += "-newer"
	}
}

func suspendCluster(env *Env, name string) bool {
	if len(env.Pods("ray.io/cluster="+name)) == 0 {
		return false
	}
	harness.Edit(env.Namespace, name, func(cluster *rayv1.RayCluster) { cluster.Spec.Suspend = new(true) })
	return true
}

func killPod(env *Env, name string) bool {
	pods := env.Pods("ray.io/node-type,ray.io/cluster=" + name)
	if len(pods) > 0 {
		env.EndPod(pods[0].Name, 1, "Error")
	}
	return len(pods) > 0
}

// runsOnOwnCluster reports whether a job is under way on a cluster that was made for it.
func runsOnOwnCluster(job *rayv1.RayJob) bool {
	return !job.Spec.SelectsCluster() && job.Status.RayClusterName != "" && !job.Status.JobDeploymentStatus.Finished()
}

// finishJob lets a job succeed an hour ago, with a clean-up that was due a minute later.
func finishJob(policy rayv1.DeletionPolicyType) func(*Env, string) bool {
	return func(env *Env, name string) bool {
		job := harness.Get[rayv1.RayJob](env.Namespace, name)
		if !runsOnOwnCluster(job) ||
			policy == rayv1.DeleteWorkers && len(env.workersOf(job.Status.RayClusterName)) == 0 {
			return false
		}
		harness.EditStatus(env.Namespace, name, func(job *rayv1.RayJob) {
			status := &job.Status
			status.JobDeploymentStatus, status.JobStatus = rayv1.JobDeploymentStatusComplete, rayv1.JobStatusSucceeded
			status.EndTime, status.Head = &metav1.Time{Time: time.Now().Add(-time.Hour)}, nil
		})
		harness.Edit(env.Namespace, name, func(job *rayv1.RayJob) {
			spec := &job.Spec
			spec.ShutdownAfterJobFinishes, spec.TTLSecondsAfterFinished, spec.DeletionStrategy = true, 60, nil
			if policy != rayv1.DeleteCluster {
				succeeded := rayv1.DeletionCondition{JobStatus: new(rayv1.JobStatusSucceeded), TTLSeconds: 60}
				rules := []rayv1.DeletionRule{{Policy: policy, Condition: succeeded}}
				spec.ShutdownAfterJobFinishes, spec.TTLSecondsAfterFinished = false, 0
				spec.DeletionStrategy = &rayv1.DeletionStrategy{DeletionRules: rules}
			}
		})
		return true
	}
}

func suspendJob(env *Env, name string) bool {
	if !runsOnOwnCluster(harness.Get[rayv1.RayJob](env.Namespace, name)) {
		return false
	}
	harness.EditStatus(env.Namespace, name, func(job *rayv1.RayJob) {
		if job.Status.JobStatus == "" { // It has no Ray, which a Running job would go on polling for a while.
			job.Status.JobDeploymentStatus, job.Status.Head = rayv1.JobDeploymentStatusInitializing, nil
		}
	})
	harness.Edit(env.Namespace, name, func(job *rayv1.RayJob) {
		job.Spec.Suspend, job.Spec.ShutdownAfterJobFinishes, job.Spec.DeletionStrategy = true, true, nil
	})
	return true
}

// addRetiringCluster gives a service an earlier cluster whose time has come.
func addRetiringCluster(env *Env, name string) bool {
	service := harness.Get[rayv1.RayService](env.Namespace, name)
	if service.Spec.Suspend {
		return false
	}
	old := manifest.ServiceCluster(service, name+"-old", false)
	old.Spec.GcsFaultToleranceOptions = nil // Its keys in Redis would be those of the other cluster.
	env.Must(env.Client.Create(env.T.Context(), old))
	head := manifest.Pod(old, rayspec.HeadGroup(&old.Spec), manifest.Options{})
	env.Must(env.Client.Create(env.T.Context(), head))
	env.ReadyPod(head.Name)
	harness.EditStatus(env.Namespace, name, func(service *rayv1.RayService) {
		service.Status.RetiringClusters = []rayv1.RetiringCluster{{Name: old.Name, DeleteAt: &old.CreationTimestamp}}
	})
	return true
}

func suspendService(env *Env, name string) bool {
	if harness.Get[rayv1.RayService](env.Namespace, name).Spec.Suspend {
		return false
	}
	harness.Edit(env.Namespace, name, func(service *rayv1.RayService) { service.Spec.Suspend = true })
	return true
}
