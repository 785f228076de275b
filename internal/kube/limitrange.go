package kube

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/remora-ray/remora/internal/diagnose"
)

// +kubebuilder:rbac:groups="",resources=limitranges,verbs=list

// NameLimitRange adds to a refusal the name of the LimitRange behind it, if there is one. It only
// improves a message, so failing to list them fails no pass.
func (c *Client) NameLimitRange(ctx context.Context, namespace, refusal string) string {
	if !diagnose.MayBeLimitRange(refusal) {
		return refusal
	}
	var ranges corev1.LimitRangeList
	if err := c.Live.List(ctx, &ranges, client.InNamespace(namespace)); err != nil {
		log.FromContext(ctx).Error(err, "Cannot list LimitRanges")
	}
	return refusal + diagnose.LimitRangeHint(refusal, ranges.Items)
}
