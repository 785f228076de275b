package raycluster

import (
	"context"
	"fmt"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/controller/raycluster/plan"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// readRedis reads how the clean-up of the cluster's keys has gone, and who else may use them.
func (o *observer) readRedis(ctx context.Context) error {
	snapshot, keys := o.snapshot, o.needs.StorageNamespace
	if job := plan.CleanupJob(o.cluster, snapshot.Children); job != nil {
		snapshot.CleanupExitCode = o.cleanupExitCode(ctx, job)
	}
	if keys == "" {
		return nil
	}
	var clusters rayv1.RayClusterList
	var heads corev1.PodList
	for _, list := range []client.ObjectList{&clusters, &heads} {
		err := o.kube.Cache.List(ctx, list, client.MatchingFields{indexRedisKeys: keys}, client.UnsafeDisableDeepCopy)
		if err != nil {
			return fmt.Errorf("list the users of Redis: %w", err)
		}
	}
	snapshot.RedisClusters, snapshot.RedisPods = pointers(clusters.Items), pointers(heads.Items)
	for _, other := range snapshot.RedisClusters {
		if rayspec.StorageNamespace(other) != keys { // Its head's variable is set by hand, and is not in the index.
			snapshot.RedisPods = append(snapshot.RedisPods, o.pods.Of(other.Namespace, other.Name)...)
		}
	}
	for _, namespace := range o.needs.RedisNamespaces(*snapshot) {
		live, err := o.listLiveHeads(ctx, namespace, client.MatchingLabels{rayv1.LabelNodeType: rayv1.NodeTypeHead})
		if err != nil {
			return err
		}
		snapshot.RedisPods = append(snapshot.RedisPods, live...)
	}
	return nil
}

// cleanupExitCode looks into the Job's pod, since a proxy that a webhook has added keeps the Job active
// for ever. The Job has a deadline, so failing to look fails no reconcile.
func (c *controller) cleanupExitCode(ctx context.Context, job *batchv1.Job) *int32 {
	var pods corev1.PodList
	ofJob := client.MatchingLabels{batchv1.ControllerUidLabel: string(job.UID)}
	if err := c.kube.Live.List(ctx, &pods, client.InNamespace(job.Namespace), ofJob); err != nil {
		log.FromContext(ctx).Error(err, "Cannot list the pods of a Job", "job", job.Name)
	}
	for _, pod := range pointers(pods.Items) {
		if status := raypod.RayStatus(pod); status != nil && status.State.Terminated != nil {
			return &status.State.Terminated.ExitCode
		}
	}
	return nil
}
