package kube

import (
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/raypod"
)

const indexCluster = "cluster"

// PodIndex finds a cluster's pods in the cache's own store, so it is exactly as fresh as the cache.
// Listing them would copy each one, which is 24 MB of garbage in every reconcile of 20,000. The zero
// value is ready.
type PodIndex struct {
	mu sync.RWMutex
	// stores has one for each watched namespace, or one for all.
	stores []toolscache.Indexer
}

// NewInformer is for cache.Options.NewInformer, in the cache that holds Ray's pods.
func (x *PodIndex) NewInformer(
	source toolscache.ListerWatcher, kind runtime.Object, resync time.Duration, indexers toolscache.Indexers,
) toolscache.SharedIndexInformer {
	if _, isPod := kind.(*corev1.Pod); !isPod {
		return toolscache.NewSharedIndexInformer(source, kind, resync, indexers)
	}
	indexers[indexCluster] = func(object any) ([]string, error) {
		pod := object.(*corev1.Pod)
		if cluster := raypod.ClusterOfUnlabelled(pod); cluster != "" {
			return []string{unlabelledKey(pod.Namespace, cluster)}, nil
		}
		return []string{clusterKey(pod.Namespace, pod.Labels[rayv1.LabelCluster])}, nil
	}
	informer := toolscache.NewSharedIndexInformer(source, kind, resync, indexers)
	x.mu.Lock()
	defer x.mu.Unlock()
	x.stores = append(x.stores, informer.GetIndexer())
	return informer
}

// Of returns the pods with a cluster's label, whoever owns them, in no order. The slice is the
// caller's, but the pods must not be changed. A controller that watches pods starts no reconcile
// before they are all there.
func (x *PodIndex) Of(namespace, cluster string) []*corev1.Pod {
	return x.lookUp(clusterKey(namespace, cluster))
}

// Unlabelled returns the pods of a cluster that lost its label in admission. There are some only if the
// reply to their create was lost, or the operator ended before it could delete them.
func (x *PodIndex) Unlabelled(namespace, cluster string) []*corev1.Pod {
	return x.lookUp(unlabelledKey(namespace, cluster))
}

func (x *PodIndex) lookUp(key string) []*corev1.Pod {
	x.mu.RLock()
	defer x.mu.RUnlock()
	for _, store := range x.stores {
		objects, _ := store.ByIndex(indexCluster, key) // It fails only for an unknown index.
		if len(objects) == 0 {
			continue
		}
		pods := make([]*corev1.Pod, len(objects))
		for i, object := range objects {
			pods[i] = object.(*corev1.Pod)
		}
		return pods
	}
	return nil
}

func clusterKey(namespace, cluster string) string { return namespace + "/" + cluster }

func unlabelledKey(namespace, cluster string) string {
	return clusterKey(namespace, cluster) + "/unlabelled"
}
