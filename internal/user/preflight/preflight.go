// Package preflight says what this operator would do to a cluster that KubeRay runs today. It only
// reads, and reads no Secret.
//
// It imports no controller, so that the kubectl plugin can call it. An integration test holds its
// verdicts to what the controllers really do.
package preflight

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/validate"
	"github.com/remora-ray/remora/internal/shared/crds"
	"github.com/remora-ray/remora/internal/shared/quarantine"
)

// Options are the settings with which the operator is going to run. The zero value is its default.
type Options struct {
	// Namespaces limits the check. Empty means all.
	Namespaces []string
	// LeaseNamespace is where the operator will compete for KubeRay's Lease, if that is known.
	LeaseNamespace string

	Manifest        manifest.Options
	Limits          validate.Limits
	EntrypointShell string

	DeleteSurplus         bool
	DeleteFinishedJobs    bool
	NoIncrementalUpgrades bool
	NoUpgradeByDefault    bool
}

// Check reads the cluster and reports on each Ray object.
func Check(ctx context.Context, config *rest.Config, options Options) (*Report, error) {
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(rayv1.AddToScheme, corev1.AddToScheme, networkingv1.AddToScheme, appsv1.AddToScheme, coordinationv1.AddToScheme)
	if err := kinds.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	config.Wrap(quarantine.Transport)
	server, err := client.New(config, client.Options{Scheme: scheme})
	if err != nil {
		return nil, err
	}
	source := reader{server, options.Namespaces}
	all, err := source.fleet(ctx)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	report := &Report{Objects: all.judge(options, now)}
	if report.Obstacles, report.Notes, err = source.rivals(ctx, options.LeaseNamespace, now); err != nil {
		return nil, err
	}
	switch gaps, err := crds.Missing(ctx, config); {
	case err != nil:
		report.Notes = append(report.Notes, fmt.Sprintf("The CRDs were not checked: %v", err))
	case len(gaps) > 0:
		report.Notes = append(report.Notes, fmt.Sprintf("The CRDs lack %s. Before Remora starts, run: remora crds --apply", gaps))
	}
	return report, nil
}

// review gathers the findings on one object.
type review struct {
	Finding
	*fleet
	options Options
	now     time.Time
}

func (f *fleet) judge(options Options, now time.Time) []Finding {
	findings := []Finding{}
	consider := func(kind string, object metav1.Object, managedBy *string, check func(*review)) {
		r := &review{Finding{Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName(), Effect: Nothing}, f, options, now}
		switch {
		case quarantine.Problem(object) != "":
			r.note(Refusal, "it cannot be read: %s", quarantine.Problem(object))
		case rayv1.ManagedElsewhere(managedBy):
			r.note(Nothing, "it is managed by %s", *managedBy)
		case object.GetDeletionTimestamp() != nil:
			r.note(Write, "its deletion is carried through")
		default:
			check(r)
		}
		findings = append(findings, r.Finding)
	}
	for _, cluster := range f.clusters {
		consider(rayv1.KindRayCluster, cluster, cluster.Spec.ManagedBy, func(r *review) { r.cluster(cluster) })
	}
	for _, job := range f.jobs {
		consider(rayv1.KindRayJob, job, job.Spec.ManagedBy, func(r *review) { r.job(job) })
	}
	for _, service := range f.services {
		consider(rayv1.KindRayService, service, service.Spec.ManagedBy, func(r *review) { r.service(service) })
	}
	for _, cronJob := range f.cronJobs {
		consider(rayv1.KindRayCronJob, cronJob, nil, func(r *review) { r.cronJob(cronJob) })
	}
	slices.SortStableFunc(findings, byName)
	return findings
}

func (r *review) note(effect Effect, format string, args ...any) {
	if effect.rank() > r.Effect.rank() {
		r.Effect = effect
	}
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}
