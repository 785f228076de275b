package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/diagnose"
	"github.com/remora-ray/remora/internal/ops"
)

func statusCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "status NAME|TYPE/NAME", Aliases: []string{"describe"}, Short: "Say how an object is doing, and why it is stuck",
		Long: "Show an object, its cluster, groups and pods, the first thing that holds it up, and what to try.\nA bare name is a cluster.",
		Example: `  kubectl ray status dev
  kubectl ray status rayjob/train
  kubectl ray status rayservice/greeter`,
		Args: takes(1, 1), ValidArgsFunction: onlyFirst(a.completeRefs(ops.Kinds...)),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, ref, err := a.target(args[0], ops.Kinds...)
			if err != nil {
				return err
			}
			object, err := c.Get(cmd.Context(), ref)
			if apierrors.IsNotFound(err) && !strings.Contains(args[0], "/") {
				return a.suggestKind(cmd.Context(), c, ref, err)
			}
			if err != nil {
				return err
			}
			seen := inspect(cmd.Context(), c, object)
			seen.events, err = c.Events(cmd.Context(), seen.objects()...)
			seen.note("events", err)
			for _, gap := range seen.gaps {
				a.warn("%s", gap)
			}
			return seen.print(a.out, paletteFor(a.out))
		},
	}
}

// suggestKind helps whoever gave the bare name of something other than a cluster.
func (a *app) suggestKind(ctx context.Context, c *ops.Client, ref ops.Ref, notFound error) error {
	for _, ref.Kind = range []ops.Kind{ops.Job, ops.Service, ops.CronJob} {
		if _, err := c.Get(ctx, ref); err == nil {
			return fmt.Errorf("%w\nA bare name is a cluster. Try: %s", notFound, a.hint(ref.Namespace, "status", ref.String()))
		}
	}
	return notFound
}

// inspection is an object with all that belongs to it.
type inspection struct {
	object   client.Object
	clusters []inspectedCluster
	// submitters are a job's, and jobs a schedule's.
	submitters []corev1.Pod
	jobs       []client.Object
	events     []corev1.Event
	// gaps says what could not be read.
	gaps []string
}

type inspectedCluster struct {
	*rayv1.RayCluster
	pods []corev1.Pod
}

func (i *inspection) note(what string, err error) {
	if err != nil && !apierrors.IsNotFound(err) {
		i.gaps = append(i.gaps, fmt.Sprintf("%s cannot be shown: %v", what, err))
	}
}

// inspect reads those parts that the user may, as some of an answer is better than none. It leaves out the events.
func inspect(ctx context.Context, c *ops.Client, object client.Object) *inspection {
	i, summary := &inspection{object: object}, ops.Summarize(object)
	if summary.Kind == ops.Cluster {
		summary.Clusters = []string{summary.Name}
	}
	for _, name := range summary.Clusters {
		cluster, err := c.ClusterOf(ctx, ops.Ref{Kind: ops.Cluster, Namespace: summary.Namespace, Name: name})
		if i.note("the cluster", err); err == nil {
			pods, err := c.Pods(ctx, cluster.Namespace, name)
			i.note("pods", err)
			i.clusters = append(i.clusters, inspectedCluster{cluster, pods})
		}
	}
	here := client.InNamespace(summary.Namespace)
	if job, ok := object.(*rayv1.RayJob); ok && job.Spec.Mode() == rayv1.K8sJobMode {
		var pods corev1.PodList
		i.note("the submitter", c.Kube.List(ctx, &pods, here, client.MatchingLabels{batchv1.JobNameLabel: job.Name}))
		i.submitters = pods.Items
	}
	if summary.Kind == ops.CronJob {
		var err error
		i.jobs, err = c.List(ctx, ops.Job.NewList(), here, client.MatchingLabels{rayv1.LabelCronJobName: summary.Name})
		i.note("jobs", err)
		slices.SortFunc(i.jobs, func(a, b client.Object) int { return b.GetCreationTimestamp().Compare(a.GetCreationTimestamp().Time) })
	}
	return i
}

// objects returns the object and its parts, each once.
func (i *inspection) objects() []client.Object {
	objects := append([]client.Object{i.object}, i.jobs...)
	for _, cluster := range i.clusters {
		if cluster.UID != i.object.GetUID() {
			objects = append(objects, cluster.RayCluster)
		}
	}
	for _, pod := range i.pods() {
		objects = append(objects, pod)
	}
	return objects
}

func (i *inspection) pods() (pods []*corev1.Pod) {
	for _, cluster := range i.clusters {
		for n := range cluster.pods {
			pods = append(pods, &cluster.pods[n])
		}
	}
	for n := range i.submitters {
		pods = append(pods, &i.submitters[n])
	}
	return pods
}

// diagnosis returns the first blocking cause and what to try. The operator's word stands if it is
// specific. But it holds back while a cluster starts, and it may be KubeRay, so pods are asked too.
func (i *inspection) diagnosis() (cause, advice string) {
	summary := ops.Summarize(i.object)
	switch other := managedElsewhere(i.object); {
	case summary.State != ops.StateNew:
	case other != "":
		return "it is managed by " + other + ", which has not reported on it", ""
	case time.Since(summary.Created) > operatorDue:
		return noOperator, noOperatorAdvice
	}
	if summary.Health == ops.Paused && ops.Suspended(i.object) {
		return summary.Cause, "`kubectl ray resume " + ops.RefOf(i.object).String() + "` starts it again."
	}
	cause = fullCause(i.object)
	if summary.Health == ops.Done || summary.Health == ops.Failed {
		return cause, ops.Advice(cause)
	}

	candidates := []string{cause}
	for _, cluster := range i.clusters {
		candidates = append(candidates, cluster.Status.Cause)
		if refusal := meta.FindStatusCondition(cluster.Status.Conditions, rayv1.ConditionReplicaFailure); refusal != nil {
			candidates = append(candidates, refusal.Message)
		}
	}
	var trouble string
	for _, pod := range i.pods() {
		if found, troubled := i.podCause(pod); troubled && pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodSucceeded {
			candidates = append(candidates, fmt.Sprintf("%s (pod %s)", found, pod.Name))
			trouble = cmp.Or(trouble, candidates[len(candidates)-1])
		}
	}
	for _, candidate := range candidates {
		if advice := ops.Advice(candidate); advice != "" {
			return candidate, advice
		}
	}
	if summary.Health == ops.Stuck {
		return cause, ""
	}
	return cmp.Or(trouble, cause), ""
}

func (i *inspection) podCause(pod *corev1.Pod) (diagnose.Cause, bool) {
	cause, found := diagnose.Pod(pod)
	if found || !diagnose.SettingUp(pod) {
		return cause, found
	}
	return diagnose.Events(pod, slices.DeleteFunc(slices.Clone(i.events), func(event corev1.Event) bool { return event.InvolvedObject.UID != pod.UID }))
}

// lastMemoryKill tells of the latest container that was killed for its memory, even if it runs again.
// By then no cause names it, although it may be why a job failed.
func (i *inspection) lastMemoryKill() (text string) {
	var latest time.Time
	for _, pod := range i.pods() {
		for _, status := range pod.Status.ContainerStatuses {
			ended := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
			if ended != nil && ended.Reason == "OOMKilled" && !ended.FinishedAt.Time.Before(latest) {
				latest = ended.FinishedAt.Time
				text = fmt.Sprintf("OOMKilled: container %s was killed for exceeding its memory %s ago (pod %s)", status.Name, age(&ended.FinishedAt), pod.Name)
			}
		}
	}
	return text
}
