package integration

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

const (
	overriddenPort = 1
	// forever is the outage of a node that nobody removes.
	forever time.Duration = 0
)

// thirdParties are the webhooks, clients and nodes that change our objects.
type thirdParties struct {
	// Each webhook acts while it has a hook, which it calls whenever it has changed something.
	mesh, labelDropper, overrider atomic.Pointer[func()]
	// stranded are the pods of nodes that stay dead.
	stranded      []corev1.Pod
	nodeSafeUntil time.Time
}

func (s *faultSuite) startWebhooks() {
	var counter atomic.Int64
	MutateCreates(s.env, func(pod *corev1.Pod) {
		if hit := s.thirdParties.mesh.Load(); hit != nil && !hasProxy(*pod) {
			slices.Reverse(pod.Spec.Containers)
			InjectProxy(pod)
			(*hit)()
		}
		hit := s.thirdParties.labelDropper.Load()
		if hit != nil && pod.Labels[rayv1.LabelNodeType] == rayv1.NodeTypeWorker {
			delete(pod.Labels, rayv1.LabelCluster)
			(*hit)()
		}
	})
	MutateWrites(s.env, func(service *corev1.Service) {
		hit := s.thirdParties.overrider.Load()
		if hit != nil && service.Labels[labelForeign] == "" && len(service.Spec.Ports) > 0 {
			service.Spec.Ports[0].TargetPort = intstr.FromInt32(overriddenPort)
			metav1.SetMetaDataAnnotation(&service.ObjectMeta, "policy.example/seen",
				strconv.FormatInt(counter.Add(1), 10))
			(*hit)()
		}
	})
}

func hasProxy(pod corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == ProxyContainer })
}

// enableWebhook lets a webhook act for a while. It returns a count of its changes.
func (s *faultSuite) enableWebhook(webhook *atomic.Pointer[func()], longest time.Duration, hit func()) *atomic.Int32 {
	var changes atomic.Int32
	hook := func() {
		if changes.Add(1) == 1 {
			hit()
		}
	}
	if duration := s.duration(longest); webhook.CompareAndSwap(nil, &hook) {
		s.after(duration, func() { webhook.Store(nil) })
	}
	return &changes
}

func (s *faultSuite) injectProxies(hit func()) {
	s.enableWebhook(&s.thirdParties.mesh, 5*time.Second, hit)
}
func (s *faultSuite) dropLabels(hit func()) {
	s.enableWebhook(&s.thirdParties.labelDropper, 2*time.Second, hit)
}

// overrideServices also touches one Service, so that the operator has something to correct.
func (s *faultSuite) overrideServices(hit func()) {
	const longest, fewWrites = 3 * time.Second, 60
	writes := s.enableWebhook(&s.thirdParties.overrider, longest, hit)
	touch := client.RawPatch(types.MergePatchType,
		[]byte(`{"metadata": {"annotations": {"policy.example/seen": "0"}}}`))
	service, err := harness.TryGet[corev1.Service](s.env.Namespace, elasticCluster+"-head-svc")
	if err == nil && service.Labels[labelForeign] == "" { // One that only holds the name must stay as it is.
		_ = s.env.Client.Patch(s.env.T.Context(), service, touch)
	}
	s.after(longest, func() {
		if writes.Load() > fewWrites {
			s.env.T.Errorf("Services were written %d times while a webhook overrode them", writes.Load())
		}
	})
}

// pickPods returns up to n of the pods that match and are not being deleted.
func (s *faultSuite) pickPods(n int, match func(corev1.Pod) bool) []corev1.Pod {
	var list corev1.PodList
	s.env.Must(s.node.cache.List(s.env.T.Context(), &list))
	pods := slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool {
		return pod.Labels[labelForeign] != "" || pod.DeletionTimestamp != nil || !match(pod)
	})
	slices.SortFunc(pods, func(a, b corev1.Pod) int { return strings.Compare(a.Name, b.Name) })
	choice := s.faults.Int()
	if len(pods) == 0 {
		return nil
	}
	return slices.Concat(pods[choice%len(pods):], pods)[:min(n, len(pods))]
}

func (s *faultSuite) restartProxy(hit func()) {
	pods := s.pickPods(10, hasProxy)
	for _, pod := range pods {
		s.node.locked(func() { s.node.proxyRestarts[pod.UID]++ })
	}
	if len(pods) > 0 {
		hit()
	}
}

// writeAsOldClient resizes a cluster as Kueue does, or sends it whole, through KubeRay's types.
func (s *faultSuite) writeAsOldClient(hit func()) {
	write, replicas := PatchAsOldClient[rayv1.RayCluster], int32(s.faults.IntN(6))
	if s.faults.IntN(2) == 0 {
		write = UpdateAsOldClient[rayv1.RayCluster]
	}
	// What the operator has never seen, it cannot put back.
	if harness.Get[rayv1.RayCluster](s.env.Namespace, elasticCluster).Status.ObservedGeneration > 0 {
		write(s.env, elasticCluster, func(cluster *rayv1.RayCluster) {
			cluster.Spec.WorkerGroupSpecs[0].Replicas = &replicas
		})
		hit()
	}
}

// killNode takes a few running pods down with their node, and evicts them as Kubernetes does. They
// stay until the node is removed, after the outage.
func (s *faultSuite) killNode(outage time.Duration, hit func()) {
	pods := s.pickPods(3, func(pod corev1.Pod) bool {
		// By design, a head with keys in Redis waits for an administrator.
		needsHelp := pod.Annotations[rayv1.AnnotationStorageNamespace] != "" &&
			pod.Labels[rayv1.LabelNodeType] != rayv1.NodeTypeWorker
		return harness.PodReady(&pod) && (outage != forever || !needsHelp) && !s.hasUnrecordedKeys(&pod)
	})
	if outage == forever && time.Now().Before(s.thirdParties.nodeSafeUntil) {
		return
	}
	var stranded []corev1.Pod
	for _, pod := range pods {
		if pod.Labels[rayv1.LabelNodeType] == rayv1.NodeTypeHead {
			s.history.recordHeadLoss(pod.Labels[rayv1.LabelCluster])
		}
		if s.env.bindToDeadNode(&pod) == nil {
			stranded = append(stranded, pod)
		}
	}
	if len(stranded) == 0 {
		return
	}
	hit()
	s.after(500*time.Millisecond, func() { s.deletePods(stranded) })
	if outage == forever {
		s.thirdParties.stranded = append(s.thirdParties.stranded, stranded...)
		s.thirdParties.nodeSafeUntil = time.Now().Add(40 * time.Second) // Or all jobs would only wait.
	} else {
		s.after(outage, func() { s.removeDeadNode(stranded) })
	}
}

func (s *faultSuite) removeDeadNode(pods []corev1.Pod) {
	s.deletePods(pods, client.GracePeriodSeconds(0))
}

func (s *faultSuite) deletePods(pods []corev1.Pod, options ...client.DeleteOption) {
	for _, pod := range pods {
		// It fails if the pod has gone, or has a successor of its name.
		_ = s.env.Client.Delete(s.env.T.Context(), &pod, append(options, client.Preconditions{UID: &pod.UID})...)
	}
}

// occupyName has a foreign object hold the name of a child for a while, and requires that it is left alone.
func (s *faultSuite) occupyName(hit func()) {
	named := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Name: name, Labels: map[string]string{labelForeign: "yes"}}
	}
	service := func(name string) *corev1.Service {
		return &corev1.Service{ObjectMeta: named(name), Spec: corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone}}
	}
	nextJob, ctx := fmt.Sprint("job", s.jobs+1), s.env.T.Context()
	job := &batchv1.Job{ObjectMeta: named(nextJob)}
	job.Spec.Template.Spec = corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "a", Image: "a"}},
	}
	foreignObjects := []client.Object{
		job, service(nextJob + "-head-svc"),
		service(elasticCluster + "-head-svc"), service(siteService + "-head-svc"),
		service(siteService + "-serve-svc"),
	}
	foreign, duration := foreignObjects[s.faults.IntN(len(foreignObjects))], s.duration(3*time.Second)
	held, err := harness.TryGet[corev1.Service](s.env.Namespace, foreign.GetName())
	if err == nil && metav1.GetControllerOf(held) != nil {
		_ = s.env.Client.Delete(ctx, held)
	}
	if s.env.Client.Create(ctx, foreign) != nil {
		return // The operator was quicker.
	}
	hit()
	s.after(duration, func() {
		unchanged := client.Preconditions{ResourceVersion: new(foreign.GetResourceVersion())}
		err := s.env.Client.Delete(ctx, foreign, unchanged,
			client.PropagationPolicy(metav1.DeletePropagationBackground))
		if err != nil {
			s.env.T.Errorf("a foreign object was not left alone: %v", err)
		}
	})
}

// checkChangesUndone requires that the operator has undone what third parties changed.
func (s *faultSuite) checkChangesUndone() error {
	spec := harness.Get[rayv1.RayCluster](s.env.Namespace, elasticCluster).Spec
	if spec.IdleShutdown == nil || spec.WorkerGroupSpecs[0].DisruptionBudget == nil {
		return errors.New("RayCluster " + elasticCluster + " has lost a setting")
	}
	var services corev1.ServiceList
	s.env.Must(s.env.Client.List(s.env.T.Context(), &services, withoutForeign()))
	for _, service := range services.Items {
		// A finished job's Service is no longer looked after.
		ofJob := service.Labels[rayv1.LabelOriginatedKind] == rayv1.KindRayJob
		if !ofJob && service.Spec.Ports[0].TargetPort.IntValue() == overriddenPort {
			return fmt.Errorf("the port of Service %s is still overridden", service.Name)
		}
	}
	return nil
}
