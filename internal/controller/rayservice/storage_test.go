package rayservice

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

func faultTolerant(options rayv1.GcsFaultToleranceOptions, env ...corev1.EnvVar) func(*rayv1.RayServiceSpec) {
	return func(spec *rayv1.RayServiceSpec) {
		spec.RayClusterSpec.GcsFaultToleranceOptions = &options
		rayspec.HeadGroup(&spec.RayClusterSpec).Ray().Env = env
	}
}

func TestTheClustersOfAnUpgradeNeverShareKeysInRedis(t *testing.T) {
	const variable = "RAY_external_storage_namespace"
	redis, prod := rayv1.GcsFaultToleranceOptions{RedisAddress: "redis"},
		rayv1.GcsFaultToleranceOptions{RedisAddress: "redis", ExternalStorageNamespace: "prod"}
	fromSecret := &corev1.EnvVarSource{SecretKeyRef: &corev1.SecretKeySelector{Key: "prod"}}
	for name, set := range map[string]func(*world){
		"the field":  func(w *world) { w.edit(faultTolerant(prod)) },
		"a variable": func(w *world) { w.edit(faultTolerant(redis, corev1.EnvVar{Name: variable, Value: "prod"})) },
		"a Secret": func(w *world) {
			w.edit(faultTolerant(redis, corev1.EnvVar{Name: variable, ValueFrom: fromSecret}))
		},
		"the annotation": func(w *world) {
			w.service.Annotations = map[string]string{
				rayv1.AnnotationFaultTolerance: "true", rayv1.AnnotationStorageNamespace: "prod",
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			set(w)
			w.settle()
			keys := []rayspec.RedisKeys{rayspec.RedisKeysOf(w.active().object)}
			asWritten := manifest.ServiceCluster(w.service, "any", false)
			if !keys[0].Shares(rayspec.RedisKeysOf(asWritten)) {
				t.Errorf("the first cluster has %+v", keys[0])
			}
			w.dropNoRequest()
			for _, next := range []string{"two", "three"} {
				w.edit(image(next))
				w.settle()
				w.wantOnly(next, "a")
				own := rayspec.RedisKeysOf(w.active().object)
				for _, earlier := range keys {
					if own.Shares(earlier) {
						t.Errorf("version %s has the keys of an earlier one: %+v", next, own)
					}
				}
				keys = append(keys, own)
			}
		})
	}
}

func TestAPendingClusterThatWasGivenTheActiveOnesKeysIsReplaced(t *testing.T) {
	w := serving(t,
		faultTolerant(rayv1.GcsFaultToleranceOptions{RedisAddress: "redis", ExternalStorageNamespace: "prod"}))
	w.edit(image("two"))
	w.until("a cluster", func() bool { return w.pending() != nil })
	lockedOut := w.pending()
	lockedOut.object.Spec.GcsFaultToleranceOptions.ExternalStorageNamespace, lockedOut.age = "prod", -1000
	w.restartOperator()
	w.settle()
	w.wantOnly("two", "a")
}

func TestClustersOnOneVolumeClaimTakeTurns(t *testing.T) {
	for name, strategy := range map[string]func(*rayv1.RayServiceSpec){
		"at once": upgradeBy(rayv1.RayServiceNewCluster), "in steps": incremental(50, 25),
	} {
		t.Run(name, func(t *testing.T) {
			w := serving(t, onClaim, strategy, deadline(40))
			w.oneHeadAtATime()
			w.edit(image("two"))
			w.run(2)
			w.wantCause("waiting for the pods", "the volume claim state")
			w.settle()
			w.wantOnly("two", "a")

			w.edit(image("three"), module(failingModule))
			w.settle()
			w.wantOnly("two", "a")
			w.wantCause("rolled back")
		})
	}
}
