package harness

import (
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/remora-ray/remora/api/remora/v1alpha1"
)

// Describe tells how things stand in the namespace, for the reader of a failed test: the status
// of each Ray object, the pods and the events.
func (n *Namespace) Describe(ctx context.Context) string {
	var out strings.Builder
	for _, kind := range []string{"RayClusterPool", "RayCronJob", "RayJob", "RayService", "RayCluster"} {
		var list unstructured.UnstructuredList
		list.SetAPIVersion("ray.io/v1")
		if kind == v1alpha1.KindPool {
			list.SetAPIVersion(v1alpha1.GroupVersion.String())
		}
		list.SetKind(kind + "List")
		if err := n.Client.List(ctx, &list); err != nil {
			fmt.Fprintf(&out, "listing %ss: %v\n", kind, err)
		}
		for _, object := range list.Items {
			status, _ := yaml.Marshal(object.Object["status"])
			fmt.Fprintf(&out, "--- %s %s, generation %d, finalizers %v\n%s", kind, object.GetName(),
				object.GetGeneration(), object.GetFinalizers(), status)
		}
	}

	var pods corev1.PodList
	if err := n.Client.List(ctx, &pods); err != nil {
		fmt.Fprintf(&out, "listing pods: %v\n", err)
	}
	for _, pod := range pods.Items {
		fmt.Fprintf(&out, "--- Pod %s: %s, ready %t, deleted %t, IP %s\n", pod.Name, pod.Status.Phase, PodReady(&pod),
			pod.DeletionTimestamp != nil, pod.Status.PodIP)
	}

	var events corev1.EventList
	if err := n.Client.List(ctx, &events); err != nil {
		fmt.Fprintf(&out, "listing events: %v\n", err)
	}
	for _, event := range events.Items {
		if about := event.InvolvedObject; about.Kind != "Pod" || event.Type != corev1.EventTypeNormal {
			fmt.Fprintf(&out, "%s %s/%s %s: %s\n", event.CreationTimestamp.Format("15:04:05"), about.Kind, about.Name,
				event.Reason, event.Message)
		}
	}
	return out.String()
}

// Tail returns the last lines of a log.
func Tail(log string, lines int) string {
	all := strings.Split(strings.TrimRight(log, "\n"), "\n")
	return strings.Join(all[max(0, len(all)-lines):], "\n")
}

var faultSigns = []string{
	"WARNING: DATA RACE", "panic: ", "Observed a panic",
	"is forbidden: User", "is attempting to grant RBAC", "you can't set finalizers on",
}

// OperatorFaults returns the lines of the operator's log that fail a test whatever else it
// found: a data race, a panic, or a right that the chart does not grant.
func OperatorFaults(log string) []string {
	var faults []string
	for line := range strings.Lines(log) {
		for _, sign := range faultSigns {
			if strings.Contains(line, sign) {
				faults = append(faults, strings.TrimSpace(line))
				break
			}
		}
	}
	return faults
}
