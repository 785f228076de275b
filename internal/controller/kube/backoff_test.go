package kube

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"github.com/remora-ray/remora/internal/model/change"
)

func (f *fixture) recordEvents() chan string {
	recorder := events.NewFakeRecorder(1000)
	f.kube.recorder = recorder
	return recorder.Events
}

func (f *fixture) service() *corev1.Service {
	service, _ := Get[corev1.Service](f.Context(), f.server, "ns", "svc")
	return service
}

func (f *fixture) setType(serviceType corev1.ServiceType) change.Write {
	after := f.service()
	after.Spec.Type = serviceType
	return change.Update(f.service(), after)
}

func newService() *corev1.Service {
	return &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "svc"}}
}

// fight runs a reconcile every 100 ms for five minutes, as the watch events of a fight would.
func (f *fixture) fight(reconcile func()) {
	for range 3000 {
		reconcile()
		f.kube.backoff.endReconcile(client.ObjectKeyFromObject(owner))
		time.Sleep(100 * time.Millisecond)
	}
}

func TestAWriteThatIsUndoneIsBackedOffAndNamed(t *testing.T) {
	nodePort := newService()
	nodePort.Spec.Type = corev1.ServiceTypeNodePort
	for warning, write := range map[string]change.Write{
		"keeps changing spec.type of Service svc back": change.UpdateUnlocked(newService(), nodePort),
		"keeps deleting Service svc":                   change.Create(newService()),
		"must be replaced again":                       change.Delete(newService(), newService()),
	} {
		synctest.Test(t, func(t *testing.T) {
			var sent int
			f := newFixture(t, interceptor.Funcs{
				Create: func(
					_ context.Context, _ client.WithWatch, _ client.Object, options ...client.CreateOption,
				) error {
					sent += 1 - len(options) // Not a dry run.
					return nil
				},
				Delete: func(context.Context, client.WithWatch, client.Object, ...client.DeleteOption) error {
					sent++
					return nil
				},
				Patch: func(
					_ context.Context, _ client.WithWatch, reply client.Object, _ client.Patch, _ ...client.PatchOption,
				) error {
					sent++
					reply.(*corev1.Service).Spec.Type = corev1.ServiceTypeNodePort
					return nil
				},
			})
			recorded := f.recordEvents()
			f.fight(func() { _ = f.kube.Do(t.Context(), owner, write) })
			// Four at once, five in the next 31 s, and then one each 30 s.
			if sent != 17 || len(recorded) == 0 || !strings.Contains(<-recorded, warning) {
				t.Errorf("%q: %d writes, %d events", warning, sent, len(recorded))
			}
		})
	}
}

func TestAnOverriddenWriteWarnsAtOnceAndHoldsUpNoOtherDecision(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sent int
		f := newFixture(t, interceptor.Funcs{
			Patch: func(
				ctx context.Context, c client.WithWatch, reply client.Object, _ client.Patch, _ ...client.PatchOption,
			) error {
				sent++
				return c.Get(ctx, client.ObjectKeyFromObject(reply), reply)
			},
		})
		recorded := f.recordEvents()
		_ = f.server.Create(t.Context(), newService())
		update := func(to corev1.ServiceType) {
			if err := f.kube.Do(t.Context(), owner, f.setType(to)); err != nil {
				t.Fatal(err)
			}
		}
		update(corev1.ServiceTypeNodePort)
		event := <-recorded
		if !strings.Contains(event, "WriteNotTaken a webhook or policy overrides spec.type of Service svc") {
			t.Error(event)
		}
		update(corev1.ServiceTypeNodePort)
		due := f.kube.backoff.endReconcile(client.ObjectKeyFromObject(owner))
		if sent != 1 || time.Until(due) != firstBackoffDelay {
			t.Errorf("%d writes, and the next in %v", sent, time.Until(due))
		}
		for range 5 {
			time.Sleep(maxRetryDelay)
			update(corev1.ServiceTypeNodePort)
		}
		time.Sleep(firstBackoffDelay)
		if update(corev1.ServiceTypeLoadBalancer); sent != 7 {
			t.Errorf("%d writes, want 7", sent)
		}
	})
}

func TestAnAnnotationThatAControllerRemovesIsBackedOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, sent := newFixture(t, interceptor.Funcs{}), 0
		recorded := f.recordEvents()
		f.fight(func() {
			live, _ := Get[corev1.ConfigMap](t.Context(), f.server, owner.Namespace, owner.Name)
			err := f.kube.Annotate(t.Context(), live, "note", "text", "example.com/keep")
			if err != nil || len(live.Finalizers) != 1 {
				t.Fatalf("%v, and the finalizers are %v", err, live.Finalizers)
			}
			if live.Annotations["note"] == "text" {
				sent, live.Annotations = sent+1, nil
				_ = f.server.Update(t.Context(), live)
			}
		})
		if sent != 17 || len(recorded) == 0 {
			t.Errorf("%d writes, %d events", sent, len(recorded))
		}
	})
}

func TestWritesThatLastAreNeverBackedOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, interceptor.Funcs{})
		recorded := f.recordEvents()
		for range 10 {
			_ = f.kube.Do(t.Context(), owner, change.Create(newService()))
			for _, to := range []corev1.ServiceType{corev1.ServiceTypeNodePort, corev1.ServiceTypeClusterIP} {
				if _ = f.kube.Do(t.Context(), owner, f.setType(to)); f.service().Spec.Type != to {
					t.Fatal("an update was backed off")
				}
			}
			_ = f.kube.Do(t.Context(), owner, change.Delete(f.service()))
		}
		time.Sleep(loopInterval + time.Second)
		if f.kube.backoff.endReconcile(client.ObjectKeyFromObject(owner)); len(recorded) > 0 ||
			len(f.kube.backoff.writes) > 0 {
			t.Errorf("%d events, and %v kept", len(recorded), f.kube.backoff.writes)
		}
	})
}

func TestWhatTheServerFillsInIsNotAnOverride(t *testing.T) {
	const sent = `{"spec": {"type": "NodePort", "gone": null, "ports": [{"port": 1, "targetPort": 0}]}}`
	for stored, want := range map[string][]string{
		`{"spec": {"type": "NodePort", "gone": "default", "ports": [{"port": 9}, {"port": 1, "targetPort": 1}]}}`: nil,
		`{"spec": {"type": "ClusterIP", "ports": [{"port": 2}]}}`: {
			"spec.ports", "spec.type",
		},
		`{}`: {"spec"},
	} {
		if got := fieldsNotStored([]byte(sent), []byte(stored), ""); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", stored, got, want)
		}
	}
}
