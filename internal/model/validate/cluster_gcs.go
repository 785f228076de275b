package validate

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

func (c *clusterCheck) checkFaultTolerance() {
	head, options := c.head(), c.spec.GcsFaultToleranceOptions
	c.forbidIf(head.Params["redis-username"] != "", head.paramPath("redis-username"), "use gcsFaultToleranceOptions.redisUsername")
	c.forbidEnv(head.Ray().Env, head.rayPath(), "use gcsFaultToleranceOptions.redisUsername", "REDIS_USERNAME")
	if rayspec.GcsBackend(c.spec, c.annotations) == "" {
		c.forbidEnv(head.Ray().Env, head.rayPath(), "use gcsFaultToleranceOptions.redisAddress", rayspec.EnvRedisAddress)
	}
	if options == nil {
		return
	}

	const replaced = "not together with gcsFaultToleranceOptions"
	for _, key := range []string{rayv1.AnnotationFaultTolerance, rayv1.AnnotationStorageNamespace} {
		c.forbidIf(c.annotations[key] != "", field.NewPath("metadata", "annotations").Key(key), replaced)
	}
	c.forbidIf(head.Params["redis-password"] != "", head.paramPath("redis-password"), replaced)
	c.forbidEnv(head.Ray().Env, head.rayPath(), replaced, "REDIS_PASSWORD", rayspec.EnvRedisAddress)

	path := c.path.Child("gcsFaultToleranceOptions")
	if options.Backend == rayv1.GcsBackendRocksDB {
		c.checkRocksDB(options, path)
	} else {
		c.forbidIf(options.Storage != nil, path.Child("storage"), "needs backend rocksdb")
	}
}

func (c *clusterCheck) checkRocksDB(options *rayv1.GcsFaultToleranceOptions, path *field.Path) {
	const redisOnly, reserved = "needs backend redis", "backend rocksdb sets it"
	c.forbidIf(options.RedisAddress != "", path.Child("redisAddress"), redisOnly)
	c.forbidIf(options.RedisUsername != nil, path.Child("redisUsername"), redisOnly)
	c.forbidIf(options.RedisPassword != nil, path.Child("redisPassword"), redisOnly)
	c.forbidIf(options.ExternalStorageNamespace != "", path.Child("externalStorageNamespace"), redisOnly)
	if storage := options.Storage; storage != nil && storage.ClaimName != "" {
		c.forbidIf(storage.Size != nil || storage.StorageClassName != nil || len(storage.AccessModes) > 0,
			path.Child("storage", "claimName"), "not together with size, storageClassName or accessModes")
	}

	head := c.head()
	c.forbidEnv(head.Ray().Env, head.rayPath(), reserved, "RAY_gcs_storage", "RAY_gcs_storage_path")
	c.forbidMount(head.Ray().VolumeMounts, head.rayPath(), reserved, manifest.GcsVolume, manifest.GcsPath)
	c.forbidVolume(head, reserved, manifest.GcsVolume)
}
