package integration

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/user/preflight"
	"github.com/remora-ray/remora/test/harness"
)

var (
	manifestsDir = flag.String("manifests", "",
		"The `directory` whose YAML files TestPreflightAgreesWithTheOperatorOnManifests runs. The default is "+
			"examples/.")
	disturbanceRounds = flag.Int("disturbances", 1, "How often that test disturbs each object.")
)

// quietPeriod is how long no object may come or go before the operator counts as done.
const quietPeriod = 2 * time.Second

// comparedKinds are all that the operator makes here, by API, but for Secrets, which preflight never reads.
var comparedKinds = map[string][]string{
	"ray.io/v1":                    {"RayCluster", "RayJob", "RayService", "RayCronJob"},
	"v1":                           {"Pod", "Service", "ServiceAccount", "PersistentVolumeClaim"},
	"batch/v1":                     {"Job"},
	"networking.k8s.io/v1":         {"Ingress", "NetworkPolicy"},
	"policy/v1":                    {"PodDisruptionBudget"},
	"rbac.authorization.k8s.io/v1": {"Role", "RoleBinding"},
}

var serviceAccountName = regexp.MustCompile(`serviceAccountName: ([a-z0-9-]+)`)

func TestPreflightAgreesWithTheOperatorOnManifests(t *testing.T) {
	t.Parallel()
	s := applyManifests(t, cmp.Or(*manifestsDir, harness.Path("examples")))
	s.runOperator(nil, s.allStarted)
	if foretold := s.compare("undisturbed"); len(foretold) > 0 {
		t.Errorf("preflight foretold %v", foretold)
	}

	uses, deletions := map[string]int{}, map[string]int{}
	for round := range *disturbanceRounds {
		disturbed := s.disturbAll(uses)
		for object, count := range s.compare(fmt.Sprint("disturbance ", round+1)) {
			deletions[disturbed[object]] += count
		}
	}
	for _, d := range disturbances {
		t.Logf("%s: %d objects, %d deletions", d.name, uses[d.name], deletions[d.name])
		if deletions[d.name] == 0 && (uses[d.name] > 0 || *manifestsDir == "") {
			t.Errorf("%s led to no deletion, so nothing was compared", d.name)
		}
	}
}

func TestPreflightAgreesWithTheOperatorOnTheRecordedTakeover(t *testing.T) {
	t.Parallel()
	for name, disturbed := range map[string]map[string]string{
		"undisturbed": nil,
		"disturbed": {
			"RayCluster/recreate": "workersToDelete",
			"RayCluster/pending":  "Recreate",
			"RayJob/default":      "a suspended job",
			"RayJob/sidecar":      "a job past its TTL",
			"RayService/greeter":  "a suspended service",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := replayKubeRay(NewEnv(t)).Env
			for object, how := range disturbed {
				d := disturbances[slices.IndexFunc(disturbances, func(d disturbance) bool { return d.name == how })]
				if !d.apply(env, strings.TrimPrefix(object, d.kind+"/")) {
					t.Fatalf("%s does not suit %s", how, object)
				}
			}
			foretold := (&takeover{Env: env, envs: []*Env{env}}).compare(name)
			for object := range disturbed {
				if foretold[env.Name+"/"+object] == 0 {
					t.Errorf("no deletion was foretold for %s", object)
				}
			}
			if len(foretold) != len(disturbed) {
				t.Errorf("preflight foretold %v", foretold)
			}
		})
	}
}

// takeover is some namespaces that one operator is to watch. Env is the first.
type takeover struct {
	*Env
	envs []*Env
}

// liveObject is an object that is not terminating.
type liveObject struct {
	*unstructured.Unstructured
	env *Env
}

type liveObjects map[types.UID]liveObject

func (o liveObject) id() string { return o.env.Name + "/" + o.GetKind() + "/" + o.GetName() }

func (o liveObject) isRay() bool { return o.GetAPIVersion() == "ray.io/v1" }

func (o liveObject) field(path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(o.Object, path...)
	return value
}

// reconciled reports whether the operator is to act on an object.
func (o liveObject) reconciled() bool {
	managedBy, _ := o.field("spec", "managedBy").(string)
	return o.isRay() && (managedBy == "" || !rayv1.ManagedElsewhere(&managedBy))
}

// inUse reports whether an object's deletion counts as a restart.
func (o liveObject) inUse() bool {
	phase := o.field("status", "phase")
	return o.isRay() || o.GetKind() == "Service" || o.GetKind() == "Pod" && phase != "Failed" && phase != "Succeeded"
}

// applyManifests puts each file into the first namespace in which its names are free.
func applyManifests(t *testing.T, dir string) *takeover {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(dir, "*.yaml"))
	if err != nil || len(files) == 0 {
		t.Fatalf("no manifests in %s: %v", dir, err)
	}
	s := &takeover{Env: NewEnv(t)}
	s.envs = []*Env{s.Env}
	taken := map[*Env][]string{}
	for _, file := range files {
		text, err := os.ReadFile(file)
		s.Must(err)
		objects, err := harness.Decode(string(text))
		s.Must(err)
		i := slices.IndexFunc(s.envs, func(env *Env) bool {
			return !slices.ContainsFunc(objects, func(object *unstructured.Unstructured) bool {
				return slices.Contains(taken[env], object.GetName())
			})
		})
		if i < 0 {
			i, s.envs = len(s.envs), append(s.envs, NewEnv(t))
		}
		env := s.envs[i]
		for _, object := range objects {
			taken[env] = append(taken[env], object.GetName())
			object.SetNamespace(env.Name)
			env.Must(env.Client.Create(t.Context(), object))
		}
		for _, match := range serviceAccountName.FindAllStringSubmatch(string(text), -1) {
			env.Apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: " + match[1] + "}}")
		}
	}
	t.Logf("%d manifests in %d namespaces", len(files), len(s.envs))
	return s
}

func (s *takeover) list() liveObjects {
	s.T.Helper()
	objects := liveObjects{}
	for api, kinds := range comparedKinds {
		for _, kind := range kinds {
			for _, env := range s.envs {
				list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": api, "kind": kind + "List"}}
				s.Must(env.Client.List(s.T.Context(), list))
				for _, object := range list.Items {
					if object.GetDeletionTimestamp() == nil {
						objects[object.GetUID()] = liveObject{&object, env}
					}
				}
			}
		}
	}
	return objects
}

// flags are those of both the operator and preflight.
func (s *takeover) flags() []string {
	var names []string
	for _, env := range s.envs {
		names = append(names, env.Name)
	}
	return []string{"--watch-namespace=" + strings.Join(names, ","), "--submitter-image=submitter"}
}

// runOperator runs the operator until it has seen every object, done holds, and all is quiet. It
// returns what is then left. Pods and Jobs that were not there before do their work meanwhile.
func (s *takeover) runOperator(before liveObjects, done func(liveObjects) error) (last liveObjects) {
	s.T.Helper()
	// Most heads have no Ray, for which a job must not fail in a long run.
	operator := s.StartOperator(append(s.flags(), "RAYJOB_STATUS_CHECK_TIMEOUT_SECONDS=3600")...)
	defer operator.Kill()
	quietSince, slow := time.Now(), s.Within(2*time.Minute)
	slow.Interval = quietPeriod / 4
	slow.Eventually("the operator to be done", func() error {
		current := s.list()
		if !sets.KeySet(current).Equal(sets.KeySet(last)) {
			quietSince = time.Now()
		}
		last = current
		err := done(current)
		for uid, object := range current {
			if _, old := before[uid]; !old {
				playKubelet(object)
			}
			if object.reconciled() && object.field("status", "observedGeneration") != object.GetGeneration() {
				err = fmt.Errorf("%s has not been reconciled", object.id())
			}
		}
		if err != nil {
			quietSince = time.Now()
		} else if time.Since(quietSince) < quietPeriod {
			err = errors.New("objects still come or go")
		}
		return err
	})
	return last
}

// playKubelet makes a new pod ready, and completes a Job that clears Redis.
func playKubelet(object liveObject) {
	env := object.env
	switch {
	case object.GetKind() == "Pod" && object.field("status", "phase") == string(corev1.PodPending):
		pod, err := harness.TryGet[corev1.Pod](env.Namespace, object.GetName())
		if err == nil {
			setRunning(pod, true)
			_ = env.Client.Status().Update(env.T.Context(), pod) // The next poll tries again, unless it is gone.
		}
	case object.GetKind() == "Job" && object.GetLabels()[rayv1.LabelNodeType] == rayv1.NodeTypeRedisCleanup:
		job, err := harness.TryGet[batchv1.Job](env.Namespace, object.GetName())
		if err == nil && job.Status.Succeeded == 0 {
			setComplete(job)
			_ = env.Client.Status().Update(env.T.Context(), job)
		}
	}
}

// allStarted requires every job and service to have its cluster, and every cluster to have all the pods that it can.
func (s *takeover) allStarted(objects liveObjects) error {
	owners := sets.New[types.UID]()
	for _, object := range objects {
		if owner := metav1.GetControllerOf(object); owner != nil && object.isRay() {
			owners.Insert(owner.UID)
		}
	}
	for uid, object := range objects {
		conditions, _ := object.field("status", "conditions").([]any)
		stalled := slices.ContainsFunc(conditions, func(condition any) bool {
			fields, _ := condition.(map[string]any)
			return fields["type"] == rayv1.ConditionStalled && fields["status"] == "True"
		})
		switch kind := object.GetKind(); {
		case !object.reconciled(), stalled, object.field("spec", "suspend") == true:
		case kind == rayv1.KindRayCluster && object.field("status", "state") == nil,
			kind == rayv1.KindRayJob && object.field("spec", "clusterSelector") == nil && !owners.Has(uid),
			kind == rayv1.KindRayService && !owners.Has(uid):
			return fmt.Errorf("%s has not started: %v", object.id(), object.field("status", "cause"))
		}
	}
	return nil
}

// disturbAll gives each Ray object without an owner the least used disturbance that suits it, and
// returns their names by object.
func (s *takeover) disturbAll(uses map[string]int) map[string]string {
	s.T.Helper()
	disturbed := map[string]string{}
	byName := func(a, b liveObject) int { return cmp.Compare(a.GetName(), b.GetName()) }
	for _, object := range slices.SortedFunc(maps.Values(s.list()), byName) {
		if !object.reconciled() || metav1.GetControllerOf(object) != nil {
			continue
		}
		byUses := func(a, b disturbance) int { return uses[a.name] - uses[b.name] }
		for _, d := range slices.SortedStableFunc(slices.Values(disturbances), byUses) {
			if d.kind == object.GetKind() && d.apply(object.env, object.GetName()) {
				disturbed[object.id()] = d.name
				uses[d.name]++
				break
			}
		}
	}
	return disturbed
}

// compare runs preflight and then the operator, and requires them to agree on each deletion and restart.
// It returns how many deletions were foretold for each Ray object without an owner, and its children.
func (s *takeover) compare(what string) map[string]int {
	s.T.Helper()
	before := s.list()
	for _, object := range before {
		if object.GetKind() == rayv1.KindRayCluster { // This shows when the next operator has seen it.
			harness.EditStatus(object.env.Namespace, object.GetName(), func(cluster *rayv1.RayCluster) {
				cluster.Status.ObservedGeneration = 0
			})
		}
	}
	foretold, restarts := s.preflight()
	deletedIn := func(now liveObjects) sets.Set[string] {
		deleted := sets.New[string]()
		for uid := range sets.KeySet(before).Difference(sets.KeySet(now)) {
			deleted.Insert(before[uid].id())
		}
		return deleted
	}
	seen := deletedIn(s.runOperator(before, func(now liveObjects) error {
		if left := foretold.Difference(deletedIn(now)); len(left) > 0 {
			return fmt.Errorf("%s: foretold, but not deleted: %q", what, sets.List(left))
		}
		return nil
	}))
	s.T.Logf("%s: %d objects, %d deletions foretold, %d seen, %d restarts",
		what, len(before), len(foretold), len(seen), len(restarts))
	if unforetold := seen.Difference(foretold); len(unforetold) > 0 {
		s.T.Errorf("%s: deleted, but not foretold: %q", what, sets.List(unforetold))
	}

	counts, restarted := map[string]int{}, sets.New[string]()
	for _, object := range before {
		family := before.withOwners(object)
		if foretold.Has(object.id()) {
			counts[family[len(family)-1]]++
		}
		if seen.Has(object.id()) && object.inUse() {
			restarted.Insert(family...)
			if !restarts.HasAny(family...) {
				s.T.Errorf("%s: %s was in use and was deleted, but no restart was foretold", what, object.id())
			}
		}
	}
	if spared := restarts.Difference(restarted); len(spared) > 0 {
		s.T.Errorf("%s: a restart was foretold, but nothing in use was deleted: %q", what, sets.List(spared))
	}
	return counts
}

// withOwners names an object, its controller, and so on.
func (all liveObjects) withOwners(object liveObject) []string {
	if owner := metav1.GetControllerOf(object); owner != nil && all[owner.UID].env != nil {
		return append([]string{object.id()}, all.withOwners(all[owner.UID])...)
	}
	return []string{object.id()}
}

// preflight returns the objects that the report says are deleted, and those that it marks restart.
func (s *takeover) preflight() (deletions, restarts sets.Set[string]) {
	s.T.Helper()
	output, _ := s.Remora(append([]string{"preflight", "--json"}, s.flags()...)...)
	var report preflight.Report
	if err := json.Unmarshal([]byte(output), &report); err != nil {
		s.T.Fatalf("%v: %s", err, output)
	}
	deletions, restarts = sets.New[string](), sets.New[string]()
	for _, f := range report.Objects {
		for _, deleted := range f.Deletions {
			deletions.Insert(f.Namespace + "/" + deleted)
		}
		if f.Effect == preflight.Restart {
			restarts.Insert(f.Namespace + "/" + f.Kind + "/" + f.Name)
		}
	}
	return deletions, restarts
}
