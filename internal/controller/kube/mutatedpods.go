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
	rayv1.LabelCluster, rayv1.LabelNodeType, rayv1.LabelGroup,
	rayv1.LabelReplicaName, rayv1.LabelReplicaIndex, rayv1.LabelHostIndex,
}

// mutatedPods remembers the owners whose pods came out of admission without the labels or the owner
// by which they are counted. Unchecked, the operator would create such pods without end.
type mutatedPods struct {
	mu sync.Mutex
	// undeleted has an entry for each such owner, with those of its pods that are still to be deleted.
	undeleted map[client.ObjectKey][]client.Object
}

func (m *mutatedPods) add(owner client.ObjectKey, pods ...client.Object) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.undeleted[owner] = append(m.undeleted[owner], pods...)
}

// take returns the pods that are still to be deleted, and whether the owner has had any.
func (m *mutatedPods) take(owner client.ObjectKey) (pods []client.Object, affected bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if pods, affected = m.undeleted[owner]; affected {
		m.undeleted[owner] = nil
	}
	return pods, affected
}

func (m *mutatedPods) forget(owner client.ObjectKey) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.undeleted, owner)
}

// createPod makes a pod only if the operator will recognise it. The first that admission mutates is
// deleted again, and from then on a dry run goes before each of that owner's pods.
func (c *Client) createPod(ctx context.Context, owner client.ObjectKey, pod *corev1.Pod) error {
	sent := pod.ObjectMeta.DeepCopy()
	if undeleted, affected := c.mutated.take(owner); affected {
		if err := c.deleteMutated(ctx, owner, undeleted); err != nil {
			return err
		}
		dryRun := pod.DeepCopy()
		if err := c.writer.Create(ctx, dryRun, client.DryRunAll); err != nil {
			return err
		}
		if err := validateAdmitted(sent, dryRun); err != nil {
			return err
		}
	}
	if err := c.create(ctx, pod); err != nil {
		return err
	}
	err := validateAdmitted(sent, pod)
	if err != nil {
		_ = c.deleteMutated(ctx, owner, []client.Object{pod}) // The next create tries again.
	}
	return err
}

func (c *Client) deleteMutated(ctx context.Context, owner client.ObjectKey, pods []client.Object) error {
	for i, pod := range pods {
		if err := client.IgnoreNotFound(c.delete(ctx, change.Delete(pod), pod)); err != nil {
			c.mutated.add(owner, pods[i:]...)
			return err
		}
	}
	c.mutated.add(owner)
	return nil
}

func validateAdmitted(sent, stored metav1.Object) error {
	for _, key := range countingLabels {
		if value, ok := sent.GetLabels()[key]; ok && stored.GetLabels()[key] != value {
			return fmt.Errorf("%w: it removes or changes the label %s, by which the operator counts its pods",
				change.ErrMutated, key)
		}
	}
	want, have := metav1.GetControllerOfNoCopy(sent), metav1.GetControllerOfNoCopy(stored)
	if want != nil && (have == nil || have.UID != want.UID) {
		return fmt.Errorf("%w: it changes metadata.ownerReferences, by which the operator knows its pods",
			change.ErrMutated)
	}
	return nil
}
