package kube

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/remora-ray/remora/internal/model/change"
)

var (
	owner        = &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "owner"}}
	errLostReply = errors.New("connection reset")
)

// fixture is an API server, and a cache that shows it only after catchUp.
type fixture struct {
	client.Reader
	*testing.T
	server client.Client
	kube   *Client
}

func newFixture(t *testing.T, faults interceptor.Funcs) *fixture {
	server := fake.NewClientBuilder().WithObjects(owner.DeepCopy()).Build()
	f := &fixture{T: t, server: server}
	f.kube = newClient(f, server, interceptor.NewClient(server, faults), nil)
	f.catchUp()
	return f
}

func (f *fixture) catchUp() {
	f.Reader = fake.NewClientBuilder().WithObjects(owner.DeepCopy()).WithLists(f.pods()).Build()
}

func (f *fixture) pods() *corev1.PodList {
	var pods corev1.PodList
	if err := f.server.List(f.Context(), &pods); err != nil {
		f.Fatal(err)
	}
	return &pods
}

func (f *fixture) requireCaughtUp(want bool, when string) {
	f.Helper()
	got, err := f.kube.guard.settlePendingWrites(f.Context(), client.ObjectKeyFromObject(owner))
	if got != want || err != nil {
		f.Fatalf("%s: caught up is %t, %v", when, got, err)
	}
}

func newPod() change.Write {
	return change.Create(&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "ns", GenerateName: "pod-", Labels: map[string]string{"ray.io/node-type": "head"},
		},
	})
}
