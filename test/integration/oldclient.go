package integration

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/test/harness"
)

// kubeRayFields lists the fields of KubeRay v1.7.0's specs, by type. "name:Type" is a field whose
// type, or whose items' type, is listed here too. Any other field is kept whole.
var kubeRayFields = map[string]string{
	"RayCluster": `authOptions:Auth autoscalerOptions:Autoscaler enableInTreeAutoscaling gcsFaultToleranceOptions:GCS
		headGroupSpec:Head headServiceAnnotations historyServerOptions managedBy networkPolicy rayVersion suspend
		tlsOptions:TLS upgradeStrategy:ClusterUpgrade workerGroupSpecs:Group`,
	"Auth": `enableK8sTokenAuth mode secretName`,
	"Autoscaler": `args command env envFrom idleTimeoutSeconds image imagePullPolicy resources securityContext
		upscalingMode version volumeMounts`,
	"GCS":            `backend externalStorageNamespace redisAddress redisPassword redisUsername storage`,
	"Head":           `enableIngress headService ingressOptions labels rayStartParams resources serviceType template`,
	"TLS":            `enabled`,
	"ClusterUpgrade": `type`,
	"Group": `groupName idleTimeoutSeconds labels maxReplicas minReplicas numOfHosts priority rayStartParams replicas
		resources scaleStrategy suspend template`,

	"RayJob": `activeDeadlineSeconds backoffLimit clusterSelector deletionStrategy entrypoint entrypointNumCpus
		entrypointNumGpus entrypointResources jobId managedBy metadata preRunningDeadlineSeconds
		rayClusterSpec:RayCluster runtimeEnvYAML shutdownAfterJobFinishes submissionMode submitterConfig:Submitter
		submitterPodTemplate suspend ttlSecondsAfterFinished`,
	"Submitter":  `backoffLimit`,
	"RayCronJob": `jobTemplate:RayJob schedule suspend timeZone`,

	"RayService": `deploymentUnhealthySecondThreshold excludeHeadPodFromServeSvc managedBy rayClusterConfig:RayCluster
		rayClusterDeletionDelaySeconds serveConfigV2 serveService serviceUnhealthySecondThreshold suspend
		upgradeStrategy:ServiceUpgrade`,
	"ServiceUpgrade": `clusterUpgradeOptions:Steps type`,
	"Steps":          `gatewayClassName intervalSeconds maxSurgePercent stepSizePercent`,
}

// AsOldClient returns the metadata and spec of a Ray object as a client that is built on KubeRay's
// Go types holds them: without the fields that those types lack.
func (e *Env) AsOldClient(object client.Object) *unstructured.Unstructured {
	e.T.Helper()
	kind, err := e.Client.GroupVersionKindFor(object)
	e.Must(err)
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object.DeepCopyObject())
	e.Must(err)
	delete(content, "status")
	delete(content, "recorded")
	dropUnknownFields(content["spec"], kind.Kind)
	seen := &unstructured.Unstructured{Object: content}
	seen.SetGroupVersionKind(kind)
	return seen
}

func dropUnknownFields(value any, typeName string) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			dropUnknownFields(item, typeName)
		}
	case map[string]any:
		var known []string
		for field := range strings.FieldsSeq(kubeRayFields[typeName]) {
			name, fieldType, listed := strings.Cut(field, ":")
			known = append(known, name)
			if listed {
				dropUnknownFields(value[name], fieldType)
			}
		}
		maps.DeleteFunc(value, func(name string, _ any) bool { return !slices.Contains(known, name) })
	}
}

// PatchAsOldClient edits a Ray object as Kueue does, by a merge patch that is made from KubeRay's
// types. An edit of any worker group replaces the whole list, and so drops our fields in it.
func PatchAsOldClient[T any, P harness.Object[T]](e *Env, name string, change func(*T)) P {
	e.T.Helper()
	return editAsOldClient[T, P](e, name, change, func(before, after client.Object) error {
		patch := client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})
		return e.Client.Patch(e.T.Context(), after, patch, client.FieldOwner("old-client"))
	})
}

// UpdateAsOldClient is PatchAsOldClient with a whole update, which drops all our fields.
func UpdateAsOldClient[T any, P harness.Object[T]](e *Env, name string, change func(*T)) P {
	e.T.Helper()
	return editAsOldClient[T, P](e, name, change, func(_, after client.Object) error {
		return e.Client.Update(e.T.Context(), after, client.FieldOwner("old-client"))
	})
}

// editAsOldClient returns the object as the write left it, or nil if there is none of that name.
func editAsOldClient[T any, P harness.Object[T]](
	e *Env, name string, change func(*T), write func(before, after client.Object) error,
) P {
	e.T.Helper()
	backoff := retry.DefaultRetry
	backoff.Steps = 50
	var stored P
	e.Must(client.IgnoreNotFound(retry.RetryOnConflict(backoff, func() error {
		object, err := harness.TryGet[T, P](e.Namespace, name)
		if err != nil {
			return err
		}
		before := e.AsOldClient(object)
		change(object)
		after := e.AsOldClient(object)
		if err := write(before, after); err != nil {
			return err
		}
		stored = new(T)
		return runtime.DefaultUnstructuredConverter.FromUnstructured(after.Object, stored)
	})))
	return stored
}
