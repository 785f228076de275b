package submit

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/view"
)

// precheck finds what would fail the submission, before a cluster is started for nothing. What only keeps
// the user from the dashboard goes in noDashboard, as a stored job can do without that.
func (s *Submission) precheck(ctx context.Context) error {
	if name := s.request.Job.Spec.ClusterSelector[rayv1.LabelCluster]; name != "" {
		return s.precheckCluster(ctx, view.Ref{Kind: view.Cluster, Namespace: s.ref.Namespace, Name: name})
	}
	switch _, err := s.client.Get(ctx, s.ref); {
	case err == nil:
		return fmt.Errorf("%s %w", s.ref, ErrNameTaken)
	case !apierrors.IsNotFound(err):
		return err
	}
	s.noDashboard = s.precheckRights(ctx, s.request.Job)
	return nil
}

// precheckCluster is for a job on an existing cluster.
func (s *Submission) precheckCluster(ctx context.Context, ref view.Ref) error {
	cluster, err := s.client.ClusterOf(ctx, ref)
	if err != nil {
		return err
	}
	if view.Suspended(cluster) {
		return fmt.Errorf("%s %w", ref, ErrClusterSuspended)
	}
	// The RayJob would take another job with its ID for its own, and stop it when it is deleted.
	if ops.OpenDashboard.Check(cluster) == nil {
		dashboard, err := s.connect(ctx, ref)
		if s.noDashboard = err; err != nil {
			return ctx.Err()
		}
		if _, err := dashboard.Job(ctx, s.request.Submission.ID); err == nil {
			return ErrIDTaken
		}
	}
	s.noDashboard = s.precheckRights(ctx, cluster)
	return nil
}

// precheckRights asks whether the user may create the job, and reach the dashboard of the target.
func (s *Submission) precheckRights(ctx context.Context, target client.Object) error {
	hasToken := s.client.OwnToken != ""
	rights := slices.DeleteFunc(ops.OpenDashboard.Rights(target), func(right ops.Right) bool {
		return right.Resource == "pods" && s.request.Address != nil || right.Resource == "secrets" && hasToken
	})
	return s.client.Permitted(ctx, s.ref.Namespace, append(rights, ops.CreateRight(view.Job))...)
}

// warnOfToken is for a cluster of which only the operator knows whether it gets a token.
func (s *Submission) warnOfToken(ctx context.Context) {
	spec := &s.request.Job.Spec
	mayGetOne := spec.Pool() != "" ||
		spec.RayClusterSpec != nil && manifest.GetsDefaultToken(spec.RayClusterSpec, manifest.Options{})
	if mayGetOne && s.client.OwnToken == "" {
		if err := s.client.Permitted(ctx, s.ref.Namespace, ops.SecretRight("")); err != nil {
			s.report.Warn("the upload will fail if the cluster gets a token, as it does by default: %v", err)
		}
	}
}
