package rayspec

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

func TestWhichClustersShareRedisKeys(t *testing.T) {
	keys := func(namespace, address, storage string, variables ...corev1.EnvVar) RedisKeys {
		cluster := &rayv1.RayCluster{}
		cluster.Namespace, cluster.UID = namespace, types.UID(namespace+address)
		cluster.Spec.GcsFaultToleranceOptions = &rayv1.GcsFaultToleranceOptions{
			RedisAddress: address, ExternalStorageNamespace: storage,
		}
		cluster.Spec.HeadGroupSpec.Template.Spec.Containers = []corev1.Container{{Env: variables}}
		return RedisKeysOf(cluster)
	}
	prod := keys("a", "redis:6379", "prod")
	for name, test := range map[string]struct {
		other  RedisKeys
		shares bool
	}{
		"the default port":              {keys("a", "redis", "prod"), true},
		"a URL with a password":         {keys("a", "redis://:pw@Redis:6379", "prod"), true},
		"the full name, from elsewhere": {keys("b", "redis.a.svc.cluster.local.:6379", "prod"), true},
		"the short name, from afar":     {keys("b", "redis.a,spare", "prod"), true},
		"an address in a variable":      {keys("a", "$(REDIS)", "prod"), true},
		"a prefix that is set by hand":  {keys("a", "redis", "", env(EnvStorageNamespace, "prod")), true},
		"a prefix that is overridden":   {keys("a", "redis", "prod", env(EnvStorageNamespace, "dev")), false},
		"another team's own Redis":      {keys("b", "redis:6379", "prod"), false},
		"another team's unknown Redis":  {keys("b", "$(REDIS)", "prod"), false},
		"another port":                  {keys("a", "redis:6380", "prod"), false},
		"the default prefix":            {keys("a", "redis:6379", ""), false},
	} {
		if prod.Shares(test.other) != test.shares || test.other.Shares(prod) != test.shares {
			t.Errorf("%s: want sharing to be %t, for %+v", name, test.shares, test.other)
		}
	}
	if none := RedisKeysOf(&rayv1.RayCluster{}); none.Shares(none) {
		t.Error("two clusters without Redis share keys")
	}
}

func TestAddressesFromDifferentSourcesAreOnlyPossiblyTheSame(t *testing.T) {
	fromSecret := func(variable, secret string) []corev1.EnvVar {
		key := &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: secret}}
		return []corev1.EnvVar{{Name: variable, ValueFrom: &corev1.EnvVarSource{SecretKeyRef: key}}}
	}
	for name, head := range map[string]func(source string) corev1.Container{
		"a Secret": func(source string) corev1.Container {
			return corev1.Container{Env: fromSecret(EnvRedisAddress, source)}
		},
		"a variable": func(source string) corev1.Container {
			return corev1.Container{Env: append(fromSecret("HOST", source), env(EnvRedisAddress, "$(HOST):6379"))}
		},
		"envFrom": func(source string) corev1.Container {
			secret := &corev1.SecretEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: source}}
			return corev1.Container{EnvFrom: []corev1.EnvFromSource{{SecretRef: secret}}}
		},
	} {
		keys := func(address, source string) RedisKeys {
			cluster := &rayv1.RayCluster{}
			cluster.Spec.GcsFaultToleranceOptions = &rayv1.GcsFaultToleranceOptions{
				RedisAddress: address, ExternalStorageNamespace: "prod",
			}
			cluster.Spec.HeadGroupSpec.Template.Spec.Containers = []corev1.Container{head(source)}
			return RedisKeysOf(cluster)
		}
		one := keys("", "one")
		if !one.Shares(keys("", "one")) {
			t.Errorf("%s: the same source is not shared", name)
		}
		for _, other := range []RedisKeys{keys("", "two"), keys("redis", "one")} {
			if one.Shares(other) || !one.MayShare(other) {
				t.Errorf("%s: %+v and %+v must be in doubt", name, one, other)
			}
		}
	}
}

func env(name, value string) corev1.EnvVar { return corev1.EnvVar{Name: name, Value: value} }
