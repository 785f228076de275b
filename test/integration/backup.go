package integration

import (
	"fmt"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
)

// backedUpKinds are in the order in which Velero restores them: a fixed few, then by name.
var backedUpKinds = []schema.GroupVersionKind{
	{Version: "v1", Kind: "PersistentVolumeClaim"},
	{Version: "v1", Kind: "ServiceAccount"},
	{Version: "v1", Kind: "Secret"},
	{Version: "v1", Kind: "ConfigMap"},
	{Version: "v1", Kind: "Pod"},
	{Version: "v1", Kind: "Service"},
	{Group: "networking.k8s.io", Version: "v1", Kind: "Ingress"},
	{Group: "batch", Version: "v1", Kind: "Job"},
	{Group: "networking.k8s.io", Version: "v1", Kind: "NetworkPolicy"},
	{Group: "policy", Version: "v1", Kind: "PodDisruptionBudget"},
	v1alpha1.GroupVersion.WithKind(v1alpha1.KindPool),
	rayv1.GroupVersion.WithKind(rayv1.KindRayCluster),
	rayv1.GroupVersion.WithKind(rayv1.KindRayCronJob),
	rayv1.GroupVersion.WithKind(rayv1.KindRayJob),
	rayv1.GroupVersion.WithKind(rayv1.KindRayService),
	{Group: "rbac.authorization.k8s.io", Version: "v1", Kind: "RoleBinding"},
	{Group: "rbac.authorization.k8s.io", Version: "v1", Kind: "Role"},
}

// Backup returns what Velero would restore of the namespace, in its order. That leaves out what is
// being deleted, pods that have ended and Jobs that are complete.
func (e *Env) Backup(only ...client.ListOption) []*unstructured.Unstructured {
	e.T.Helper()
	return slices.DeleteFunc(e.backedUpObjects(only), func(object *unstructured.Unstructured) bool {
		phase, _, _ := unstructured.NestedString(object.Object, "status", "phase")
		completion, _, _ := unstructured.NestedString(object.Object, "status", "completionTime")
		return object.GetDeletionTimestamp() != nil || completion != "" ||
			phase == string(corev1.PodSucceeded) || phase == string(corev1.PodFailed)
	})
}

func (e *Env) backedUpObjects(only []client.ListOption) (objects []*unstructured.Unstructured) {
	e.T.Helper()
	for _, kind := range backedUpKinds {
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
		e.Must(e.Client.List(e.T.Context(), &list, only...))
		for i := range list.Items {
			objects = append(objects, &list.Items[i])
		}
	}
	return objects
}

// Wipe removes all that Backup covers, finalizers or not, as the loss of the whole Kubernetes
// cluster does. Stop the operator first. A test may instead restore into a second Env.
func (e *Env) Wipe(only ...client.ListOption) {
	e.T.Helper()
	noFinalizers := client.RawPatch(types.MergePatchType, []byte(`{"metadata": {"finalizers": null}}`))
	e.Eventually("the namespace to be empty", func() error {
		objects := e.backedUpObjects(only)
		for _, object := range objects {
			e.Must(client.IgnoreNotFound(e.Client.Delete(e.T.Context(), object,
				client.GracePeriodSeconds(0), client.PropagationPolicy("Background"))))
			if len(object.GetFinalizers()) > 0 {
				e.Must(client.IgnoreNotFound(e.Client.Patch(e.T.Context(), object, noFinalizers)))
			}
		}
		if len(objects) > 0 {
			return fmt.Errorf("it had %d objects", len(objects))
		}
		return nil
	})
}

// Restore creates objects of a backup in this namespace as Velero does: without UIDs, owners or
// status, and passing over any that exists.
func (e *Env) Restore(backup ...*unstructured.Unstructured) {
	e.T.Helper()
	for _, saved := range backup {
		object := &unstructured.Unstructured{Object: saved.DeepCopy().Object}
		delete(object.Object, "metadata")
		delete(object.Object, "status")
		object.SetName(saved.GetName())
		object.SetAnnotations(saved.GetAnnotations())
		object.SetFinalizers(saved.GetFinalizers())
		object.SetLabels(saved.GetLabels())
		e.Must(unstructured.SetNestedField(object.Object, "restore", "metadata", "labels", "velero.io/restore-name"))
		dropAssignedFields(object)
		e.Must(client.IgnoreAlreadyExists(e.Client.Create(e.T.Context(), object, client.FieldOwner("velero"))))
	}
}

// dropAssignedFields removes what the old Kubernetes cluster chose for an object.
func dropAssignedFields(object *unstructured.Unstructured) {
	drop := func(path ...string) { unstructured.RemoveNestedField(object.Object, path...) }
	switch object.GetKind() {
	case "Pod":
		drop("spec", "nodeName")
		drop("spec", "priority")
	case "Service":
		if ip, _, _ := unstructured.NestedString(object.Object, "spec", "clusterIP"); ip != corev1.ClusterIPNone {
			drop("spec", "clusterIP")
			drop("spec", "clusterIPs")
		}
		ports, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "ports")
		list, _ := ports.([]any)
		for _, port := range list {
			delete(port.(map[string]any), "nodePort")
		}
	case "Job":
		for _, label := range []string{"controller-uid", batchv1.ControllerUidLabel} {
			drop("spec", "selector", "matchLabels", label)
			drop("spec", "template", "metadata", "labels", label)
		}
	}
}

// RestoreStatus writes the saved status of each Ray object over whatever it has by now, as Velero
// does in a second request when it is asked to.
func (e *Env) RestoreStatus(backup ...*unstructured.Unstructured) {
	e.T.Helper()
	backoff := retry.DefaultRetry
	backoff.Steps = 50
	for _, saved := range backup {
		ours := strings.HasSuffix(saved.GroupVersionKind().Group, rayv1.GroupVersion.Group)
		if !ours || saved.Object["status"] == nil {
			continue
		}
		e.Must(client.IgnoreNotFound(retry.RetryOnConflict(backoff, func() error {
			object, err := e.TryGetUntyped(saved.GetAPIVersion(), saved.GetKind(), saved.GetName())
			if err != nil {
				return err
			}
			object.Object["status"] = saved.Object["status"]
			return e.Client.Status().Update(e.T.Context(), object, client.FieldOwner("velero"))
		})))
	}
}
