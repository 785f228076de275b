package kube

import (
	"context"
	"fmt"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
)

// countingLabels are those by which the operator finds and counts its pods.
var countingLabels = []string{
	rayv1.LabelCluster, rayv1.LabelNodeType, rayv1.LabelGroup, rayv1.LabelReplicaName, rayv1.LabelReplicaIndex, rayv1.LabelHostIndex,
}

// alteredPods remembers the owners whose pods came out of admission without the labels or the owner
// by which they are counted. Each such pod would be made again, and again.
type alteredPods struct {
	mu sync.Mutex
	// undeleted has an entry for each such owner, with those of its pods that are still to be deleted.
	undeleted map[client.ObjectKey][]client.Object
}

func (a *alteredPods) add(owner client.ObjectKey, pods ...client.Object) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.undeleted == nil {
		a.undeleted = map[client.ObjectKey][]client.Object{}
	}
	a.undeleted[owner] = append(a.undeleted[owner], pods...)
}

// take returns the pods that are still to be deleted, and whether the owner has had any.
func (a *alteredPods) take(owner client.ObjectKey) (pods []client.Object, affected bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if pods, affected = a.undeleted[owner]; affected {
		a.undeleted[owner] = nil
	}
	return pods, affected
}

func (a *alteredPods) forget(owner client.ObjectKey) {
	a.mu.Lock()
	defer a.mu.Unlock()
	delete(a.undeleted, owner)
}

// createPod makes a pod only if the operator will recognise it. The first that admission alters is
// deleted again, and from then on a dry run goes before each of that owner's pods.
func (c *Client) createPod(ctx context.Context, owner client.ObjectKey, pod *corev1.Pod) error {
	sent := pod.ObjectMeta.DeepCopy()
	if undeleted, affected := c.altered.take(owner); affected {
		if err := c.deleteAltered(ctx, owner, undeleted); err != nil {
			return err
		}
		trial := pod.DeepCopy()
		if err := c.writer.Create(ctx, trial, client.DryRunAll); err != nil {
			return err
		}
		if err := checkCountable(sent, trial); err != nil {
			return err
		}
	}
	if err := c.create(ctx, pod); err != nil {
		return err
	}
	err := checkCountable(sent, pod)
	if err != nil {
		_ = c.deleteAltered(ctx, owner, []client.Object{pod}) // The next create tries again.
	}
	return err
}

func (c *Client) deleteAltered(ctx context.Context, owner client.ObjectKey, pods []client.Object) error {
	for i, pod := range pods {
		if err := client.IgnoreNotFound(c.delete(ctx, change.Delete(pod), pod)); err != nil {
			c.altered.add(owner, pods[i:]...)
			return err
		}
	}
	c.altered.add(owner)
	return nil
}

func checkCountable(sent, stored metav1.Object) error {
	for _, key := range countingLabels {
		if value, ok := sent.GetLabels()[key]; ok && stored.GetLabels()[key] != value {
			return fmt.Errorf("%w: it removes or changes the label %s, by which the operator counts its pods", change.ErrMutated, key)
		}
	}
	want, have := metav1.GetControllerOfNoCopy(sent), metav1.GetControllerOfNoCopy(stored)
	if want != nil && (have == nil || have.UID != want.UID) {
		return fmt.Errorf("%w: it changes metadata.ownerReferences, by which the operator knows its pods", change.ErrMutated)
	}
	return nil
}
