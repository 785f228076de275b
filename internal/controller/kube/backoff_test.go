package kube

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/dependent"
)

func (l *lab) recordEvents() chan string {
	recorder := events.NewFakeRecorder(1000)
	l.kube.recorder = recorder
	return recorder.Events
}

func (l *lab) service() *corev1.Service {
	service, _ := Get[corev1.Service](l.Context(), l.server, "ns", "svc")
	return service
}

func (l *lab) setType(serviceType corev1.ServiceType) change.Write {
	after := l.service()
	after.Spec.Type = serviceType
	return change.Update(l.service(), after)
}

func newService() *corev1.Service {
	return &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "svc"}}
}

// fight runs a pass every 100 ms for five minutes, as the watch events of a fight would.
func (l *lab) fight(pass func()) {
	for range 3000 {
		pass()
		l.kube.repeats.endPass(client.ObjectKeyFromObject(owner))
		time.Sleep(100 * time.Millisecond)
	}
}

func TestAWriteThatIsUndoneIsBackedOffAndNamed(t *testing.T) {
	nodePort := newService()
	nodePort.Spec.Type = corev1.ServiceTypeNodePort
	for warning, write := range map[string]change.Write{
		"keeps changing spec.type of Service svc back": change.Patch(newService(), nodePort),
		"keeps deleting Service svc":                   change.Create(newService()),
		"must be replaced again":                       change.Delete(newService(), newService()),
	} {
		synctest.Test(t, func(t *testing.T) {
			var sent int
			l := newLab(t, interceptor.Funcs{
				Create: func(_ context.Context, _ client.WithWatch, _ client.Object, options ...client.CreateOption) error {
					sent += 1 - len(options) // Not a dry run.
					return nil
				},
				Delete: func(context.Context, client.WithWatch, client.Object, ...client.DeleteOption) error {
					sent++
					return nil
				},
				Patch: func(_ context.Context, _ client.WithWatch, reply client.Object, _ client.Patch, _ ...client.PatchOption) error {
					sent++
					reply.(*corev1.Service).Spec.Type = corev1.ServiceTypeNodePort
					return nil
				},
			})
			recorded := l.recordEvents()
			l.fight(func() { _ = l.kube.Do(t.Context(), owner, write) })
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
		l := newLab(t, interceptor.Funcs{Patch: func(ctx context.Context, c client.WithWatch, reply client.Object, _ client.Patch, _ ...client.PatchOption) error {
			sent++
			return c.Get(ctx, client.ObjectKeyFromObject(reply), reply)
		}})
		recorded := l.recordEvents()
		_ = l.server.Create(t.Context(), newService())
		update := func(to corev1.ServiceType) {
			if err := l.kube.Do(t.Context(), owner, l.setType(to)); err != nil {
				t.Fatal(err)
			}
		}
		update(corev1.ServiceTypeNodePort)
		if event := <-recorded; !strings.Contains(event, "WriteNotTaken a webhook or policy overrides spec.type of Service svc") {
			t.Error(event)
		}
		update(corev1.ServiceTypeNodePort)
		if due := l.kube.repeats.endPass(client.ObjectKeyFromObject(owner)); sent != 1 || time.Until(due) != firstHold {
			t.Errorf("%d writes, and the next in %v", sent, time.Until(due))
		}
		for range 5 {
			time.Sleep(lastRetry)
			update(corev1.ServiceTypeNodePort)
		}
		time.Sleep(firstHold)
		if update(corev1.ServiceTypeLoadBalancer); sent != 7 {
			t.Errorf("%d writes, want 7", sent)
		}
	})
}

func TestAnAnnotationThatAControllerRemovesIsBackedOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, sent := newLab(t, interceptor.Funcs{}), 0
		recorded := l.recordEvents()
		l.fight(func() {
			live, _ := Get[corev1.ConfigMap](t.Context(), l.server, owner.Namespace, owner.Name)
			if err := l.kube.Annotate(t.Context(), live, "note", "text", "example.com/keep"); err != nil || len(live.Finalizers) != 1 {
				t.Fatalf("%v, and the finalizers are %v", err, live.Finalizers)
			}
			if live.Annotations["note"] == "text" {
				sent, live.Annotations = sent+1, nil
				_ = l.server.Update(t.Context(), live)
			}
		})
		if sent != 17 || len(recorded) == 0 {
			t.Errorf("%d writes, %d events", sent, len(recorded))
		}
	})
}

func TestWritesThatTakeAreNeverHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLab(t, interceptor.Funcs{})
		recorded := l.recordEvents()
		for range 10 {
			_ = l.kube.Do(t.Context(), owner, change.Create(newService()))
			for _, to := range []corev1.ServiceType{corev1.ServiceTypeNodePort, corev1.ServiceTypeClusterIP} {
				if _ = l.kube.Do(t.Context(), owner, l.setType(to)); l.service().Spec.Type != to {
					t.Fatal("an update was held")
				}
			}
			_ = l.kube.Do(t.Context(), owner, change.Delete(l.service()))
		}
		time.Sleep(loopInterval + time.Second)
		if l.kube.repeats.endPass(client.ObjectKeyFromObject(owner)); len(recorded) > 0 || len(l.kube.repeats.writes) > 0 {
			t.Errorf("%d events, and %v kept", len(recorded), l.kube.repeats.writes)
		}
	})
}

func TestWhatTheServerFillsInIsNotAnOverride(t *testing.T) {
	const sent = `{"spec": {"type": "NodePort", "gone": null, "ports": [{"port": 1, "targetPort": 0}]}}`
	for stored, want := range map[string][]string{
		`{"spec": {"type": "NodePort", "gone": "default", "ports": [{"port": 9}, {"port": 1, "targetPort": 1}]}}`: nil,
		`{"spec": {"type": "ClusterIP", "ports": [{"port": 2}]}}`:                                                 {"spec.ports", "spec.type"},
		`{}`: {"spec"},
	} {
		if got := fieldsNotTaken([]byte(sent), []byte(stored), ""); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", stored, got, want)
		}
	}
}

func TestAPodThatLosesItsLabelsInAdmissionIsDeletedAndNotMadeAgain(t *testing.T) {
	var created int
	dropping, deletesFail := true, true
	l := newLab(t, interceptor.Funcs{
		Create: func(ctx context.Context, c client.WithWatch, pod client.Object, options ...client.CreateOption) error {
			if created += 1 - len(options); dropping {
				pod.SetLabels(nil)
			}
			return c.Create(ctx, pod, options...)
		},
		Delete: func(ctx context.Context, c client.WithWatch, pod client.Object, _ ...client.DeleteOption) error {
			if deletesFail {
				return errLostReply
			}
			return c.Delete(ctx, pod)
		},
	})
	batch := slices.Repeat([]change.Write{newPod()}, 4)
	for range 3 {
		_, err := l.kube.DoBatch(t.Context(), owner, batch)
		if deletesFail = false; !change.Lasting(err) || !strings.Contains(err.Error(), "label ray.io/node-type") {
			t.Fatal(err)
		}
	}
	if left := len(l.pods().Items); created != 1 || left != 0 {
		t.Errorf("%d pods made, and %d left", created, left)
	}
	dropping = false
	if done, err := l.kube.DoBatch(t.Context(), owner, batch[:1]); done != 1 {
		t.Errorf("once admission is mended: %v", err)
	}
}

func TestAnErrorOfTheServerStallsOnlyOnceItHasLasted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLab(t, interceptor.Funcs{Create: func(context.Context, client.WithWatch, client.Object, ...client.CreateOption) error {
			return apierrors.NewInternalError(errors.New("failed calling webhook"))
		}})
		reconciler := Reconciler(l.kube, func(ctx context.Context, _ *corev1.ConfigMap) (time.Time, error) {
			return time.Time{}, l.kube.Do(ctx, owner, change.Create(newService()))
		}, nil)
		for start := time.Now(); time.Since(start) < 2*persistentAfter; time.Sleep(lastRetry) {
			_, err := reconciler.Reconcile(t.Context(), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(owner)})
			if err == nil || change.Lasting(err) != (time.Since(start) > persistentAfter) {
				t.Fatalf("after %v, lasting is %t: %v", time.Since(start), change.Lasting(err), err)
			}
		}
	})
}

func TestAnOrphanIsNotGivenToAnOwnerThatIsGone(t *testing.T) {
	for name, adopted := range map[string]bool{owner.Name: true, "deleted": false} {
		l, desired := newLab(t, interceptor.Funcs{}), newService()
		_ = l.server.Create(t.Context(), newService())
		desired.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: name, Controller: new(true)}}
		err := l.kube.Do(t.Context(), owner, dependent.Adopt(l.service(), desired))
		if IsStale(err) == adopted || (len(l.service().OwnerReferences) == 1) != adopted {
			t.Errorf("owner %s: %v, and the owners are %v", name, err, l.service().OwnerReferences)
		}
	}
}

func TestANamespacesCensusGoesWithItsLastObject(t *testing.T) {
	l, request := newLab(t, interceptor.Funcs{}), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(owner)}
	l.Reader = l.server
	reconciler := Reconciler(l.kube, func(context.Context, *corev1.ConfigMap) (time.Time, error) { return time.Time{}, nil }, nil)
	for _, exists := range []bool{true, false} {
		_, err := reconciler.Reconcile(t.Context(), request)
		if _, kept := l.kube.censuses.Load("ns"); err != nil || kept != exists {
			t.Errorf("while the object's existence is %t, the census's is %t: %v", exists, kept, err)
		}
		_ = l.server.Delete(t.Context(), owner.DeepCopy())
	}
}
