package kube

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/remora-ray/remora/internal/model/limits"
	"github.com/remora-ray/remora/internal/model/raypod"
)

// +kubebuilder:rbac:groups="",resources=limitranges,verbs=list;watch

// LimitRanges returns the cache's own objects, which must not be changed.
func (c *Client) LimitRanges(ctx context.Context, namespace string) (limits.Ranges, error) {
	var ranges corev1.LimitRangeList
	if err := c.Cache.List(ctx, &ranges, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list LimitRanges: %w", err)
	}
	// Their defaults may differ, and each reconcile must come to the same pod.
	slices.SortFunc(ranges.Items, func(a, b corev1.LimitRange) int { return strings.Compare(a.Name, b.Name) })
	return ranges.Items, nil
}

// NameLimitRange adds to a refusal the name of the LimitRange behind it, if there is one. It only
// improves a message, so failing to list them fails no reconcile.
func (c *Client) NameLimitRange(ctx context.Context, namespace, refusal string) string {
	if !raypod.MayBeLimitRange(refusal) {
		return refusal
	}
	var ranges corev1.LimitRangeList
	if err := c.Live.List(ctx, &ranges, client.InNamespace(namespace)); err != nil {
		log.FromContext(ctx).Error(err, "Cannot list LimitRanges")
	}
	return refusal + raypod.LimitRangeHint(refusal, ranges.Items)
}
