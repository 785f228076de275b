package rayclusterpool

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/model/pool"
)

const starting = v1alpha1.ReasonClustersStarting

func stocked(t *testing.T, warm int32) *world {
	w := newWorld(t, warm)
	w.settle()
	w.start()
	w.expect(state{Warm: warm, Reason: v1alpha1.ReasonStocked, Ready: true})
	return w
}

func setImage(image string) func(*v1alpha1.RayClusterPoolSpec) {
	return func(spec *v1alpha1.RayClusterPoolSpec) {
		spec.Template.Spec.HeadGroupSpec.Template.Spec.Containers[0].Image = image
	}
}

func TestAJobClaimsAWarmClusterWhichIsReplacedAMomentLater(t *testing.T) {
	w := stocked(t, 2)
	job := w.addJob("train", "")
	w.settle()
	w.expect(state{Warm: 1, Claimed: 1, Reason: starting})
	if !metav1.IsControlledBy(w.clusters[0], job) || len(w.clusters[0].OwnerReferences) != 1 {
		t.Errorf("the cluster's owners are %+v", w.clusters[0].OwnerReferences)
	}
	w.wait(5 * time.Second)
	w.expect(state{Warm: 1, Starting: 1, Claimed: 1, Reason: starting})
	w.start()
	w.expectServed("train")
}

func TestAPlainTemplateStartsAClusterOnlyWhileAJobWaits(t *testing.T) {
	w := stocked(t, 0)
	w.addJob("first", "")
	second := w.addJob("second", "")
	w.settle()
	w.expect(state{Starting: 2, Waiting: 2, Reason: starting})
	w.setCondition(rayv1.ConditionReady, rayv1.ReasonAllPodsReady, w.clusters[1])
	w.expectServed("first")
	second.Spec.Suspend = true
	w.settle()
	w.expect(state{Claimed: 1, Reason: v1alpha1.ReasonStocked, Ready: true})
}

func TestALimitServesJobsByPriorityAndThenByAge(t *testing.T) {
	w := newWorld(t, 3)
	w.pool.Spec.MaxClusters = new(int32(1))
	w.addJob("job-10", "")
	w.addJob("job-9", "0")
	w.addJob("spare", "-1")
	w.wait(time.Second)
	w.addJob("a", "")
	w.addJob("urgent", "5")
	w.settle()
	w.start()
	w.expect(state{Claimed: 1, Waiting: 4, Reason: v1alpha1.ReasonFull, Ready: true})
	for range 4 {
		w.finish()
		w.start()
	}
	w.expectServed("urgent", "job-9", "job-10", "a", "spare")
}

func TestAJobThatTheOperatorHasYetToSeeKeepsItsTurn(t *testing.T) {
	w := stocked(t, 1)
	first := w.addJob("a", "")
	w.addJob("b", "")
	seen := first.Status
	first.Status = rayv1.RayJobStatus{}
	w.settle()
	w.expectServed()
	first.Status = seen
	w.settle()
	w.expectServed("a")
}

func TestAnEditReplacesOnlyTheStockAndAnInvalidOneNothing(t *testing.T) {
	w := stocked(t, 2)
	w.addJob("train", "")
	w.settle()
	w.wait(time.Minute)
	w.start()
	w.edit(func(spec *v1alpha1.RayClusterPoolSpec) { spec.IdleTimeoutSeconds = new(int32(600)) })
	w.pool.Labels = map[string]string{"helm.sh/chart": "pools-2"}
	w.edit(func(spec *v1alpha1.RayClusterPoolSpec) { spec.Template.Spec.Suspend = new(true) })
	w.expect(state{Warm: 2, Claimed: 1, Reason: v1alpha1.ReasonInvalidPoolSpec, Stalled: true})
	if !strings.HasPrefix(w.pool.Status.Cause, "spec.template.spec.suspend: ") {
		t.Errorf("the cause is %q", w.pool.Status.Cause)
	}
	w.edit(func(spec *v1alpha1.RayClusterPoolSpec) { spec.Template.Spec.Suspend = nil })
	w.expect(state{Warm: 2, Claimed: 1, Reason: v1alpha1.ReasonStocked, Ready: true})
	w.edit(setImage("ray:2"))
	w.expect(state{Starting: 2, Claimed: 1, Reason: starting})
}

func TestALowerLimitTakesNoClusterFromAJob(t *testing.T) {
	w := stocked(t, 3)
	w.addJob("train", "")
	w.settle()
	w.edit(func(spec *v1alpha1.RayClusterPoolSpec) { spec.MaxClusters = new(int32(0)) })
	w.expect(state{Claimed: 1, Reason: v1alpha1.ReasonFull, Ready: true})
}

func TestABrokenTemplateBacksOffAndSaysWhy(t *testing.T) {
	w := newWorld(t, 0)
	for i := range 200 {
		w.addJob(fmt.Sprint("job-", i), "")
	}
	w.settle()
	for range 60 {
		w.setCondition(rayv1.ConditionStalled, "ImagePullBackOff", w.clusters...)
		w.wait(time.Minute)
	}
	if w.created != 8+6 || !slices.Equal(w.events, []string{"ImagePullBackOff"}) {
		t.Errorf("in an hour it made %d clusters, and the events %v", w.created, w.events)
	}
	w.setCondition(rayv1.ConditionStalled, "ImagePullBackOff", w.clusters...)
	if !strings.HasSuffix(w.pool.Status.Cause, ": as the pod says") {
		t.Errorf("the cause is %q", w.pool.Status.Cause)
	}
	w.edit(setImage("ray:2"))
	for range 6 {
		w.start()
	}
	w.expect(state{Claimed: 200, Reason: v1alpha1.ReasonStocked, Ready: true})
}

func TestAStalledClusterIsReplacedUnlessItWaitsForANode(t *testing.T) {
	for reason, want := range map[string]int{"CrashLoopBackOff": 2, corev1.PodReasonUnschedulable: 1} {
		w := newWorld(t, 1)
		w.settle()
		w.setCondition(rayv1.ConditionStalled, reason, w.clusters...)
		w.expect(state{Starting: 1, Reason: reason, Stalled: true})
		if w.wait(time.Hour); w.created != want || len(w.clusters) != 1 {
			t.Errorf("%s: it made %d clusters, and has %d", reason, w.created, len(w.clusters))
		}
	}
}

func TestARefusedClusterStallsThePool(t *testing.T) {
	w := newWorld(t, 1)
	w.refusal = apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("exceeded quota"))
	w.settle()
	w.expect(state{Reason: "FailedToCreateRayCluster", Stalled: true})
}

func TestAnUnusedPoolLetsItsClustersGoUntilTheNextJob(t *testing.T) {
	w := stocked(t, 2)
	w.edit(func(spec *v1alpha1.RayClusterPoolSpec) { spec.IdleTimeoutSeconds = new(int32(600)) })
	w.wait(599 * time.Second)
	w.expect(state{Warm: 2, Reason: v1alpha1.ReasonStocked, Ready: true})
	w.wait(time.Second)
	w.expect(state{Reason: v1alpha1.ReasonIdle, Ready: true})

	w.addJob("train", "")
	w.settle()
	w.start()
	w.wait(time.Hour)
	w.finish()
	w.wait(599 * time.Second)
	w.expect(state{Warm: 2, Reason: v1alpha1.ReasonStocked, Ready: true})
	w.wait(time.Second)
	w.expect(state{Reason: v1alpha1.ReasonIdle, Ready: true})
}

func TestARestoredPoolAdoptsItsStockButNoClusterThatAJobHadOrAUserCopied(t *testing.T) {
	w := stocked(t, 3)
	w.addJob("train", "")
	w.settle()
	w.jobs, w.clusters[2].Name = nil, "mine"
	for _, cluster := range w.clusters {
		cluster.OwnerReferences = nil
	}
	w.settle()
	w.expect(state{Warm: 1, Starting: 2, Claimed: 1, Reason: starting})
	if pool.Owner(w.clusters[0]) != nil || pool.Owner(w.clusters[2]) != nil {
		t.Errorf("it adopted one of %s and %s", w.clusters[0].Name, w.clusters[2].Name)
	}
}

// Another hash would replace every warm cluster when the operator is upgraded.
func TestTheTemplatesHashIsStable(t *testing.T) {
	w := newWorld(t, 0)
	w.pool.Labels = map[string]string{rayv1.LabelKueueQueue: "team"}
	cluster := pool.NewCluster(w.pool)
	if hash := cluster.Annotations[v1alpha1.AnnotationPoolTemplate]; hash != "v1:3948bea260498d4b2161" {
		t.Errorf("the hash is %s", hash)
	}
	if cluster.Labels[rayv1.LabelKueueQueue] != "team" {
		t.Errorf("the labels are %v", cluster.Labels)
	}
}
