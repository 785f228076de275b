package raycluster

import (
	"errors"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raypod"
)

func TestASchedulerThatNeverAnswersIsNamedAndThenStallsTheCluster(t *testing.T) {
	w := newWorld(t, "")
	w.cluster.Spec.HeadGroupSpec.Template.Spec.SchedulerName = "volcano"
	w.waitOut(time.Minute)
	w.requireCause("volcano")
	w.requireCondition(rayv1.ConditionStalled, false, rayv1.ReasonNothingBlocks)
	w.waitOut(9 * time.Minute)
	w.requireCondition(rayv1.ConditionStalled, true, raypod.ReasonWaitingForScheduler)
}

func TestATransientErrorNeitherStallsAClusterNorHidesWhatDoes(t *testing.T) {
	serverError := func(change.Write) error { return apierrors.NewInternalError(errors.New("etcd is slow")) }
	w := newWorld(t, "")
	w.refuse = serverError
	w.rest()
	w.requireCause("etcd is slow")
	w.requireCondition(rayv1.ConditionStalled, false, rayv1.ReasonNothingBlocks)

	w.preexisting(&corev1.Secret{}, "c",
		&metav1.OwnerReference{Kind: rayv1.KindRayCluster, Name: "other", UID: "other"})
	w.edit(func(spec *rayv1.RayClusterSpec) { spec.AuthOptions = &rayv1.AuthOptions{Mode: rayv1.AuthModeToken} })
	w.rest()
	w.requireCondition(rayv1.ConditionStalled, true, "SecretNameCollision")
}

func TestAPodThatIsSlowWithoutAnErrorIsExplainedWithinAMinute(t *testing.T) {
	running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}
	for want, status := range map[string]corev1.PodStatus{
		"node gpu-7 has not started it": {Phase: corev1.PodPending},
		"pulling": {Phase: corev1.PodPending, ContainerStatuses: []corev1.ContainerStatus{
			{
				Name:  "ray",
				State: waiting("ContainerCreating"),
			},
		}},
		"init container download": {Phase: corev1.PodPending, InitContainerStatuses: []corev1.ContainerStatus{
			{Name: "proxy", State: running, Ready: true}, {Name: "download", State: running},
		}},
		"container proxy": {Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{
			{Name: "ray", State: running, Ready: true}, {Name: "proxy", State: running},
		}},
		"node gpu-7 may be down": {Phase: corev1.PodRunning, ContainerStatuses: []corev1.ContainerStatus{
			{Name: "ray", State: running, Ready: true},
		}},
	} {
		w := newWorld(t, "")
		w.rest()
		w.change(w.head(), func(pod *corev1.Pod) { pod.Spec.NodeName, pod.Status = "gpu-7", status })
		w.waitOut(time.Minute)
		w.requireCause(want, w.head().Name)
		w.requireCondition(rayv1.ConditionStalled, false, rayv1.ReasonNothingBlocks)
	}
}

func TestAProxyInFrontOfRayHidesNeitherItsTokenNorItsTLS(t *testing.T) {
	w := runningWorld(t, "authOptions: {}\ntlsOptions: {enabled: true}\n"+twoWorkers)
	for _, pod := range w.pods {
		w.change(pod, func(pod *corev1.Pod) {
			pod.Spec.Containers = slices.Insert(pod.Spec.Containers, 0, corev1.Container{Name: "proxy"})
		})
	}
	w.converge()
	if status := w.cluster.Status; status.AuthMode != rayv1.AuthModeToken || len(status.Warnings) > 0 {
		t.Errorf("the mode is %q, with the warnings %q", status.AuthMode, status.Warnings)
	}
}

func TestARefusalByALimitRangeNamesIt(t *testing.T) {
	w := newWorld(t, twoWorkers)
	limit := corev1.LimitRangeItem{Type: "Container", Max: corev1.ResourceList{"cpu": resource.MustParse("500m")}}
	w.limitRanges = []corev1.LimitRange{{
		ObjectMeta: metav1.ObjectMeta{Name: "small"},
		Spec:       corev1.LimitRangeSpec{Limits: []corev1.LimitRangeItem{limit}},
	}}
	w.refuse = func(write change.Write) error {
		if change.Kind(write.Object) == "Pod" {
			return forbidden("maximum cpu usage per Container is 500m, but limit is 1")
		}
		return nil
	}
	w.rest()
	w.requireCondition(rayv1.ConditionStalled, true, "FailedCreateHeadPod")
	w.requireCause("(set by LimitRange small)")
}
