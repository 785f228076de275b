package integration

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

// addedFields are the names of the fields that KubeRay's Go types lack.
var addedFields = []string{
	"drainTimeoutSeconds", "disruptionBudget", "idleShutdown", "rollingUpdate", "cleanupResources", "minReadyWorkers",
	"progressDeadlineSeconds", "paused", "jobMetadata", "concurrencyPolicy", "startingDeadlineSeconds",
	"successfulJobsHistoryLimit", "failedJobsHistoryLimit", "serveConfigUpdate", "autoRollback",
}

const (
	groupSettings = "drainTimeoutSeconds: 60, disruptionBudget: {maxUnavailable: 50%}"
	settingsHead  = "headGroupSpec: {disruptionBudget: {maxUnavailable: 0}, " + tinyTemplate + "}"
	settingsPods  = settingsHead + ", workerGroupSpecs: [{groupName: plain, " + tinyTemplate + "}, " +
		"{groupName: g, replicas: 1, " + groupSettings + ", " + tinyTemplate + "}]"
	settingsJob = "entrypoint: 'true', submissionMode: HTTPMode, shutdownAfterJobFinishes: true, suspend: true, " +
		"minReadyWorkers: 0, rayClusterSpec: {" + settingsPods + "}"
)

// withSettings is a suspended object "o" that uses the added fields, with the paths that Kueue patches.
type withSettings struct{ kind, spec, cluster, suspend string }

var queuedKinds = []withSettings{
	{"RayCluster", "suspend: true, idleShutdown: {afterSeconds: 3600, action: Delete}, " +
		"upgradeStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 2}}, " +
		settingsPods, "spec", "spec.suspend"},
	{"RayJob", settingsJob, "spec.rayClusterSpec", "spec.suspend"},
	{"RayService", "upgradeStrategy: {progressDeadlineSeconds: 600, paused: true, " +
		"serveConfigUpdate: NewCluster, autoRollback: true}, " +
		"serveConfigV2: 'applications: [{name: a, import_path: a.b}]', rayClusterConfig: {suspend: true, " +
		settingsPods + "}",
		"spec.rayClusterConfig", "spec.rayClusterConfig.suspend"},
}

var cronJobWithSettings = withSettings{kind: "RayCronJob", spec: "schedule: '@daily', suspend: true, " +
	"jobMetadata: {labels: {a: b}}, concurrencyPolicy: Forbid, startingDeadlineSeconds: 0, " +
	"successfulJobsHistoryLimit: 1, " +
	"failedJobsHistoryLimit: 0, jobTemplate: {" + strings.Replace(settingsJob, "rayClusterSpec: {",
	"rayClusterSpec: {gcsFaultToleranceOptions: {redisAddress: r, cleanupResources: {limits: {cpu: '1'}}}, ", 1) + "}"}

func (o withSettings) manifest(oldAndNew ...string) string {
	text := "apiVersion: ray.io/v1\nkind: " + o.kind + "\nmetadata: {name: o}\nspec: {" + o.spec + "}"
	return strings.NewReplacer(oldAndNew...).Replace(text)
}

func (o withSettings) get(env *Env) *unstructured.Unstructured {
	env.T.Helper()
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(rayv1.GroupVersion.WithKind(o.kind))
	env.Must(env.Client.Get(env.T.Context(), client.ObjectKey{Name: "o"}, object))
	return object
}

// findAdded returns the added fields below a value, by path.
func findAdded(value any, path string) map[string]any {
	found := map[string]any{}
	switch value := value.(type) {
	case map[string]any:
		for key, child := range value {
			if slices.Contains(addedFields, key) {
				found[path+"/"+key] = child
			}
			maps.Copy(found, findAdded(child, path+"/"+key))
		}
	case []any:
		for i, child := range value {
			maps.Copy(found, findAdded(child, fmt.Sprint(path, "/", i)))
		}
	}
	return found
}

func (o withSettings) settings(env *Env) map[string]any {
	return findAdded(o.get(env).Object["spec"], "")
}

func (o withSettings) awaitSettings(env *Env, want map[string]any) {
	env.T.Helper()
	env.Eventually("the settings to be as wanted", func() error {
		if diff := cmp.Diff(want, o.settings(env)); diff != "" {
			return fmt.Errorf("(-want +got):\n%s", diff)
		}
		return nil
	})
}

// awaitSeen waits until the operator has acted on the object's latest edit.
func (o withSettings) awaitSeen(env *Env) {
	env.T.Helper()
	env.Eventually("the operator to see the edit", func() error {
		object := o.get(env)
		seen, _, _ := unstructured.NestedInt64(object.Object, "status", "observedGeneration")
		if seen != object.GetGeneration() {
			return fmt.Errorf("it has seen generation %d of %d", seen, object.GetGeneration())
		}
		return nil
	})
}

// patchAsKueue sends what Kueue does: a locked merge patch that sets suspend and replaces the worker groups.
func (o withSettings) patchAsKueue(env *Env, suspend bool) error {
	before := env.AsOldClient(o.get(env))
	after, path := before.DeepCopy(), strings.Split(o.cluster+".workerGroupSpecs", ".")
	groups, _, _ := unstructured.NestedSlice(after.Object, path...)
	for _, group := range groups {
		env.Must(unstructured.SetNestedField(group.(map[string]any), fmt.Sprint(suspend), "template", "spec",
			"nodeSelector", "flavor"))
	}
	env.Must(unstructured.SetNestedSlice(after.Object, groups, path...))
	env.Must(unstructured.SetNestedField(after.Object, suspend, strings.Split(o.suspend, ".")...))
	patch := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
	return env.Client.Patch(env.T.Context(), after, patch, client.FieldOwner("kueue"))
}

func (o withSettings) retryAsKueue(env *Env, suspend bool) {
	env.T.Helper()
	env.Eventually("Kueue's patch to be taken", func() error { return o.patchAsKueue(env, suspend) })
}

func (o withSettings) requireKueuePatchRefused(env *Env, suspend bool) {
	env.T.Helper()
	err := o.patchAsKueue(env, suspend)
	if !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), "not yet recorded") {
		env.T.Fatalf("Kueue's patch was not held back: %v", err)
	}
}

func kubectlWithFile(env *Env, verb, manifest string) {
	env.T.Helper()
	file := filepath.Join(env.T.TempDir(), "manifest.yaml")
	env.Must(os.WriteFile(file, []byte(manifest), 0o600))
	env.Eventually("kubectl "+verb, func() error {
		_, err := env.Kubectl(verb, "--filename", file)
		return err
	})
}

func TestSettingsSurviveKueueThoughNoOperatorRunsAtAdmission(t *testing.T) {
	t.Parallel()
	for _, o := range queuedKinds {
		t.Run(o.kind, func(t *testing.T) {
			t.Parallel()
			env := NewEnv(t)
			env.Apply(o.manifest())
			want := o.settings(env)
			_ = o.patchAsKueue(env, false) // It may be accepted or refused, depending on the operator's timing.
			operator := env.StartOperator()
			o.awaitSettings(env, want)
			o.awaitSeen(env)

			operator.Stop()
			env.Must(o.patchAsKueue(env, false))
			o.requireKueuePatchRefused(env, true)
			operator.Start()
			o.awaitSettings(env, want)
			env.AwaitEvent("o", rayv1.ReasonSettingsRestored)
			worker := env.AwaitPods(rayv1.LabelGroup+"=g", 1)[0]
			if worker.Annotations[rayv1.AnnotationDrainTimeout] != "60" {
				t.Errorf("the worker does not drain: %v", worker.Annotations)
			}

			o.retryAsKueue(env, true)
			o.awaitSettings(env, want)
		})
	}
}

func TestEditsOfSettingsWhileNoOperatorRunsAreNotUndoneByKueue(t *testing.T) {
	t.Parallel()
	for name, edited := range map[string]string{
		"a timeout": "drainTimeoutSeconds: 0, disruptionBudget: {maxUnavailable: 50%}",
		"a budget":  "drainTimeoutSeconds: 60, disruptionBudget: {minAvailable: 50%}",
		"removal":   "priority: 0",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env, o := NewEnv(t), queuedKinds[0]
			operator := env.StartOperator()
			env.Apply(o.manifest())
			o.awaitSeen(env)
			operator.Stop()
			env.Apply(o.manifest(groupSettings, edited))
			want := o.settings(env)
			o.requireKueuePatchRefused(env, false)
			operator.Start()
			o.retryAsKueue(env, false)
			o.awaitSeen(env)
			o.awaitSettings(env, want)
		})
	}
}

func TestSettingsSurviveAnUpdateAndACopyThroughKubeRaysTypes(t *testing.T) {
	t.Parallel()
	for _, o := range append(slices.Clone(queuedKinds), cronJobWithSettings) {
		t.Run(o.kind, func(t *testing.T) {
			t.Parallel()
			env, worker := NewEnv(t), NewEnv(t)
			env.StartOperator("--watch-namespace=" + env.Name + "," + worker.Name)
			env.Apply(o.manifest())
			want := o.settings(env)
			o.awaitSeen(env)
			env.Eventually("the update to be taken", func() error {
				return env.Client.Update(t.Context(), env.AsOldClient(o.get(env)))
			})
			o.awaitSettings(env, want)

			copyAsMultiKueue(o.get(env), worker)
			o.awaitSettings(worker, want)
		})
	}
}

func TestSettingsSurviveAMergePatchThatOnlyScales(t *testing.T) {
	t.Parallel()
	env, o := NewEnv(t), queuedKinds[0]
	env.StartOperator()
	env.Apply(o.manifest())
	want := o.settings(env)
	o.awaitSeen(env)
	PatchAsOldClient(env, "o", func(c *rayv1.RayCluster) { c.Spec.WorkerGroupSpecs[0].Replicas = new(int32(2)) })
	o.awaitSettings(env, want)
	requireNoWrites(env, "rayclusters")
}

func TestSettingsSurviveMergePatchesThatScaleUpAndBackUnseen(t *testing.T) {
	t.Parallel()
	env, o := NewEnv(t), queuedKinds[0]
	operator := env.StartOperator()
	env.Apply(o.manifest())
	want := o.settings(env)
	o.awaitSeen(env)
	operator.Kill()
	for _, step := range []int32{1, -1} {
		PatchAsOldClient(env, "o", func(c *rayv1.RayCluster) { *c.Spec.WorkerGroupSpecs[0].Replicas += step })
	}
	operator.Start()
	o.awaitSettings(env, want)
}

func TestAPassHasItsSettingsWhileTheyCannotBeStored(t *testing.T) {
	t.Parallel()
	env, o := NewEnv(t), queuedKinds[0]
	operator := env.StartOperator()
	env.Apply(o.manifest())
	want := o.settings(env)
	o.awaitSeen(env)
	operator.Stop()
	env.Must(o.patchAsKueue(env, false))
	stop := MutateWrites(env, func(c *rayv1.RayCluster) { c.Spec.ManagedBy = new("nobody") })
	operator.Start()
	env.AwaitEvent("o", "FailedToRecordSettings")
	if worker := env.AwaitPods(rayv1.LabelGroup+"=g", 1)[0]; worker.Annotations[rayv1.AnnotationDrainTimeout] != "60" {
		t.Errorf("the worker does not drain: %v", worker.Annotations)
	}
	stop()
	o.awaitSettings(env, want)
}

func TestAClientThatKeepsDroppingSettingsIsBackedOffAndCostsNoPod(t *testing.T) {
	t.Parallel()
	env, o := NewEnv(t), queuedKinds[0]
	env.StartOperator()
	env.Apply(o.manifest("suspend: true, ", ""))
	before := env.ReadyPods("", 2)
	o.awaitSeen(env)
	drops := 0
	for end := time.Now().Add(4 * time.Second); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
		object := o.get(env)
		if len(findAdded(object.Object["spec"], "")) == 0 {
			continue
		}
		if err := env.Client.Update(t.Context(), env.AsOldClient(object)); err == nil {
			drops++
		}
	}
	env.AwaitEvent("o", "WriteNotTaken")
	pods := env.Pods("")
	if drops > 10 || len(pods) != 2 || pods[0].UID != before[0].UID || pods[1].UID != before[1].UID {
		t.Errorf("%d rounds, and %d pods, or other ones", drops, len(pods))
	}
}

func copyAsMultiKueue(original *unstructured.Unstructured, worker *Env) {
	worker.T.Helper()
	original = worker.AsOldClient(original)
	copied := &unstructured.Unstructured{Object: map[string]any{"spec": original.Object["spec"]}}
	copied.SetGroupVersionKind(original.GroupVersionKind())
	copied.SetName(original.GetName())
	copied.SetLabels(map[string]string{"kueue.x-k8s.io/multikueue-origin": "multikueue"})
	copied.SetAnnotations(original.GetAnnotations())
	unstructured.RemoveNestedField(copied.Object, "spec", "managedBy")
	worker.Must(worker.Client.Create(worker.T.Context(), copied))
}

func TestMultiKueuesCopyHasItsSettingsThoughTheManagerHasNoOperator(t *testing.T) {
	t.Parallel()
	manager, worker, o := NewEnv(t), NewEnv(t), queuedKinds[0]
	worker.StartOperator()
	kubectlWithFile(manager, "apply",
		o.manifest("suspend: true", "suspend: true, managedBy: kueue.x-k8s.io/multikueue"))
	want := o.settings(manager)
	copyAsMultiKueue(o.get(manager), worker)
	manager.Must(o.patchAsKueue(manager, false))
	o.awaitSettings(worker, want)
}

func TestAUserCanRemoveSettingsByEveryMeans(t *testing.T) {
	t.Parallel()
	o := queuedKinds[0]
	// This manifest suspends the admitted cluster again, as Kueue's patch would.
	without := o.manifest(groupSettings+", ", "", "idleShutdown: {afterSeconds: 3600, action: Delete}, ", "")
	for name, remove := range map[string]func(*Env){
		"apply":   func(env *Env) { kubectlWithFile(env, "apply", without) },
		"replace": func(env *Env) { kubectlWithFile(env, "replace", without) },
		"server-side apply": func(env *Env) {
			env.Apply(without)
			_, err := env.Kubectl("patch", "raycluster/o", "--type=merge", `--patch={"spec": {"idleShutdown": null}}`)
			env.Must(err)
		},
		"a patch by hand that also scales": func(env *Env) {
			PatchAsOldClient(env, "o", func(c *rayv1.RayCluster) {
				c.Spec.WorkerGroupSpecs[1].Replicas = new(int32(2))
			})
			o.awaitSeen(env)
			_, err := env.Kubectl("patch", "raycluster/o", "--type=json", `--patch=[
				{"op": "remove", "path": "/spec/idleShutdown"},
				{"op": "remove", "path": "/spec/workerGroupSpecs/1/drainTimeoutSeconds"},
				{"op": "remove", "path": "/spec/workerGroupSpecs/1/disruptionBudget"},
				{"op": "replace", "path": "/spec/workerGroupSpecs/1/replicas", "value": 3}]`)
			env.Must(err)
		},
		"a script's merge patch that also scales": func(env *Env) {
			patch, err := yaml.YAMLToJSON([]byte(
				"spec: {idleShutdown: null, workerGroupSpecs: [{groupName: g, replicas: 3, " + tinyTemplate + "}]}"))
			env.Must(err)
			env.Must(env.Client.Patch(t.Context(), o.get(env), client.RawPatch(types.MergePatchType, patch)))
		},
		"update": func(env *Env) {
			harness.Edit(env.Namespace, "o", func(c *rayv1.RayCluster) {
				group := &c.Spec.WorkerGroupSpecs[1]
				c.Spec.IdleShutdown, group.DrainTimeoutSeconds, group.DisruptionBudget = nil, nil, nil
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			env := NewEnv(t)
			env.StartOperator()
			kubectlWithFile(env, "apply", o.manifest())
			o.retryAsKueue(env, false)
			harness.AwaitExists[policyv1.PodDisruptionBudget](env.Namespace, "o-workers-g")
			o.awaitSeen(env)

			remove(env)
			harness.AwaitGone[policyv1.PodDisruptionBudget](env.Namespace, "o-workers-g")
			o.awaitSeen(env)
			left, _ := json.Marshal(o.settings(env))
			if strings.Contains(string(left), "workerGroupSpecs") || strings.Contains(string(left), "idleShutdown") {
				t.Errorf("the settings are %s", left)
			}
		})
	}
}
