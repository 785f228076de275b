package raycluster

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/utils/ptr"
	"pgregory.net/rapid"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// The waits that the tests expect of the planner.
const (
	recheckInterval = 10 * time.Second
	countsInterval  = 3 * time.Second
	startPeriod     = time.Minute
	progressTimeout = 10 * time.Minute
)

type childKey struct{ kind, name string }

func keyOf(object change.Object) childKey { return childKey{change.Kind(object), object.GetName()} }

func byKindAndName(a, b childKey) int {
	return cmp.Or(cmp.Compare(a.kind, b.kind), cmp.Compare(a.name, b.name))
}

func podsThat(pods []*corev1.Pod, match func(*corev1.Pod) bool) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(pod *corev1.Pod) bool { return !match(pod) })
}

func count[T any](items []T, match func(T) bool) int {
	return len(items) - len(slices.DeleteFunc(slices.Clone(items), match))
}

func terminating(pod *corev1.Pod) bool { return pod.DeletionTimestamp != nil }

func activePods(pods []*corev1.Pod) []*corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), terminating)
}

func ready(pod *corev1.Pod) bool { return !terminating(pod) && !raypod.Dead(pod) && raypod.Ready(pod) }

func usesToken(pod *corev1.Pod) bool {
	env := rayspec.FindEnv(raypod.MainContainer(pod).Env, rayspec.EnvAuthMode)
	return env != nil && env.Value == "token"
}

func wantsSuspension(cluster *rayv1.RayCluster) bool { return ptr.Deref(cluster.Spec.Suspend, false) }

func hasKeyClaim(cluster *rayv1.RayCluster) bool {
	return meta.IsStatusConditionTrue(cluster.Status.Conditions, rayv1.ConditionRedisKeysClaimed)
}

func isPending(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodPending }

func waiting(reason string) corev1.ContainerState {
	return corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason}}
}

// pick draws one of some values.
func pick[T any](t *rapid.T, label string, values ...T) T {
	return rapid.SampledFrom(values).Draw(t, label)
}
