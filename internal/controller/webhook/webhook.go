// Package webhook refuses, at apply time, the objects that a controller would refuse later.
package webhook

import (
	"context"
	"net/http"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/validate"
	"github.com/remora-ray/remora/internal/shared/quarantine"
)

// Options are the operator's settings that decide what is valid.
type Options struct {
	Limits              validate.Limits
	IncrementalUpgrades bool
}

// Handlers returns a handler for each kind, by the path at which KubeRay serves it.
func Handlers(options Options) map[string]http.Handler {
	handlers := map[string]http.Handler{}
	for kind, judge := range judges(options) {
		handlers["/validate-ray-io-v1-"+strings.ToLower(kind)] = &admission.Webhook{Handler: judge}
	}
	return handlers
}

type verdict struct {
	errs     field.ErrorList
	warnings []string
}

// A judge gives the verdict on an object of one kind, as JSON.
type judge func(object []byte) verdict

func judges(options Options) map[string]judge {
	spec := field.NewPath("spec")
	return map[string]judge{
		rayv1.KindRayCluster: typed(func(cluster *rayv1.RayCluster) verdict {
			return warned(validate.Cluster(cluster, options.Limits), &cluster.Spec, cluster.Annotations, spec)
		}),
		rayv1.KindRayJob: typed(func(job *rayv1.RayJob) verdict {
			return warned(validate.Job(job, options.Limits), job.Spec.RayClusterSpec, job.Annotations, spec.Child("rayClusterSpec"))
		}),
		rayv1.KindRayService: typed(func(service *rayv1.RayService) verdict {
			_, errs := validate.Service(service, options.Limits, options.IncrementalUpgrades)
			found := warned(errs, &service.Spec.RayClusterSpec, service.Annotations, spec.Child("rayClusterConfig"))
			if len(errs) == 0 {
				found.warnings = append(found.warnings, validate.ServiceWarnings(service)...)
			}
			return found
		}),
		rayv1.KindRayCronJob: typed(func(cronJob *rayv1.RayCronJob) verdict {
			_, errs := validate.CronJob(cronJob, options.Limits)
			annotations := ptr.Deref(cronJob.Spec.JobMetadata, rayv1.JobMetadata{}).Annotations
			return warned(errs, cronJob.Spec.JobTemplate.RayClusterSpec, annotations, spec.Child("jobTemplate", "rayClusterSpec"))
		}),
	}
}

// typed also catches a field of the wrong type, which v1alpha1 has no schema to refuse.
func typed[T any](check func(*T) verdict) judge {
	return func(text []byte) verdict {
		var object T
		if err := quarantine.Decode(text, &object); err != nil {
			return verdict{errs: field.ErrorList{field.TypeInvalid(field.NewPath("spec"), field.OmitValueType{}, err.Error())}}
		}
		return check(&object)
	}
}

func warned(errs field.ErrorList, cluster *rayv1.RayClusterSpec, annotations map[string]string, path *field.Path) verdict {
	if len(errs) > 0 || cluster == nil {
		return verdict{errs: errs}
	}
	return verdict{warnings: validate.ClusterWarnings(cluster, annotations, path)}
}

// Handle implements admission.Handler.
func (judge judge) Handle(_ context.Context, request admission.Request) admission.Response {
	if request.Operation == admissionv1.Delete {
		return admission.Allowed("")
	}
	now := judge(request.Object.Raw)
	if request.Operation == admissionv1.Update {
		now = now.since(judge(request.OldObject.Raw))
	}
	if len(now.errs) == 0 {
		return admission.Allowed("").WithWarnings(now.warnings...)
	}
	refusal := apierrors.NewInvalid(rayv1.GroupVersion.WithKind(request.Kind.Kind).GroupKind(), request.Name, now.errs)
	return admission.Response{AdmissionResponse: admissionv1.AdmissionResponse{Result: &refusal.ErrStatus}}
}

// since keeps what an update brings in. An object that was invalid before the webhook saw it can so
// still be labelled, mended step by step, suspended, and rid of its finalizers.
func (v verdict) since(before verdict) verdict {
	v.errs = slices.DeleteFunc(v.errs, func(err *field.Error) bool {
		return slices.ContainsFunc(before.errs, func(old *field.Error) bool {
			return old.Field == err.Field && old.Type == err.Type || err.Field == "spec.suspend"
		})
	})
	v.warnings = slices.DeleteFunc(v.warnings, func(warning string) bool { return slices.Contains(before.warnings, warning) })
	return v
}
