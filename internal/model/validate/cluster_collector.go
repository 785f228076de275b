package validate

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/remora-ray/remora/internal/model/rayspec"
)

func (v *clusterValidator) validateCollector() {
	if v.spec.HistoryServerOptions == nil {
		return
	}
	options := v.spec.HistoryServerOptions.CollectorOptions
	path := v.path.Child("historyServerOptions", "collectorOptions")
	if options == nil {
		v.add(field.Required(path, "a history server needs a collector"))
		return
	}
	v.requireIf(ptr.Deref(options.Image, "") == "", path.Child("image"), "the collector has no default image")
	v.forbidEnv(options.Env, path, "the operator sets it",
		"POD_IP", "FQ_RAY_IP", "RAY_CLUSTER_NAME", "RAY_CLUSTER_NAMESPACE", "RAY_ROLE",
		"OWNER_KIND", "OWNER_NAME", "EVENTS_PORT")
	for _, group := range v.groups {
		i := slices.IndexFunc(group.Template.Spec.Containers, func(container corev1.Container) bool {
			return container.Name == rayspec.CollectorContainer
		})
		v.forbidIf(i >= 0, group.podPath().Child("containers").Index(i).Child("name"),
			"historyServerOptions adds a container of this name")
	}

	backend := literalEnv(options.Env, "STORAGE_BACKEND")
	v.requireIf(backend == "", path.Child("env").Key("STORAGE_BACKEND"), "needs a literal value, such as s3 or gcs")
	for _, name := range backendEnv(backend, options.Env) {
		v.requireIf(!rayspec.HasValue(rayspec.FindEnv(options.Env, name)),
			path.Child("env").Key(name), "backend "+backend+" needs it")
	}
}

// backendEnv returns the variables that a storage backend cannot do without.
func backendEnv(backend string, env []corev1.EnvVar) []string {
	const connection, account = "AZURE_STORAGE_CONNECTION_STRING", "AZURE_STORAGE_ACCOUNT_URL"
	switch strings.ToLower(backend) {
	case "gcs":
		return []string{"GCS_BUCKET"}
	case "s3":
		return []string{"S3_REGION"}
	case "aliyunoss":
		return []string{"OSS_BUCKET", "OSS_ENDPOINT", "OSS_REGION"}
	case "azureblob":
		mode := strings.ToLower(literalEnv(env, "AZURE_STORAGE_AUTH_MODE"))
		hasConnection := rayspec.HasValue(rayspec.FindEnv(env, connection))
		if mode == "connection_string" || (mode != "workload_identity" && mode != "default" && hasConnection) {
			return []string{connection}
		}
		return []string{account}
	}
	return nil
}

func literalEnv(env []corev1.EnvVar, name string) string {
	return ptr.Deref(rayspec.FindEnv(env, name), corev1.EnvVar{}).Value
}
