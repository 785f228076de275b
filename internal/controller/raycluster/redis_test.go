package raycluster

import (
	"fmt"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

const prodKeys = "gcsFaultToleranceOptions: {redisAddress: 'redis:6379', externalStorageNamespace: prod}\n"

// beside returns another cluster in the same namespace, and lets each see the other.
func (w *world) beside(fields string) *world {
	other := newWorld(w.t, fields)
	other.cluster.Name, other.cluster.UID, other.now = "other", "9876543210", w.now
	w.neighbours, other.neighbours = []*world{other}, []*world{w}
	return other
}

func (w *world) deleteCluster() { w.cluster.DeletionTimestamp = new(metav1.NewTime(w.now)) }

func (w *world) gone() bool {
	return w.cluster.DeletionTimestamp != nil && len(w.cluster.Finalizers) == 0
}

func TestTwoHeadsNeverShareKeys(t *testing.T) {
	first := runningWorld(t, prodKeys)
	second := first.beside(prodKeys + twoWorkers)
	second.rest()
	second.requireNewPods(0)
	second.requireCondition(rayv1.ConditionStalled, true, "RedisKeysInUse")
	second.requireCause("RayCluster c ", "prod")

	first.evict(first.head()) // The keys stay the first one's while it replaces its head.
	first.reap()
	second.rest()
	second.requireNewPods(0)
	first.converge()
	first.requireNewPods(1)

	first.edit(suspend(new(true)))
	first.converge()
	second.converge()
	second.requireCondition(rayv1.ConditionReady, true, rayv1.ReasonAllPodsReady)
}

func TestKeysAreKeptWhileAnotherClusterUsesThem(t *testing.T) {
	for name, arrange := range map[string]func(user *world){
		"it runs":         func(*world) {},
		"it is suspended": func(user *world) { user.edit(suspend(new(true))); user.converge() },
		"only its head still does": func(user *world) {
			user.edit(func(spec *rayv1.RayClusterSpec) {
				spec.GcsFaultToleranceOptions.ExternalStorageNamespace = "new"
			})
		},
	} {
		w := runningWorld(t, prodKeys)
		user := w.beside(prodKeys)
		user.neighbours = nil // As under KubeRay, which starts both heads.
		user.converge()
		arrange(user)

		w.deleteCluster()
		w.rest()
		w.reap()
		if w.rest(); w.cleanupJob() != nil || !w.gone() ||
			!strings.Contains(w.events[len(w.events)-1].Note, "RayCluster other") {
			t.Errorf("%s: made a Job: %t; events %v", name, w.cleanupJob() != nil, w.events)
		}
	}
}

func TestSharedKeysAreClearedOnceAllTheirUsersAreDeletedAndHaveStopped(t *testing.T) {
	w := runningWorld(t, prodKeys)
	user := w.beside(prodKeys)
	user.neighbours = nil
	user.converge()
	w.rest()
	w.requireWarning("RayCluster other")

	w.deleteCluster()
	user.deleteCluster()
	w.rest()
	w.reap()
	if w.rest(); w.cleanupJob() != nil || w.gone() {
		t.Fatal("it did not wait for the other head")
	}
	user.pods = nil
	if w.waitOut(time.Minute); w.cleanupJob() == nil {
		t.Error("nobody clears the keys")
	}
}

func TestNoHeadStartsOnKeysThatAreBeingCleared(t *testing.T) {
	old := runningWorld(t, prodKeys)
	old.deleteCluster()
	old.rest()
	old.reap()
	old.rest()
	w := old.beside(prodKeys)
	w.rest()
	w.requireNewPods(0)
	w.requireCondition(rayv1.ConditionStalled, false, rayv1.ReasonNothingBlocks)

	old.endCleanup(batchv1.JobComplete)
	old.rest()
	w.converge()
	w.requireNewPods(1)
}

func TestTheSamePrefixInAnotherRedisBlocksNothing(t *testing.T) {
	w := runningWorld(t, prodKeys)
	other := w.beside(strings.Replace(prodKeys, "redis:6379", "spare:6379", 1))
	other.converge()
	other.requireNewPods(1)
	w.deleteCluster()
	w.rest()
	w.reap()
	if w.rest(); w.cleanupJob() == nil {
		t.Error("the keys are left behind")
	}
}

func TestAProxyInTheCleanupPodHoldsUpNoDeletion(t *testing.T) {
	for _, code := range []int32{0, 1} {
		w := deletedRedisCluster(t)
		w.rest()
		w.reap()
		w.rest()
		w.cleanupExitCode = &code // The Job stays active, as the proxy goes on running.
		if w.waitOut(recheckInterval); !w.gone() || w.events[len(w.events)-1].Warning != (code != 0) {
			t.Errorf("exit code %d: finalizers %v, events %v", code, w.cluster.Finalizers, w.events)
		}
	}
}

func (w *world) moveTo(namespace string) {
	w.cluster.Namespace = namespace
	for _, pod := range w.pods {
		w.change(pod, func(pod *corev1.Pod) { pod.Namespace = namespace })
	}
}

func (w *world) takeAddressFrom(secret string) {
	from := &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: secret}, Key: "address"}
	w.cluster.Annotations = map[string]string{
		rayv1.AnnotationFaultTolerance: "true", rayv1.AnnotationStorageNamespace: "prod",
	}
	w.cluster.Spec.HeadGroupSpec.Template.Spec.Containers[0].Env = []corev1.EnvVar{
		{Name: "RAY_REDIS_ADDRESS", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: from}},
	}
}

func TestAddressesFromDifferentSecretsBlockNoHeadAndClearNoKeys(t *testing.T) {
	first := newWorld(t, "")
	first.takeAddressFrom("one")
	first.converge()
	second := first.beside("")
	second.takeAddressFrom("one")
	second.rest()
	second.requireCondition(rayv1.ConditionStalled, true, rayv1.ReasonRedisKeysInUse)
	second.takeAddressFrom("two")
	second.rest()
	second.requireNewPods(1)
	second.requireWarning("RayCluster c ")

	first.deleteCluster()
	first.rest()
	first.reap()
	if first.rest(); first.cleanupJob() != nil || !first.gone() {
		t.Error("keys that may be the other's are cleared")
	}
}

func TestAnotherNamespacesClusterIsNeverNamed(t *testing.T) {
	const fields = "gcsFaultToleranceOptions: {redisAddress: redis.shared, externalStorageNamespace: prod}\n"
	for name, arrange := range map[string]func(w, other *world){
		"it runs":          func(_, _ *world) {},
		"its node is dead": func(w, other *world) { other.evict(other.head()); w.now = w.now.Add(time.Hour) },
		"it has no head":   func(_, other *world) { other.pods = nil },
		"it is deleted":    func(_, other *world) { other.pods = nil; other.deleteCluster() },
		"both run":         func(w, other *world) { w.neighbours = nil; w.converge(); w.neighbours = []*world{other} },
		"this one is ended": func(w, _ *world) {
			w.rest()
			w.deleteCluster()
			w.events, w.cluster.Status.Cause = nil, ""
		},
	} {
		w := newWorld(t, fields)
		other := w.beside(fields)
		other.cluster.Name, other.cluster.Namespace = "hidden-name", "hidden-team"
		other.converge()
		arrange(w, other)
		w.reconcile()
		shown := fmt.Sprint(w.cluster.Status, w.events)
		if strings.Contains(shown, "hidden") || !strings.Contains(shown, "another namespace") {
			t.Errorf("%s: %q, %q, %v", name, w.cluster.Status.Cause, w.cluster.Status.Warnings, w.events)
		}
	}
}

func TestKeysAreKeptUnderAHeadThatTheClusterHadNotAdopted(t *testing.T) {
	w := restoredWhole(runningWorld(t, prodKeys))
	w.deleteCluster()
	for busy := true; busy && !w.gone(); {
		busy = w.reconcile()
	}
	if w.cleanupJob() != nil || !w.gone() {
		t.Errorf("made a Job: %t; finalizers %v", w.cleanupJob() != nil, w.cluster.Finalizers)
	}
}
