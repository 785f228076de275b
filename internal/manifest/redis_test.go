package manifest

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

func TestWhichClustersShareRedisKeys(t *testing.T) {
	keys := func(namespace, address, storage string, env ...corev1.EnvVar) RedisKeys {
		cluster := &rayv1.RayCluster{}
		cluster.Namespace, cluster.UID = namespace, types.UID(namespace+address)
		cluster.Spec.GcsFaultToleranceOptions = &rayv1.GcsFaultToleranceOptions{RedisAddress: address, ExternalStorageNamespace: storage}
		cluster.Spec.HeadGroupSpec.Template.Spec.Containers = []corev1.Container{{Env: env}}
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
		"a prefix that is set by hand":  {keys("a", "redis", "", envValue(envStorageNamespace, "prod")), true},
		"a prefix that is overridden":   {keys("a", "redis", "prod", envValue(envStorageNamespace, "dev")), false},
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
