// Package webhook refuses, at apply time, the objects that a controller would refuse later.
package webhook

import (
	"context"
	"net/http"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/model/validate"
	"github.com/remora-ray/remora/internal/shared/quarantine"
)

// Options are the operator's settings that decide what is valid.
type Options struct {
	Limits              validate.Limits
	IncrementalUpgrades bool
}

// Handlers returns a handler for each kind, by its path, which for the kinds of ray.io is KubeRay's.
func Handlers(options Options) map[string]http.Handler {
	handlers := map[string]http.Handler{}
	for kind, handler := range validators(options) {
		api := "ray-io-v1"
		if kind == v1alpha1.KindPool {
			api = "remora-ray-io-v1alpha1"
		}
		handlers["/validate-"+api+"-"+strings.ToLower(kind)] = &admission.Webhook{Handler: handler}
	}
	return handlers
}

type result struct {
	errs     field.ErrorList
	warnings []string
}

// validator validates an object of one kind, given as JSON.
type validator func(object []byte) result

func validators(options Options) map[string]validator {
	spec := field.NewPath("spec")
	return map[string]validator{
		rayv1.KindRayCluster: typed(func(cluster *rayv1.RayCluster) result {
			return withWarnings(validate.Cluster(cluster, options.Limits), &cluster.Spec, cluster.Annotations, spec)
		}),
		rayv1.KindRayJob: typed(func(job *rayv1.RayJob) result {
			errs := validate.Job(job, options.Limits)
			return withWarnings(errs, job.Spec.RayClusterSpec, job.Annotations, spec.Child("rayClusterSpec"))
		}),
		rayv1.KindRayService: typed(func(service *rayv1.RayService) result {
			_, errs := validate.Service(service, options.Limits, options.IncrementalUpgrades)
			path := spec.Child("rayClusterConfig")
			found := withWarnings(errs, &service.Spec.RayClusterSpec, service.Annotations, path)
			if len(errs) == 0 {
				found.warnings = append(found.warnings, validate.ServiceWarnings(service)...)
			}
			return found
		}),
		rayv1.KindRayCronJob: typed(func(cronJob *rayv1.RayCronJob) result {
			_, errs := validate.CronJob(cronJob, options.Limits)
			annotations := ptr.Deref(cronJob.Spec.JobMetadata, rayv1.JobMetadata{}).Annotations
			path := spec.Child("jobTemplate", "rayClusterSpec")
			return withWarnings(errs, cronJob.Spec.JobTemplate.RayClusterSpec, annotations, path)
		}),
		v1alpha1.KindPool: typed(func(pool *v1alpha1.RayClusterPool) result {
			template, path := &pool.Spec.Template, spec.Child("template", "spec")
			errs := validate.Pool(pool, options.Limits)
			return withWarnings(errs, &template.Spec, template.Metadata.Annotations, path)
		}),
	}
}

// typed decodes the object first. That catches a field of the wrong type, which v1alpha1 has no schema to refuse.
func typed[T any](validateObject func(*T) result) validator {
	return func(text []byte) result {
		var object T
		if err := quarantine.Decode(text, &object); err != nil {
			invalid := field.TypeInvalid(field.NewPath("spec"), field.OmitValueType{}, err.Error())
			return result{errs: field.ErrorList{invalid}}
		}
		return validateObject(&object)
	}
}

// withWarnings returns errs, or if there are none, the warnings about a cluster spec.
func withWarnings(
	errs field.ErrorList, cluster *rayv1.RayClusterSpec, annotations map[string]string, path *field.Path,
) result {
	if len(errs) > 0 || cluster == nil {
		return result{errs: errs}
	}
	return result{warnings: validate.ClusterWarnings(cluster, annotations, path)}
}

// Handle implements admission.Handler.
func (v validator) Handle(_ context.Context, request admission.Request) admission.Response {
	if request.Operation == admissionv1.Delete {
		return admission.Allowed("")
	}
	now := v(request.Object.Raw)
	if request.Operation == admissionv1.Update {
		now = now.newSince(v(request.OldObject.Raw))
	}
	if len(now.errs) == 0 {
		return admission.Allowed("").WithWarnings(now.warnings...)
	}
	refusal := apierrors.NewInvalid(schema.GroupVersionKind(request.Kind).GroupKind(), request.Name, now.errs)
	return admission.Response{AdmissionResponse: admissionv1.AdmissionResponse{Result: &refusal.ErrStatus}}
}

// newSince keeps what an update brings in. An object that was invalid before the webhook saw it can so
// still be labelled, mended step by step, suspended, and rid of its finalizers.
func (r result) newSince(before result) result {
	r.errs = slices.DeleteFunc(r.errs, func(err *field.Error) bool {
		return slices.ContainsFunc(before.errs, func(old *field.Error) bool {
			return old.Field == err.Field && old.Type == err.Type || err.Field == "spec.suspend"
		})
	})
	r.warnings = slices.DeleteFunc(r.warnings, func(text string) bool { return slices.Contains(before.warnings, text) })
	return r
}
