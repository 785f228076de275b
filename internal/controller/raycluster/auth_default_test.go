package raycluster

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

const open = "authOptions: {mode: disabled}\n"

// requireToken checks that every pod takes its token from one Secret, or for "" from none.
func (w *world) requireToken(secret string) {
	w.t.Helper()
	if len(w.pods) == 0 {
		w.t.Fatalf("there are no pods: %s", w.cluster.Status.Cause)
	}
	for _, pod := range w.pods {
		got := ""
		if env := rayspec.FindEnv(pod.Spec.Containers[0].Env, "RAY_AUTH_TOKEN"); env != nil && env.ValueFrom != nil {
			got = env.ValueFrom.SecretKeyRef.Name
		}
		if got != secret || secret != "" && (!usesToken(pod) || w.children[childKey{"Secret", secret}] == nil) {
			w.t.Fatalf("%s takes its token from %q, want %q", pod.Name, got, secret)
		}
	}
}

func (w *world) replacePods() {
	w.pods = nil
	w.converge()
}

// editHead merges YAML into the head's pod spec, and its first container.
func (w *world) editHead(pod, container string) {
	w.edit(func(spec *rayv1.RayClusterSpec) {
		head := &spec.HeadGroupSpec.Template.Spec
		for text, into := range map[string]any{"{" + pod + "}": head, "{ " + container + "}": &head.Containers[0]} {
			if err := yaml.UnmarshalStrict([]byte(text), into); err != nil {
				w.t.Fatalf("%v", err)
			}
		}
	})
}

func TestANewClusterGetsATokenWhateverItsRayVersionSays(t *testing.T) {
	for _, version := range []string{"", "2.39.0", "2.54.0", "nightly"} {
		w := newWorld(t, twoWorkers)
		w.cluster.Spec.RayVersion = version
		w.converge()
		w.requireToken("c")
	}
	runningWorld(t, open+twoWorkers).requireToken("")
}

// disruptions are what a decision about a cluster must outlive.
var disruptions = map[string]func(*world){
	"the pods are replaced":            func(*world) {},
	"kubectl replace drops the record": func(w *world) { w.cluster.Annotations = nil },
	"a client drops our status": func(w *world) {
		w.cluster.Status.AuthMode, w.cluster.Status.DefaultTokenSecret, w.cluster.Status.DefaultPolicies = "", "", false
	},
	"it is restored without a status": func(w *world) {
		w.cluster.UID, w.cluster.Status = "restored", rayv1.RayClusterStatus{}
		clear(w.children)
	},
}

func TestTheDecisionAboutATokenIsMadeOnce(t *testing.T) {
	for name, happen := range disruptions {
		for secret, noDefault := range map[string]bool{"c": false, "": true} {
			t.Run(name+"/"+secret, func(t *testing.T) {
				w := newWorld(t, twoWorkers)
				w.settings.Manifest.NoDefaultToken = noDefault
				w.converge()
				w.settings.Manifest.NoDefaultToken = !noDefault
				happen(w)
				w.replacePods()
				w.requireToken(secret)
			})
		}
	}
}

func TestATokenIsKeptIfNothingAboutItWasStored(t *testing.T) {
	w := runningWorld(t, twoWorkers)
	w.cluster.Annotations, w.cluster.Status = nil, rayv1.RayClusterStatus{}
	w.evict(w.workers("g")[0])
	w.converge()
	w.requireToken("c")
}

func TestACopyOfAnOpenClusterIsNew(t *testing.T) {
	w := newWorld(t, "")
	w.cluster.Annotations = map[string]string{
		rayv1.AnnotationDefaultToken: rayspec.DefaultTokenRecord(&rayv1.RayCluster{
			ObjectMeta: metav1.ObjectMeta{Name: "original"},
		}, ""),
	}
	w.converge()
	w.requireToken("c")
}

func TestAClusterThatRanOpenStaysOpen(t *testing.T) {
	for name, leave := range map[string]func(*world){
		"the first release's":            func(*world) {},
		"the first release's, suspended": func(w *world) { w.pods = nil },
		"KubeRay's":                      asKubeRayLeftIt,
		"KubeRay's, suspended":           func(w *world) { asKubeRayLeftIt(w); w.pods = nil },
		"restored with its pods":         func(w *world) { w.cluster.Status = rayv1.RayClusterStatus{} },
		"closed once, then KubeRay's": func(w *world) {
			asKubeRayLeftIt(w)
			w.cluster.Annotations = map[string]string{
				rayv1.AnnotationDefaultToken: rayspec.DefaultTokenRecord(w.cluster, "c"),
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, twoWorkers)
			w.settings.Manifest.NoDefaultToken = true
			w.converge()
			w.settings.Manifest.NoDefaultToken, w.cluster.Annotations, w.cluster.Spec.RayVersion = false, nil, ""
			leave(w)
			w.converge()
			w.requireDeleted()
			w.replacePods()
			w.requireToken("")
			made := slices.Concat(w.written(change.VerbCreate, "Secret"), w.written(change.VerbCreate, "NetworkPolicy"))
			if len(made) > 0 {
				t.Errorf("made %v", made)
			}
		})
	}
}

func TestRemovingAuthOptionsOpensAClusterOnlyWhereThatIsTheDefault(t *testing.T) {
	for secret, noDefault := range map[string]bool{"c": false, "": true} {
		w := runningWorld(t, "authOptions: {mode: token}")
		w.settings.Manifest.NoDefaultToken = noDefault
		w.edit(func(spec *rayv1.RayClusterSpec) { spec.AuthOptions = nil })
		w.converge()
		w.replacePods()
		w.requireToken(secret)
	}
}

func TestAuthenticationThatIsSetByHandIsLeftAlone(t *testing.T) {
	for name, set := range map[string]func(*world){
		"a token": func(w *world) {
			w.editHead("", "env: [{name: RAY_AUTH_MODE, value: token}, {name: RAY_AUTH_TOKEN, value: x}]")
		},
		"switched off": func(w *world) { w.editHead("", "env: [{name: RAY_AUTH_MODE, value: disabled}]") },
		"a path":       func(w *world) { w.editHead("", "env: [{name: RAY_AUTH_TOKEN_PATH, value: /vault/token}]") },
		"the command":  func(w *world) { w.editHead("", `command: ["export RAY_AUTH_TOKEN=$(cat /t)"]`) },
		"a mount": func(w *world) {
			w.editHead("volumes: [{name: t, secret: {secretName: mine}}]",
				"volumeMounts: [{name: t, mountPath: /home/ray/.ray}]")
		},
		"envFrom": func(w *world) { w.authInEnvFrom = true },
		"the operator's": func(w *world) {
			w.settings.Manifest.DefaultEnv = []corev1.EnvVar{{Name: "RAY_AUTH_MODE", Value: "token"}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, twoWorkers)
			set(w)
			w.converge()
			w.authInEnvFrom = false // It is looked up only once.
			w.replacePods()
			w.requireToken("")
			if made := w.written(change.VerbCreate, "Secret"); len(made) > 0 {
				t.Errorf("made %v", made)
			}
		})
	}
}

func TestTheDefaultTokenAvoidsAUsersSecret(t *testing.T) {
	for name, claim := range map[string]func(*world){
		"that exists": func(w *world) {
			w.preexisting(&corev1.Secret{Data: map[string][]byte{"auth_token": []byte("another service's")}}, "c", nil)
		},
		"in envFrom": func(w *world) { w.editHead("", "envFrom: [{secretRef: {name: c}}]") },
		"in a variable": func(w *world) {
			w.editHead("", "env: [{name: A, valueFrom: {secretKeyRef: {name: c, key: k}}}]")
		},
		"in a volume": func(w *world) { w.editHead("volumes: [{name: v, secret: {secretName: c}}]", "") },
		"in a projection": func(w *world) {
			w.editHead("volumes: [{name: v, projected: {sources: [{secret: {name: c}}]}}]", "")
		},
		"for pulling images": func(w *world) { w.editHead("imagePullSecrets: [{name: c}]", "") },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, twoWorkers)
			claim(w)
			w.converge()
			w.requireToken("c-ray-token")
			made := w.written(change.VerbCreate, "Secret")
			if !slices.Equal(made, []string{"c-ray-token"}) || len(w.cluster.Status.Warnings) > 0 {
				t.Errorf("made %v, and warns of %q", made, w.cluster.Status.Warnings)
			}
		})
	}
	w := newWorld(t, "")
	w.editHead("volumes: [{name: c, secret: {secretName: other}}]", "envFrom: [{configMapRef: {name: c}}]")
	w.converge()
	w.requireToken("c")
}

func TestOnlySidecarsWithRaysImageGetTheDefaultToken(t *testing.T) {
	w := newWorld(t, "")
	w.edit(func(spec *rayv1.RayClusterSpec) {
		pod := &spec.HeadGroupSpec.Template.Spec
		pod.InitContainers = []corev1.Container{{Name: "check", Image: "ray"}}
		pod.Containers = append(pod.Containers, corev1.Container{Name: "driver", Image: "ray"},
			corev1.Container{Name: "logs", Image: "shipper"})
	})
	w.converge()
	for _, container := range slices.Concat(w.head().Spec.InitContainers, w.head().Spec.Containers) {
		if has := rayspec.FindEnv(container.Env, "RAY_AUTH_TOKEN") != nil; has != (container.Name != "logs") {
			t.Errorf("%s has the token: %t", container.Name, has)
		}
	}
}

func TestAClusterThatLosesItsOwnSecretGetsTheDefaultToken(t *testing.T) {
	w := runningWorld(t, "authOptions: {secretName: team}")
	w.now = w.now.Add(time.Minute)
	w.edit(func(spec *rayv1.RayClusterSpec) { spec.AuthOptions = nil })
	w.converge()
	w.requireWarning("restart them")
	w.replacePods()
	w.requireToken("c")
}

func TestAClusterThatWasOpenedStaysOpenWithoutAuthOptions(t *testing.T) {
	w := runningWorld(t, twoWorkers)
	w.edit(func(spec *rayv1.RayClusterSpec) { spec.AuthOptions = &rayv1.AuthOptions{Mode: rayv1.AuthModeDisabled} })
	w.replacePods()
	w.edit(func(spec *rayv1.RayClusterSpec) { spec.AuthOptions = nil })
	w.evict(w.workers("g")[0])
	w.converge()
	w.requireToken("")
}
