package raycluster

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

var twoWorkers = groups(group("g", "replicas: 2"))

func suspend(value *bool) func(*rayv1.RayClusterSpec) {
	return func(spec *rayv1.RayClusterSpec) { spec.Suspend = value }
}

func TestAClusterAtRestNeedsNoWriteAndNoTimer(t *testing.T) {
	w := runningWorld(t,
		"authOptions: {}\ntlsOptions: {enabled: true}\nenableInTreeAutoscaling: true\nnetworkPolicy: {}\n"+twoWorkers)
	w.now = w.now.Add(24 * time.Hour)
	if w.reconcile() || !w.wakeAt.IsZero() {
		t.Errorf("wrote %v, and wakes at %v", w.writes, w.wakeAt)
	}
}

func TestANewHeadWaitsUntilTheOldOneIsGone(t *testing.T) {
	w := runningWorld(t, twoWorkers)
	old := w.head()
	w.evict(old)
	w.rest()
	w.requireCondition(rayv1.ConditionStalled, false, rayv1.ReasonNothingBlocks)
	w.requireCondition(rayv1.ConditionReady, false, rayv1.ReasonHeadTerminating)
	created := w.written(change.VerbCreate, "Pod")
	if len(created) > 0 || w.cluster.Status.State != rayv1.ClusterStateReady {
		t.Fatalf("created %d pods, and the state is %q", len(created), w.cluster.Status.State)
	}
	w.converge()
	if w.head().UID == old.UID || w.cluster.Status.Head.PodUID != w.head().UID {
		t.Errorf("the head is %+v", w.cluster.Status.Head)
	}
}

func TestASecondHeadIsRemoved(t *testing.T) {
	w := runningWorld(t, "")
	w.now = w.now.Add(time.Second)
	_ = w.write(change.Create(manifest.Pod(w.cluster, rayspec.HeadGroup(&w.cluster.Spec), manifest.Options{})))
	second := w.pods[1]
	w.converge()
	w.requireDeleted(second)
}

func TestAHeadIsNotReplacedWhereThatIsForbidden(t *testing.T) {
	w := runningWorld(t, twoWorkers)
	w.cluster.Annotations = map[string]string{rayv1.AnnotationNoHeadRestart: "true"}
	w.evict(w.head())
	w.converge()
	w.requireCondition(rayv1.ConditionStalled, true, rayv1.ReasonHeadLost)
	if w.head() != nil {
		t.Error("there is a new head")
	}
}

func TestAnEarlierClustersPodsAreNeitherCountedNorSelectedNorDeleted(t *testing.T) {
	w := newWorld(t, twoWorkers)
	w.addForeignPod("old-head", "head", rayv1.HeadGroupName)
	w.addForeignPod("old-worker", "worker", "g")
	w.converge()
	service := w.children[childKey{"Service", "c-head-svc"}].(*corev1.Service)
	if len(w.pods) != 5 || service.Spec.Selector[rayv1.LabelClusterUID] != string(w.cluster.UID) {
		t.Errorf("%d pods, and the selector %v", len(w.pods), service.Spec.Selector)
	}
	w.edit(suspend(new(true)))
	w.converge()
	if len(w.pods) != 2 || w.cluster.Status.State != rayv1.ClusterStateSuspended {
		t.Errorf("%d pods are left, and the state is %q", len(w.pods), w.cluster.Status.State)
	}
}

func TestASuspensionCompletesAndEndsWhenTheFieldIsRemoved(t *testing.T) {
	w := runningWorld(t, twoWorkers)
	old := w.pods
	w.edit(suspend(new(true)))
	w.rest()
	w.requireCondition(rayv1.ConditionClusterSuspending, true, rayv1.ConditionClusterSuspending)
	w.converge()
	w.requireDeleted(old...)
	w.requireCondition(rayv1.ConditionClusterSuspended, true, rayv1.ConditionClusterSuspended)
	w.requireCondition(rayv1.ConditionProvisioned, false, rayv1.ReasonPodsProvisioning)
	if len(w.events) != 1 || len(w.children) != 2 {
		t.Errorf("want one event, and the Service and the token kept, got %v and %d children", w.events,
			len(w.children))
	}

	w.edit(suspend(nil))
	w.converge()
	w.requireCondition(rayv1.ConditionClusterSuspended, false, rayv1.ConditionClusterSuspended)
	if len(w.pods) != 3 || w.cluster.Status.State != rayv1.ClusterStateReady {
		t.Errorf("%d pods, and the state is %q", len(w.pods), w.cluster.Status.State)
	}
}

func TestASuspensionThatIsCalledOffStillReplacesEveryPod(t *testing.T) {
	w := runningWorld(t, twoWorkers)
	old := w.pods
	w.edit(suspend(new(true)))
	w.reconcile()
	w.edit(suspend(new(false)))
	w.converge()
	w.requireDeleted(old...)
	w.requireCondition(rayv1.ConditionReady, true, rayv1.ReasonAllPodsReady)
}

func TestAnInvalidEditHarmsNothingAndBlocksNoSuspension(t *testing.T) {
	for field, edit := range map[string]func(*rayv1.RayClusterSpec){
		"spec.workerGroupSpecs[1].groupName": func(s *rayv1.RayClusterSpec) {
			s.WorkerGroupSpecs = append(s.WorkerGroupSpecs, s.WorkerGroupSpecs[0])
		},
		"spec.workerGroupSpecs[0].replicas": func(s *rayv1.RayClusterSpec) {
			s.WorkerGroupSpecs[0].Replicas, s.WorkerGroupSpecs[0].NumOfHosts = new(int32(1<<30)), 4
		},
		"spec.headGroupSpec.template.spec.containers": func(s *rayv1.RayClusterSpec) {
			s.HeadGroupSpec.Template.Spec.Containers = nil
		},
	} {
		w := runningWorld(t, "upgradeStrategy: {type: Recreate}\n"+twoWorkers)
		w.edit(edit)
		w.converge()
		w.requireCondition(rayv1.ConditionStalled, true, rayv1.ReasonInvalidClusterSpec)
		status := w.cluster.Status
		if len(w.writes) > 0 || len(w.events) != 1 || !strings.Contains(status.Cause, field) ||
			status.ObservedGeneration != 2 {
			t.Errorf("%s: wrote %v and told %v; the cause is %q", field, w.writes, w.events, status.Cause)
		}
		w.edit(suspend(new(true)))
		if w.converge(); len(w.pods) > 0 || w.cluster.Status.State != rayv1.ClusterStateSuspended {
			t.Errorf("%s: the cluster was not suspended", field)
		}
	}
}

func TestAnAutoscalerWithNoGroupsGetsAnEmptyList(t *testing.T) {
	if w := runningWorld(t, "enableInTreeAutoscaling: true"); w.cluster.Spec.WorkerGroupSpecs == nil {
		t.Error("workerGroupSpecs is still absent")
	}
}

func TestAPodThatCannotPullOurImageIsMadeAgainWithoutIt(t *testing.T) {
	w := newWorld(t, "tlsOptions: {enabled: true}")
	w.settings.Manifest.SubmitterImage = "private"
	failPull := func(pod *corev1.Pod) {
		pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{
			Name:  rayspec.CertificateContainer,
			State: waiting("ErrImagePull"),
		}}
	}
	w.rest()
	first := w.head()
	w.change(first, failPull)
	w.rest()
	w.reap()
	w.rest()
	if image := w.head().Spec.InitContainers[0].Image; image != "ray" {
		t.Fatalf("the new head's issuer is %q", image)
	}

	w.change(w.head(), failPull) // Now it is the user's image that is at fault.
	w.rest()
	w.requireDeleted(first)
	w.requireCondition(rayv1.ConditionStalled, true, "ErrImagePull")
}

func TestAuthOptionsWithoutAModeProtectOnlyANewCluster(t *testing.T) {
	if w := runningWorld(t, "authOptions: {}"); !usesToken(w.head()) || len(w.cluster.Status.Warnings) > 0 {
		t.Errorf("a new cluster is open, or warns of %q", w.cluster.Status.Warnings)
	}

	for name, adopt := range map[string]func(*world){
		"running":   func(*world) {},
		"suspended": func(w *world) { w.pods = nil },
	} {
		w := runningWorld(t, open+twoWorkers)
		asKubeRayLeftIt(w)
		adopt(w)
		w.edit(func(spec *rayv1.RayClusterSpec) { spec.AuthOptions = &rayv1.AuthOptions{} })
		w.converge()
		w.evict(w.head())
		w.converge()
		if slices.ContainsFunc(w.pods, usesToken) || len(w.cluster.Status.Warnings) != 1 ||
			!strings.Contains(w.cluster.Status.Warnings[0], "open to all") {
			t.Errorf("%s: want no token and a warning, got %q", name, w.cluster.Status.Warnings)
		}
	}
}

func TestAHeadThatHasEndedIsReplacedAlthoughAFinalizerHoldsIt(t *testing.T) {
	w := runningWorld(t, "")
	old := w.head()
	w.crash(old, time.Hour)
	w.rest()
	w.requireDeleted(old)
	w.now = w.wakeAt
	if w.rest(); len(w.pods) != 2 || w.head().UID == old.UID {
		t.Errorf("%d pods; the cause is %q", len(w.pods), w.cluster.Status.Cause)
	}
}

func TestARunningClusterIsHealedInSpiteOfAnErrorThatKubeRayLetPass(t *testing.T) {
	otherPort := func(spec *rayv1.RayClusterSpec) {
		spec.HeadGroupSpec.RayStartParams = map[string]string{"port": "7000"}
	}
	fresh := newWorld(t, "enableInTreeAutoscaling: true")
	fresh.edit(otherPort)
	if fresh.converge(); len(fresh.writes) > 0 {
		t.Errorf("a new cluster got %v", fresh.writes)
	}

	w := runningWorld(t, recreate+"enableInTreeAutoscaling: true\n"+twoWorkers)
	w.edit(otherPort)
	victim := w.workers("g")[0]
	w.crash(victim, time.Hour)
	w.converge()
	w.requireDeleted(victim)
	w.requireCondition(rayv1.ConditionStalled, true, rayv1.ReasonInvalidClusterSpec)
	if len(w.workers("g")) != 2 {
		t.Error("the worker was not replaced")
	}
}

func TestSecurityThatTheRunningHeadDoesNotShareIsReported(t *testing.T) {
	w := runningWorld(t, "authOptions: {mode: token}")
	w.now = w.now.Add(time.Minute)
	w.edit(func(spec *rayv1.RayClusterSpec) {
		spec.AuthOptions.Mode, spec.TLSOptions = rayv1.AuthModeDisabled, &rayv1.TLSOptions{Enabled: new(true)}
	})
	w.converge()
	w.requireWarning("spec.authOptions: the running head was started with it")
	w.requireWarning("spec.tlsOptions: the running head was started without it")
	if len(w.cluster.Status.Warnings) != 2 {
		t.Errorf("warned of %q", w.cluster.Status.Warnings)
	}
}
