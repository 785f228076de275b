// Package preflight says what this operator would do to a cluster that KubeRay runs today. It only
// reads, and reads no Secret.
//
// It lists what the controllers would observe, runs their planners on a copy in memory (dryrun.go), and
// reports the writes (writes.go). Only advice that no write shows is written by hand, in the functions
// named adviseOn. An integration test compares the report with what the operator then does.
package preflight

import (
	"context"
	"fmt"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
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
	NoRedisCleanup        bool
}

// Check reads the cluster and reports on each Ray object.
func Check(ctx context.Context, config *rest.Config, options Options) (*Report, error) {
	scheme := runtime.NewScheme()
	kinds := runtime.NewSchemeBuilder(rayv1.AddToScheme, appsv1.AddToScheme, batchv1.AddToScheme, corev1.AddToScheme,
		coordinationv1.AddToScheme, networkingv1.AddToScheme, policyv1.AddToScheme, rbacv1.AddToScheme)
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
	found, err := source.inventory(ctx)
	if err != nil {
		return nil, err
	}
	now := time.Now()
	report := &Report{Objects: findings(found, options, now)}
	if report.Obstacles, report.Notes, err = source.otherOperators(ctx, options.LeaseNamespace, now); err != nil {
		return nil, err
	}
	if kinds := strings.Join(found.forbidden, ", "); kinds != "" {
		report.Notes = append(report.Notes, "For lack of rights, these kinds were not looked at: "+kinds+".")
	}
	switch gaps, err := crds.Missing(ctx, config); {
	case err != nil:
		report.Notes = append(report.Notes, fmt.Sprintf("The CRDs were not checked: %v", err))
	case len(gaps) > 0:
		report.Notes = append(report.Notes,
			fmt.Sprintf("The CRDs lack %s. Before Remora starts, run: remora crds --apply", gaps))
	}
	return report, nil
}
