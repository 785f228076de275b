package dependent

import (
	"errors"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
)

func service(t *testing.T, text string) *corev1.Service {
	t.Helper()
	s := &corev1.Service{}
	if err := yaml.UnmarshalStrict([]byte(text), s); err != nil {
		t.Fatal(err)
	}
	s.Name, s.OwnerReferences = "svc", []metav1.OwnerReference{{UID: "owner", Controller: new(true)}}
	return s
}

// stored is a Service that was created from one text and then became another on the server.
func stored(t *testing.T, createdFrom, now string) *corev1.Service {
	t.Helper()
	live := service(t, now)
	if createdFrom != "" {
		keysOf(service(t, createdFrom)).record(live)
	}
	return live
}

func TestSyncOfAService(t *testing.T) {
	const port = "{name: a, port: 1, protocol: TCP, targetPort: 1"
	const nodePorts = "ports: [" + port + ", nodePort: 30000}]"
	for name, c := range map[string]struct{ createdFrom, live, desired, want string }{
		"what the server filled in is no difference": {
			createdFrom: "spec: {type: NodePort, ports: [{name: a, port: 1}]}",
			live:        "spec: {type: NodePort, clusterIP: 10.0.0.1, sessionAffinity: None, " + nodePorts + "}",
			desired:     "spec: {type: NodePort, ports: [{name: a, port: 1}]}",
		},
		"our keys follow the edit, and foreign ones stay": {
			createdFrom: "metadata: {annotations: {old: x}, labels: {old: x}}",
			live:        "metadata: {annotations: {old: x, foreign: x}, labels: {old: x, foreign: x}}",
			desired:     "metadata: {annotations: {new: x}}",
			want:        "metadata: {annotations: {new: x, foreign: x}, labels: {foreign: x}}",
		},
		"a field that is no longer wanted is cleared": {
			createdFrom: "spec: {type: LoadBalancer, loadBalancerSourceRanges: [10.0.0.0/8]}",
			live:        "spec: {type: LoadBalancer, clusterIP: 10.0.0.1, loadBalancerSourceRanges: [10.0.0.0/8]}",
			desired:     "spec: {type: LoadBalancer}",
			want:        "spec: {type: LoadBalancer, clusterIP: 10.0.0.1}",
		},
		"an adopted Service keeps the type that was set by hand": {
			live:    "spec: {type: NodePort, clusterIP: 10.0.0.1, " + nodePorts + "}",
			desired: "spec: {clusterIP: None, selector: {a: b}, ports: [{name: a, port: 1}]}",
			want:    "spec: {type: NodePort, clusterIP: 10.0.0.1, selector: {a: b}, " + nodePorts + "}",
		},
		"a port that was added by hand stays, and one of ours goes": {
			createdFrom: "spec: {ports: [{name: old, port: 2}]}",
			live:        "spec: {ports: [{name: old, port: 2}, {name: by-hand, port: 3}]}",
			desired:     "spec: {ports: [{name: a, port: 1}]}",
			want:        "spec: {ports: [" + port + "}, {name: by-hand, port: 3}]}",
		},
		"leaving headless takes a new Service": {
			createdFrom: "spec: {clusterIP: None}", live: "spec: {clusterIP: None}", desired: "spec: {type: NodePort}",
			want: "delete",
		},
		"so does becoming headless": {
			createdFrom: "spec: {type: NodePort}", live: "spec: {type: NodePort, clusterIP: 10.0.0.1}",
			desired: "spec: {clusterIP: None}", want: "delete",
		},
	} {
		t.Run(name, func(t *testing.T) {
			writes, err := Sync(stored(t, c.createdFrom, c.live), service(t, c.desired))
			switch {
			case err != nil || len(writes) != min(len(c.want), 1):
				t.Fatalf("got %v, %v", writes, err)
			case c.want == "":
			case c.want == "delete":
				if writes[0].Verb != change.VerbDelete || len(writes[0].Successors) != 1 {
					t.Errorf("got %v", writes)
				}
			default:
				if diff := cmp.Diff(stored(t, c.desired, c.want), writes[0].Object); diff != "" {
					t.Error(diff)
				}
				if again, _ := Sync(writes[0].Object, service(t, c.desired)); len(again) > 0 {
					t.Errorf("a second Sync wants %v", again)
				}
			}
		})
	}
}

func TestATakeoverDoesNotCarryOutATypeThatKubeRayIgnored(t *testing.T) {
	var live change.Object = service(t, "spec: {type: ClusterIP, clusterIP: None}")
	for _, step := range []struct{ desired, want string }{
		{"LoadBalancer", "[Update Service svc]"}, {"LoadBalancer", "[]"},
		{"NodePort", "[Delete Service svc]"},
	} {
		writes, _ := Sync(live, service(t, "spec: {type: "+step.desired+"}"))
		if len(writes) > 0 {
			live = writes[0].Object
		}
		got := fmt.Sprint(writes)
		if got != step.want || live.(*corev1.Service).Spec.Type != corev1.ServiceTypeClusterIP {
			t.Fatalf("%s: got %s, want %s", step.desired, got, step.want)
		}
	}
}

func TestSyncCreatesWhatIsMissingAndLeavesWhatIsForeign(t *testing.T) {
	desired := service(t, "metadata: {annotations: {a: b}}")
	writes, err := Sync((*corev1.Service)(nil), desired)
	if err != nil || len(writes) != 1 || writes[0].Verb != change.VerbCreate ||
		desired.Annotations[rayv1.AnnotationManagedKeys] != "" {
		t.Errorf("got %v, %v, and desired has %v", writes, err, desired.Annotations)
	}

	foreign := desired.DeepCopy()
	foreign.OwnerReferences[0].UID = "an earlier owner"
	writes, err = Sync(foreign, desired)
	if _, collides := errors.AsType[*CollisionError](err); !collides || len(writes) > 0 {
		t.Errorf("got %v, %v", writes, err)
	}
}

func TestSyncAdoptsOnlyAnOrphanThatBearsOurLabels(t *testing.T) {
	const ours = "metadata: {labels: {ray.io/cluster: llm, ray.io/node-type: head}}"
	for name, c := range map[string]struct {
		live    string
		owners  []metav1.OwnerReference
		adopted bool
	}{
		"restored":      {live: ours, adopted: true},
		"a foreign one": {live: "metadata: {labels: {app: db}}"},
		"a RayService's of that name": {
			live: "metadata: {labels: {ray.io/originated-from-cr-name: llm, ray.io/node-type: head}}",
		},
		"with any owner": {live: ours, owners: []metav1.OwnerReference{{UID: "other"}}},
	} {
		live, desired := service(t, c.live), service(t, ours)
		live.OwnerReferences = c.owners
		writes, err := Sync(live, desired)
		if _, collides := errors.AsType[*CollisionError](err); collides == c.adopted {
			t.Errorf("%s: got %v, %v", name, writes, err)
		} else if c.adopted && (writes[0].Verb != change.VerbUpdate || !sameController(writes[0].Object, desired)) {
			t.Errorf("%s: got %+v", name, writes)
		}
	}
}

func TestSyncKeepsASecretsContentAndRefusesAKindWithoutARule(t *testing.T) {
	meta := service(t, "{}").ObjectMeta
	live := &corev1.Secret{ObjectMeta: meta, Data: map[string][]byte{"token": []byte("in use")}}
	if writes, err := Sync(live, &corev1.Secret{ObjectMeta: meta}); err != nil || len(writes) > 0 {
		t.Errorf("a Secret: got %v, %v", writes, err)
	}
	edited := &corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{"a": "b"}}
	if writes, err := Sync(&corev1.ConfigMap{ObjectMeta: meta}, edited); err == nil {
		t.Errorf("a ConfigMap: got %v and no error", writes)
	}
}
