package rayjob

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/rayjob/plan"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raystatus"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// restores are the orders in which a backup's parts may come back.
var restores = map[string]func(w, backup *world){
	"children first": func(w, backup *world) { w.restoreChildren(backup) },
	"children late":  func(w, backup *world) { w.wait(6 * time.Second); w.restoreChildren(backup) },
	"with status":    func(w, backup *world) { w.restoreChildren(backup); w.second(); w.restoreStatus(backup) },
	"status first": func(w, backup *world) {
		w.restoreStatus(backup)
		w.wait(6 * time.Second)
		w.restoreChildren(backup)
	},
	"status late": func(w, backup *world) {
		w.restoreChildren(backup)
		w.wait(6 * time.Second)
		w.restoreStatus(backup)
	},
}

func inEachRestore(t *testing.T, test func(t *testing.T, mode rayv1.JobSubmissionMode, restore func(
	w, backup *world,
))) {
	inModes(t, automaticModes, func(t *testing.T, mode rayv1.JobSubmissionMode) {
		for name, restore := range restores {
			t.Run(name, func(t *testing.T) { test(t, mode, restore) })
		}
	})
}

func TestARestoredJobThatWasRunningRunsAgainOnOneCluster(t *testing.T) {
	inEachRestore(t, func(t *testing.T, mode rayv1.JobSubmissionMode, restore func(w, backup *world)) {
		backup := newWorld(t, mode)
		backup.untilRunning()
		w := backup.restoreJob()
		restore(w, backup)
		w.finish(ray.JobSucceeded)
		w.wait(time.Minute)
		w.expect(success)
		w.expectChildren(1)
		if reused := w.cluster.Name == backup.cluster.Name; reused == (mode == rayv1.SidecarMode) {
			t.Errorf("it ran on %s, and before on %s", w.cluster.Name, backup.cluster.Name)
		}
	})
}

func TestARestoredJobThatHadFinishedDoesNotRunAgain(t *testing.T) {
	inEachRestore(t, func(t *testing.T, mode rayv1.JobSubmissionMode, restore func(w, backup *world)) {
		for result, want := range map[ray.JobStatus]outcome{
			ray.JobSucceeded: {State: "Complete", Ray: "SUCCEEDED"},
			ray.JobFailed:    {State: "Failed", Ray: "FAILED", Reason: "AppFailed", Failed: 1},
		} {
			backup := newWorld(t, mode, shutdown, ttl(100))
			backup.finish(result)
			w := backup.restoreJob()
			restore(w, backup)
			w.wait(time.Minute)
			w.expect(want)
			w.expectChildren(1)
			w.wait(41 * time.Second)
			w.expectChildren(0)
		}
	})
}

func TestAFinishedJobDeletesItsRestoredClusterOnlyIfThatIsKnownToRunItAgain(t *testing.T) {
	for name, test := range map[string]struct {
		edit    func(*plan.Snapshot)
		deleted bool
	}{
		"our sidecar": {func(*plan.Snapshot) {}, false},
		"KubeRay's sidecar": {func(s *plan.Snapshot) {
			s.Cluster.Spec.HeadGroupSpec.Template.Spec.Volumes = nil // It waits for no release.
		}, true},
		"unreadable": {func(s *plan.Snapshot) {
			s.Cluster.Spec, s.Unreadable = rayv1.RayClusterSpec{}, "a port is too large"
		}, false},
	} {
		t.Run(name, func(t *testing.T) {
			backup := newWorld(t, rayv1.SidecarMode)
			backup.finish(ray.JobSucceeded)
			w := backup.restoreJob()
			restores["children late"](w, backup)
			snapshot := w.snapshot()
			test.edit(&snapshot)

			writes := plan.Decide(w.job, snapshot, w.settings, w.now.Add(restoreDelay)).Writes
			writes = slices.DeleteFunc(writes, func(write change.Write) bool {
				return change.Kind(write.Object) != rayv1.KindRayCluster
			})
			if len(writes) != 1 || writes[0].Deletes() != test.deleted ||
				!test.deleted && !metav1.IsControlledBy(writes[0].Object, w.job) {
				t.Errorf("writes %v; want a deletion: %t, and else an adoption", writes, test.deleted)
			}
		})
	}
}

func TestAJobThatFinishedUnderAnEarlierOperatorGetsACheckpoint(t *testing.T) {
	backup := newWorld(t, rayv1.K8sJobMode, shutdown)
	backup.finish(ray.JobSucceeded)
	backup.wait(time.Minute)
	backup.job.Annotations, backup.writes = nil, 0
	backup.restartOperator()
	if backup.wait(time.Minute); backup.writes != 1 {
		t.Errorf("the upgrade took %d writes", backup.writes)
	}
	w := backup.restoreJob()
	w.wait(time.Minute)
	w.expect(outcome{State: "Complete", Ray: "SUCCEEDED"})
	w.expectChildren(0)
}

func TestABackupWithoutACheckpointAdoptsItsCluster(t *testing.T) {
	backup := newWorld(t, rayv1.K8sJobMode)
	backup.untilRunning()
	backup.wait(10 * time.Second) // Longer than two clocks may differ.
	backup.job.Annotations = nil
	for _, order := range []string{"children first", "children late", "with status"} {
		w := backup.restoreJob()
		restores[order](w, backup)
		w.finish(ray.JobSucceeded)
		w.wait(time.Minute)
		w.expect(success)
		w.expectChildren(1)
	}
}

func TestAClusterMadeBeforeTheStatusCameBackIsRemoved(t *testing.T) {
	backup := newWorld(t, rayv1.K8sJobMode, shutdown)
	backup.finish(ray.JobSucceeded)
	backup.job.Annotations = nil
	w := backup.restoreJob()
	w.until("a cluster", func() bool { return w.cluster != nil })
	w.restoreStatus(backup)
	w.wait(2 * time.Minute)
	w.expect(outcome{State: "Complete", Ray: "SUCCEEDED"})
	w.expectChildren(0)
}

func TestARestoreKeepsTheCountOfFailures(t *testing.T) {
	backup := newWorld(t, rayv1.HTTPMode, retries(1))
	backup.result = ray.JobFailed
	backup.until("the second attempt", func() bool { return len(backup.runs) == 2 })
	w := backup.restoreJob()
	w.finish(ray.JobFailed)
	w.expect(outcome{State: "Failed", Ray: "FAILED", Reason: "AppFailed", Failed: 2, Runs: 1})
}

func TestWhichCopiesOfAFinishedJobRun(t *testing.T) {
	for name, test := range map[string]struct {
		edit func(*rayv1.RayJob)
		runs int
	}{
		"another name":  {func(job *rayv1.RayJob) { job.Name = "copy" }, 1},
		"another spec":  {func(job *rayv1.RayJob) { job.Spec.Entrypoint += " --again" }, 1},
		"no checkpoint": {func(job *rayv1.RayJob) { job.Annotations = nil }, 1},
		"a damaged checkpoint": {
			func(job *rayv1.RayJob) { job.Annotations[rayv1.AnnotationCheckpoint] = "{" }, 1,
		},
		"another namespace":    {func(job *rayv1.RayJob) { job.Namespace = "other" }, 0},
		"suspended by a queue": {func(job *rayv1.RayJob) { job.Spec.Suspend = true }, 0},
		"another spec, patched since": {
			func(job *rayv1.RayJob) { job.Generation, job.Spec.Entrypoint = 2, "python other.py" }, 1,
		},
		"other nodes, and no queue": {admit, 1},
		"edited by Velero": {func(job *rayv1.RayJob) {
			job.Labels = map[string]string{"velero.io/restore-name": "monday"}
			job.Spec.RayClusterSpec.HeadGroupSpec.Template.Spec.Containers[0].Image = "mirror/ray:1"
		}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			backup := newWorld(t, rayv1.HTTPMode, shutdown)
			backup.finish(ray.JobSucceeded)
			w := backup.restoreJob()
			test.edit(w.job)
			w.finish(ray.JobSucceeded)
			w.expect(outcome{State: "Complete", Ray: "SUCCEEDED", Runs: test.runs})
		})
	}
}

func TestAClusterThatAUserKeptOrCopiedIsLeftAlone(t *testing.T) {
	earlier := newWorld(t, rayv1.HTTPMode)
	earlier.finish(ray.JobSucceeded)

	w := earlier.restoreJob()
	w.job.Annotations, w.job.Finalizers = nil, nil // A new job of the same name.
	copied := restoredCopy(w, earlier.cluster)
	copied.Name, copied.OwnerReferences = "train-debug",
		[]metav1.OwnerReference{{UID: w.job.UID, Controller: new(true)}}
	w.otherClusters = []*rayv1.RayCluster{restoredCopy(w, earlier.cluster), copied}
	w.finish(ray.JobSucceeded)
	if w.wait(2 * time.Minute); len(w.otherClusters) != 2 {
		t.Errorf("%d of the user's two clusters are left", len(w.otherClusters))
	}
}

func TestAJobThatWasCreatedAnewRemovesTheClusterThatVeleroThenRestores(t *testing.T) {
	backup := newWorld(t, rayv1.HTTPMode)
	backup.untilRunning()
	backup.cluster.Labels["velero.io/restore-name"] = "monday"
	w := backup.restoreJob()
	w.job.Annotations, w.job.Finalizers = nil, nil
	w.untilRunning()
	w.restoreChildren(backup)
	w.wait(10 * time.Second)
	w.expectChildren(1)
}

func TestARestoredSubmitterPodIsDeleted(t *testing.T) {
	backup := newWorld(t, rayv1.K8sJobMode)
	backup.untilRunning()
	w := backup.restoreJob()
	for _, name := range []string{"train-x7k2p", "train-debug"} {
		pod := restoredCopy(w, backup.submitterPods[0])
		pod.Name, w.submitterPods = name, append(w.submitterPods, pod)
	}
	w.now = w.now.Add(restoreDelay)
	w.reconcile()
	w.reconcile()
	if len(w.submitterPods) != 1 || w.submitterPods[0].Name != "train-debug" {
		t.Errorf("%d pods are left, want the user's copy alone", len(w.submitterPods))
	}
}

func TestAWholeJobTakesOneWriteForItsResultsCheckpoint(t *testing.T) {
	w := newWorld(t, rayv1.K8sJobMode)
	w.untilRunning()
	w.writes = 0
	w.finish(ray.JobSucceeded)
	// The statuses SUCCEEDED and Complete, and the checkpoint.
	if w.wait(time.Hour); w.writes > 3 {
		t.Errorf("the end took %d writes", w.writes)
	}
}

func TestCleanUpRestsOnTheStoredJob(t *testing.T) {
	for _, policy := range []rayv1.DeletionPolicyType{"DeleteWorkers", "DeleteCluster", "DeleteSelf"} {
		w := newWorld(t, rayv1.HTTPMode, rule("SUCCEEDED", policy, 10))
		w.finish(ray.JobSucceeded)
		p := plan.Decide(w.job, w.snapshot(), w.settings, w.now.Add(time.Minute))
		if len(p.Writes) != 1 ||
			!p.Confirm && !slices.ContainsFunc(p.Writes, func(write change.Write) bool { return write.IfUnchanged }) {
			t.Errorf("%s would apply although the user has just removed it: %v", policy, p.Writes)
		}
	}
}

func TestTheManagersThatARestoreBringsBackDoNotMakeItARerun(t *testing.T) {
	w := newWorld(t, rayv1.HTTPMode)
	for age, want := range map[time.Duration]bool{time.Second: true, time.Minute: false} {
		w.job.ManagedFields = []metav1.ManagedFieldsEntry{
			{Manager: "kubectl-replace", Time: raystatus.Time(w.now.Add(-age))},
		}
		if madeByReplace(w.job) != want {
			t.Errorf("with a manager from %v before the creation, replaced is not %t", age, want)
		}
	}
}

// admit changes all that a queue may.
func admit(job *rayv1.RayJob) {
	job.Generation++
	workers := &job.Spec.RayClusterSpec.WorkerGroupSpecs[0]
	workers.Replicas = new(int32(1))
	job.Spec.SubmitterPodTemplate = &corev1.PodTemplateSpec{}
	head := &job.Spec.RayClusterSpec.HeadGroupSpec
	for _, pod := range []*corev1.PodTemplateSpec{&head.Template, &workers.Template, job.Spec.SubmitterPodTemplate} {
		pod.Labels, pod.Annotations = map[string]string{"podset": "a"}, map[string]string{"workload": "b"}
		pod.Spec.NodeSelector, pod.Spec.Tolerations = map[string]string{"flavor": "spot"},
			[]corev1.Toleration{{Key: "spot"}}
		pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "topology"}}
	}
}

func TestAQueuedCopyOfAFinishedJobRunsOnlyIfAUserHasEditedIt(t *testing.T) {
	for runs, image := range []string{"ray:1", "ray:2"} {
		backup := newWorld(t, rayv1.HTTPMode, shutdown)
		backup.job.Labels = map[string]string{"kueue.x-k8s.io/queue-name": "team"}
		backup.finish(ray.JobSucceeded)
		w := backup.restoreJob()
		w.job.Spec.RayClusterSpec.HeadGroupSpec.Template.Spec.Containers[0].Image = image
		admit(w.job)
		w.finish(ray.JobSucceeded)
		w.expect(outcome{State: "Complete", Ray: "SUCCEEDED", Runs: runs})
	}
}

func TestChildrenThatAUserHasOrphanedStay(t *testing.T) {
	for name, upgraded := range map[string]bool{"with a checkpoint": false, "at an upgrade": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, rayv1.K8sJobMode, shutdown, ttl(100))
			w.finish(ray.JobFailed)
			w.wait(10 * time.Second)
			w.do(func() {
				w.cluster.OwnerReferences, w.submitter.OwnerReferences, w.service.OwnerReferences = nil, nil, nil
			})
			if upgraded {
				// Clocks differ.
				w.job.Annotations, w.status().StartTime = nil, raystatus.Time(w.job.CreationTimestamp.Add(-time.Second))
			}
			w.wait(5 * time.Minute)
			if w.cluster == nil || w.submitter == nil || w.service == nil {
				t.Fatal("a child was deleted")
			}
			owners := slices.Concat(w.cluster.OwnerReferences, w.submitter.OwnerReferences, w.service.OwnerReferences)
			if len(owners) > 0 {
				t.Errorf("%d children were adopted", len(owners))
			}
		})
	}
}

func TestABackupWithAStatusAndNoCheckpointAdoptsAClusterThatComesLate(t *testing.T) {
	backup := newWorld(t, rayv1.K8sJobMode)
	backup.finish(ray.JobSucceeded)
	backup.wait(time.Minute)
	backup.job.Annotations = nil
	w := backup.restoreJob()
	restores["status first"](w, backup)
	w.wait(time.Minute)
	w.expectChildren(1)
}

func TestAJobThatIsDeletedRightAfterItsRestoreLeavesNothing(t *testing.T) {
	inModes(t, automaticModes, func(t *testing.T, mode rayv1.JobSubmissionMode) {
		backup := newWorld(t, mode)
		backup.untilRunning()
		w := backup.restoreJob()
		w.restoreChildren(backup)
		w.job.DeletionTimestamp = w.timestamp()
		if w.wait(10 * time.Second); w.job != nil {
			t.Error("the job is still held")
		}
		w.expectChildren(0)
	})
}

func TestARestoredJobThatIsDeletedWithoutItsChildrenLeavesThem(t *testing.T) {
	backup := newWorld(t, rayv1.K8sJobMode)
	backup.untilRunning()
	w := backup.restoreJob()
	w.restoreChildren(backup)
	w.job.DeletionTimestamp, w.job.Finalizers = w.timestamp(), append(w.job.Finalizers,
		metav1.FinalizerOrphanDependents)
	if w.wait(10 * time.Second); len(w.otherClusters) != 1 || w.submitter == nil || w.service == nil {
		t.Errorf("left are %d clusters, the submitter %v and the Service %v", len(w.otherClusters), w.submitter,
			w.service)
	}
}

func TestARestoredClusterIsNotDeletedBeforeItHasAdoptedItsChildren(t *testing.T) {
	for lag, hold := range map[string]func(*world, *rayv1.RayCluster){
		"with orphaned pods": func(w *world, cluster *rayv1.RayCluster) {
			w.adopting = append(w.adopting, cluster.UID)
		},
		"with its old status": func(w *world, cluster *rayv1.RayCluster) {
			cluster.Status.LastUpdateTime = new(metav1.NewTime(w.now.Add(-time.Hour)))
		},
	} {
		for purpose, end := range map[string]func(*world){
			"cleaned up": func(*world) {},
			"deleted":    (*world).deleteJob,
		} {
			t.Run(lag+", "+purpose, func(t *testing.T) {
				backup := newWorld(t, rayv1.HTTPMode, shutdown, ttl(3))
				backup.finish(ray.JobSucceeded)
				w := backup.restoreJob()
				w.restoreChildren(backup)
				cluster := w.otherClusters[0]
				hold(w, cluster)
				end(w)
				if w.wait(50 * time.Second); w.job == nil || len(w.jobClusters()) != 1 {
					t.Fatal("its children are left without an owner")
				}
				if w.wait(20 * time.Second); w.cluster != nil || len(w.otherClusters) > 0 {
					t.Error("the cluster is waited for without a bound")
				}
			})
		}
	}
}
