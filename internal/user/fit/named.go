package fit

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/model/runtimeenv"
	"github.com/remora-ray/remora/internal/user/build"
	"github.com/remora-ray/remora/internal/user/view"
)

var localQueue = schema.GroupKind{Group: "kueue.x-k8s.io", Kind: "LocalQueue"}

// Named returns a RefusedError if a job's pool does not exist, or a Secret, key, claim or queue that the options
// name. What a manifest's pods name is not checked, as it may be created next.
func (api API) Named(ctx context.Context, object client.Object, options *build.ClusterOptions) ([]string, error) {
	l := &lookup{kube: api.Kube, namespace: object.GetNamespace(), words: options.Words}
	job, isJob := object.(*rayv1.RayJob)
	if isJob && job.Spec.Pool() != "" {
		l.find(ctx, "pool", v1alpha1.KindPool, job.Spec.Pool(), &v1alpha1.RayClusterPool{})
	}
	hasPods := !isJob || len(job.Spec.ClusterSelector) == 0
	for _, text := range options.Secrets {
		entries, _ := runtimeenv.ParseEnvSecrets(text) // The object was built from them.
		for _, entry := range entries {
			l.findSecret(ctx, entry, hasPods)
		}
	}
	if !hasPods {
		return nil, l.err
	}
	for _, name := range options.ImagePullSecrets {
		l.find(ctx, "image-pull-secrets", "Secret", name, &corev1.Secret{})
	}
	if options.Queue != "" {
		l.findQueue(ctx, options.Queue)
	}
	var notes []string
	for _, text := range options.Volumes {
		volume, _ := build.ParseVolume(text)
		var claim corev1.PersistentVolumeClaim
		if l.find(ctx, "volumes", "PersistentVolumeClaim", volume.Claim, &claim) && !shareable(&claim) {
			notes = append(notes, fmt.Sprintf(
				"The claim %s is for one node at a time, so a pod on another node will not start.", claim.Name))
		}
	}
	return slices.Compact(notes), l.err
}

func shareable(claim *corev1.PersistentVolumeClaim) bool {
	modes := claim.Spec.AccessModes
	return slices.Contains(modes, corev1.ReadWriteMany) || slices.Contains(modes, corev1.ReadOnlyMany)
}

// A lookup keeps the first problem that it finds.
type lookup struct {
	kube      client.Client
	namespace string
	words     build.Words
	err       error
}

// find reports whether it has read the object. One that the user may not read is no problem.
func (l *lookup) find(ctx context.Context, option, kind, name string, into client.Object) bool {
	err := l.kube.Get(ctx, client.ObjectKey{Namespace: l.namespace, Name: name}, into)
	l.note(err, option, kind, name)
	return err == nil
}

func (l *lookup) note(err error, option, kind, name string) {
	switch {
	case meta.IsNoMatchError(err):
		l.refuse(option, "this Kubernetes cluster lacks the CRD of "+kind)
	case apierrors.IsNotFound(err):
		l.refuse(option, fmt.Sprintf("the namespace %s has no %s %s", l.namespace, kind, name))
	case !apierrors.IsForbidden(err):
		l.err = cmp.Or(l.err, err)
	}
}

func (l *lookup) refuse(option, problem string) {
	l.err = cmp.Or(l.err, view.Refuse("%s: %s", l.words.Of(option), problem))
}

func (l *lookup) findSecret(ctx context.Context, entry runtimeenv.EnvSecret, inPods bool) {
	var secret corev1.Secret
	if !l.find(ctx, "secrets", "Secret", entry.Secret, &secret) {
		return
	}
	if _, found := secret.Data[entry.Key]; inPods && (found || entry.Key == "") {
		return // A pod takes values that Ray would not.
	}
	read := func(string) (map[string][]byte, error) { return secret.Data, nil }
	annotations := map[string]string{rayv1.AnnotationEnvSecrets: entry.String()}
	if _, err := runtimeenv.Complete(nil, annotations, read); err != nil {
		l.refuse("secrets", err.Error())
	}
}

func (l *lookup) findQueue(ctx context.Context, name string) {
	mapping, err := l.kube.RESTMapper().RESTMapping(localQueue) // Kueue's releases serve different versions.
	if err != nil {
		l.note(err, "queue", "Kueue's "+localQueue.Kind, name)
		return
	}
	var queue unstructured.Unstructured
	queue.SetGroupVersionKind(mapping.GroupVersionKind)
	l.find(ctx, "queue", localQueue.Kind, name, &queue)
}
