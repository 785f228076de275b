package validate

import (
	"k8s.io/apimachinery/pkg/util/validation/field"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

func (v *clusterValidator) validateFaultTolerance() {
	head, options := v.head(), v.spec.GcsFaultToleranceOptions
	v.forbidIf(head.Params["redis-username"] != "", head.paramPath("redis-username"),
		"use gcsFaultToleranceOptions.redisUsername")
	v.forbidEnv(head.Ray().Env, head.rayPath(), "use gcsFaultToleranceOptions.redisUsername", "REDIS_USERNAME")
	if rayspec.GcsBackend(v.spec, v.annotations) == "" {
		v.forbidEnv(head.Ray().Env, head.rayPath(), "use gcsFaultToleranceOptions.redisAddress",
			rayspec.EnvRedisAddress)
	}
	if options == nil {
		return
	}

	const replaced = "not together with gcsFaultToleranceOptions"
	for _, key := range []string{rayv1.AnnotationFaultTolerance, rayv1.AnnotationStorageNamespace} {
		v.forbidIf(v.annotations[key] != "", field.NewPath("metadata", "annotations").Key(key), replaced)
	}
	v.forbidIf(head.Params["redis-password"] != "", head.paramPath("redis-password"), replaced)
	v.forbidEnv(head.Ray().Env, head.rayPath(), replaced, "REDIS_PASSWORD", rayspec.EnvRedisAddress)

	path := v.path.Child("gcsFaultToleranceOptions")
	if options.Backend == rayv1.GcsBackendRocksDB {
		v.validateRocksDB(options, path)
	} else {
		v.forbidIf(options.Storage != nil, path.Child("storage"), "needs backend rocksdb")
	}
}

func (v *clusterValidator) validateRocksDB(options *rayv1.GcsFaultToleranceOptions, path *field.Path) {
	const redisOnly, reserved = "needs backend redis", "backend rocksdb sets it"
	v.forbidIf(options.RedisAddress != "", path.Child("redisAddress"), redisOnly)
	v.forbidIf(options.RedisUsername != nil, path.Child("redisUsername"), redisOnly)
	v.forbidIf(options.RedisPassword != nil, path.Child("redisPassword"), redisOnly)
	v.forbidIf(options.ExternalStorageNamespace != "", path.Child("externalStorageNamespace"), redisOnly)
	if storage := options.Storage; storage != nil && storage.ClaimName != "" {
		v.forbidIf(storage.Size != nil || storage.StorageClassName != nil || len(storage.AccessModes) > 0,
			path.Child("storage", "claimName"), "not together with size, storageClassName or accessModes")
	}

	head := v.head()
	v.forbidEnv(head.Ray().Env, head.rayPath(), reserved, "RAY_gcs_storage", "RAY_gcs_storage_path")
	v.forbidMount(head.Ray().VolumeMounts, head.rayPath(), reserved, manifest.GcsVolume, manifest.GcsPath)
	v.forbidVolume(head, reserved, manifest.GcsVolume)
}
