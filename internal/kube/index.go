package kube

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

// IndexCluster is the cache's index of pods by their label ray.io/cluster.
const IndexCluster = "cluster"

// IndexPods builds IndexCluster.
func IndexPods(ctx context.Context, indexer client.FieldIndexer) error {
	err := indexer.IndexField(ctx, &corev1.Pod{}, IndexCluster, func(pod client.Object) []string {
		return []string{pod.GetLabels()[rayv1.LabelCluster]}
	})
	if err != nil {
		return fmt.Errorf("index pods: %w", err)
	}
	return nil
}
