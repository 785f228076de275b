package raywatch_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/raywatch"
	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

func lookupIn(objects ...client.Object) raywatch.Lookup {
	reader := fake.NewClientBuilder().WithObjects(objects...).Build()
	return raywatch.Lookup{Cache: reader, Live: reader, Pods: func(namespace, cluster string) (pods []*corev1.Pod) {
		for _, object := range objects {
			pod, ok := object.(*corev1.Pod)
			if ok && pod.Namespace == namespace && pod.Labels[rayv1.LabelCluster] == cluster {
				pods = append(pods, pod)
			}
		}
		return pods
	}}
}

func TestOnlyTheClustersOwnLiveHeadIsDialled(t *testing.T) {
	const none = "RayCluster c has no running head pod"
	for want, edits := range map[string][]func(*corev1.Service, *corev1.Pod){
		"[fd00::1]:9000": {
			func(*corev1.Service, *corev1.Pod) {},
			func(s *corev1.Service, _ *corev1.Pod) {
				s.Spec.Type, s.Spec.ClusterIP, s.Spec.ExternalName = corev1.ServiceTypeExternalName, "",
					"elsewhere.example"
			},
		},
		"10.96.0.9:9000": {func(s *corev1.Service, _ *corev1.Pod) { s.Spec.ClusterIP = "10.96.0.9" }},
		"[fd00::1]:9001": {
			func(s *corev1.Service, _ *corev1.Pod) { s.Name = "other" },
			func(s *corev1.Service, _ *corev1.Pod) { s.Spec.ClusterIP, s.Spec.Selector = "10.96.0.9", nil },
			func(s *corev1.Service, p *corev1.Pod) {
				s.Spec.Ports, p.Annotations = nil, map[string]string{rayv1.AnnotationMainContainer: "ray"}
				p.Spec.Containers = append([]corev1.Container{{Name: "proxy"}}, p.Spec.Containers...)
			},
			func(s *corev1.Service, _ *corev1.Pod) { s.Spec.ClusterIP, s.Spec.Ports = "10.96.0.9", nil },
		},
		"[fd00::1]:8265": {
			func(s *corev1.Service, p *corev1.Pod) { s.Spec.Ports, p.Spec.Containers[0].Ports = nil, nil },
		},
		"10.0.0.1:9000": {func(s *corev1.Service, p *corev1.Pod) {
			s.Spec.IPFamilies, p.Status.PodIPs = []corev1.IPFamily{corev1.IPv4Protocol},
				[]corev1.PodIP{{IP: "fd00::1"}, {IP: "10.0.0.1"}}
		}},
		none: {
			func(_ *corev1.Service, p *corev1.Pod) { p.OwnerReferences[0].UID = "an earlier cluster" },
			func(_ *corev1.Service, p *corev1.Pod) { p.OwnerReferences = nil },
			func(_ *corev1.Service, p *corev1.Pod) { p.Labels[rayv1.LabelNodeType] = "worker" },
			func(_ *corev1.Service, p *corev1.Pod) { p.Status.PodIP = "" },
			func(_ *corev1.Service, p *corev1.Pod) { p.Status.Phase = corev1.PodFailed },
			func(_ *corev1.Service, p *corev1.Pod) {
				p.DeletionTimestamp, p.Finalizers = new(metav1.Now()), []string{"a/b"}
			},
		},
	} {
		for i, edit := range edits {
			service := &corev1.Service{
				ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: cluster.Service},
				Spec: corev1.ServiceSpec{
					ClusterIP: corev1.ClusterIPNone, Ports: []corev1.ServicePort{{Name: "dashboard", Port: 9000}},
				},
			}
			service.Spec.Selector = map[string]string{rayv1.LabelCluster: "c"}
			head := &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{
					Namespace: "ns", Name: "head",
					Labels:          map[string]string{rayv1.LabelCluster: "c", rayv1.LabelNodeType: "head"},
					OwnerReferences: []metav1.OwnerReference{{UID: cluster.UID, Controller: new(true)}},
				},
				Spec: corev1.PodSpec{
					Containers: []corev1.Container{
						{Name: "ray", Ports: []corev1.ContainerPort{{Name: "dashboard", ContainerPort: 9001}}},
					},
				},
				Status: corev1.PodStatus{PodIP: "fd00::1"},
			}
			edit(service, head)
			got, err := lookupIn(service, head).Resolve(t.Context(), cluster)
			if err != nil {
				got = err.Error()
			}
			if got != want {
				t.Errorf("case %d: got %s, want %s", i, got, want)
			}
		}
	}
}

func TestAHeadOnADeadNodeIsNotReachedThroughTheService(t *testing.T) {
	head := func(name, ip string) *corev1.Pod {
		return &corev1.Pod{Status: corev1.PodStatus{PodIP: ip}, ObjectMeta: metav1.ObjectMeta{
			Namespace: "ns", Name: name,
			Labels:          map[string]string{rayv1.LabelCluster: "c", rayv1.LabelNodeType: "head"},
			OwnerReferences: []metav1.OwnerReference{{UID: cluster.UID, Controller: new(true)}},
		}}
	}
	stranded := head("old", "10.0.0.1")
	stranded.DeletionTimestamp, stranded.Finalizers = new(metav1.Now()), []string{"a/b"}
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{
		Namespace: "ns", Name: cluster.Service,
	}, Spec: corev1.ServiceSpec{
		ClusterIP: "10.96.0.9", PublishNotReadyAddresses: true,
		Ports:    []corev1.ServicePort{{Name: "dashboard", Port: 80}},
		Selector: map[string]string{rayv1.LabelCluster: "c"},
	}}
	got, err := lookupIn(service, stranded, head("new", "10.0.0.2")).Resolve(t.Context(), cluster)
	if got != "10.0.0.2:8265" {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestAMissingSecretOrKeyIsNamed(t *testing.T) {
	lookup := lookupIn(
		&corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: "good"},
			Data:       map[string][]byte{rayv1.AuthTokenKey: []byte("the token")},
		},
		&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "empty"}},
	)
	for name, want := range map[string]string{
		"good": "the token", "empty": "empty has no auth_token", "absent": `"absent" not found`,
	} {
		got, err := lookup.ReadToken(t.Context(),
			rayquery.Cluster{Token: rayspec.TokenSource{Keys: name + "/auth_token"}})
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestOnlyAServicesNameGoesIntoTheOperatorsURLs(t *testing.T) {
	for name, want := range map[string]string{
		"mine": "mine", "theirs.other-team.svc/": "c-head-svc", "../../secrets?": "c-head-svc",
		"https:mine": "c-head-svc",
	} {
		object := &rayv1.RayCluster{ObjectMeta: metav1.ObjectMeta{Name: "c"}}
		object.Spec.HeadGroupSpec.HeadService = &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: name}}
		if got := rayquery.ClusterOf(object).Service; got != want {
			t.Errorf("%q gives %q, want %q", name, got, want)
		}
	}
}
