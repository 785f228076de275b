package raycluster

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"pgregory.net/rapid"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raypod"
)

// rollouts drives the group "g" through edits and failures, and checks each reconcile by the pods alone.
// A pod of the image "broken" never gets ready.
type rollouts struct {
	*world
	hosts, most        int
	surge, unavailable string
	autoscaled         bool
	bystanders         []*corev1.Pod
	// leftAbove names the pods whose index was below replicas until a scale-down.
	leftAbove []string
}

func TestNoRolloutBreaksItsBoundsAndEachThatCanEndDoes(t *testing.T) {
	seedRapid()
	rapid.Check(t, func(t *rapid.T) {
		amounts := rapid.SampledFrom([]string{"0", "1", "2", "7", "10%", "25%", "50%", "100%"})
		r := &rollouts{
			hosts: rapid.IntRange(1, 2).Draw(t, "hosts"), most: 6, autoscaled: rapid.Bool().Draw(t, "autoscaled"),
			surge: amounts.Draw(t, "surge"), unavailable: amounts.Draw(t, "unavailable"),
		}
		if r.surge == "0" && r.unavailable == "0" {
			r.surge = "1"
		}
		replicas := rapid.IntRange(1, r.most).Draw(t, "replicas")
		size := fmt.Sprintf("replicas: %d, maxReplicas: %d, numOfHosts: %d", replicas, r.most, r.hosts)
		strategy := rolling("maxSurge: " + r.surge + ", maxUnavailable: " + r.unavailable)
		autoscaler := fmt.Sprintln("enableInTreeAutoscaling:", r.autoscaled)
		r.world = runningWorld(t, autoscaler+strategy+groups(group("g", size), group("other", "replicas: 1")))
		r.bystanders = append(r.workers("other"), r.head())

		r.editImage(t)
		for range 30 {
			pick(t, "step", r.editImage, r.scale, r.disturb, r.startPods, r.startPods, r.endDrains, r.endDrains)(t)
			r.checkedReconcile(rapid.IntRange(0, 4).Draw(t, "lose status") == 0)
		}
		r.finish(rapid.SampledFrom([]string{"ray", "last"}).Draw(t, "last image"))
	})
}

func (r *rollouts) wanted() int { return int(*r.cluster.Spec.WorkerGroupSpecs[0].Replicas) }

func (r *rollouts) editImage(t *rapid.T) {
	r.edit(workerImage(rapid.SampledFrom([]string{"ray", "second", "third", "broken"}).Draw(t, "image")))
}

// scale plays a user, or else an autoscaler, which counts the pods that it finds into replicas.
func (r *rollouts) scale(t *rapid.T) {
	workers, found, before := r.workers("g"), r.replicas(staysWhole), r.wanted()
	switch {
	case !r.autoscaled:
		r.edit(scaleTo(int32(rapid.IntRange(0, r.most).Draw(t, "replicas"))))
	case len(workers) > 0 && rapid.Bool().Draw(t, "down"):
		r.edit(scaleTo(int32(max(r.wanted(), found)-1), rapid.SampledFrom(workers).Draw(t, "victim").Name))
	default:
		r.edit(scaleTo(int32(min(max(r.wanted(), found)+1, r.most))))
	}
	for _, pod := range workers {
		if index := replicaIndex(pod); r.wanted() <= index && index < before {
			r.leftAbove = append(r.leftAbove, pod.Name)
		}
	}
}

func replicaIndex(pod *corev1.Pod) int {
	index, err := strconv.Atoi(pod.Labels[rayv1.LabelReplicaIndex])
	if err != nil {
		return math.MaxInt // No group is that large.
	}
	return index
}

func (r *rollouts) disturb(t *rapid.T) {
	r.now = r.now.Add(time.Second)
	if workers := r.workers("g"); len(workers) > 0 {
		switch pod := rapid.SampledFrom(workers).Draw(t, "pod"); rapid.IntRange(0, 2).Draw(t, "fate") {
		case 0:
			r.evict(pod)
		case 1:
			r.crash(pod, time.Hour)
		case 2:
			r.change(pod, func(pod *corev1.Pod) { pod.Status.Conditions = nil })
		}
	}
}

func (r *rollouts) startPods(t *rapid.T) {
	for _, pod := range r.pending() {
		if rapid.IntRange(0, 3).Draw(t, "starts") > 0 {
			r.pull(pod)
		}
	}
}

func (r *rollouts) pull(pod *corev1.Pod) {
	if pod.Spec.Containers[0].Image == "broken" {
		r.failPull(pod)
	} else {
		r.start(pod)
	}
}

func (r *rollouts) endDrains(t *rapid.T) {
	r.pods = slices.DeleteFunc(slices.Clone(r.pods), func(pod *corev1.Pod) bool {
		return terminating(pod) && rapid.IntRange(0, 3).Draw(t, "gone") > 0
	})
}

// replicas counts the group's replicas whose pods satisfy match.
func (r *rollouts) replicas(match func([]*corev1.Pod) bool) (n int) {
	byName := map[string][]*corev1.Pod{}
	for _, pod := range r.pods {
		if name := pod.Labels[rayv1.LabelReplicaName]; pod.Labels[rayv1.LabelGroup] == "g" && name == "" {
			byName[pod.Name] = []*corev1.Pod{pod}
		} else if name != "" {
			byName[name] = append(byName[name], pod)
		}
	}
	for _, pods := range byName {
		if match(pods) {
			n++
		}
	}
	return n
}

func staysWhole(pods []*corev1.Pod) bool { return !slices.ContainsFunc(pods, terminating) }

func takesRoom(pods []*corev1.Pod) bool { return count(pods, raypod.Dead) < len(pods) }

func staysAndTakesRoom(pods []*corev1.Pod) bool { return staysWhole(pods) && takesRoom(pods) }

// works leaves out a replica that the autoscaler has asked to have removed.
func (r *rollouts) works(pods []*corev1.Pod) bool {
	named := r.cluster.Spec.WorkerGroupSpecs[0].ScaleStrategy.WorkersToDelete
	return count(pods, func(pod *corev1.Pod) bool { return ready(pod) && !slices.Contains(named, pod.Name) }) == r.hosts
}

func (r *rollouts) oldPod(pod *corev1.Pod) bool {
	return pod.Labels[rayv1.LabelGroup] == "g" && !raypod.Dead(pod) &&
		pod.Spec.Containers[0].Image != r.cluster.Spec.WorkerGroupSpecs[0].Template.Spec.Containers[0].Image
}

// bounds works the limits out as the manual gives them.
func (r *rollouts) bounds() (surge, unavailable int) {
	resolve := func(amount string, round func(float64) float64) int {
		digits, isShare := strings.CutSuffix(amount, "%")
		n, _ := strconv.Atoi(digits)
		if isShare {
			return int(round(float64(n*r.wanted()) / 100))
		}
		return n
	}
	surge, unavailable = resolve(r.surge, math.Ceil), resolve(r.unavailable, math.Floor)
	if r.autoscaled {
		surge = min(surge, r.most-r.wanted())
	}
	if surge == 0 && unavailable == 0 && r.unavailable != "0" {
		unavailable = 1
	}
	return surge, unavailable
}

// checkedReconcile lets no reconcile take the group past a bound, or further past one that is broken.
func (r *rollouts) checkedReconcile(loseStatus bool) (wrote bool) {
	surge, unavailable := r.bounds()
	counted := staysWhole
	if !r.autoscaled && slices.ContainsFunc(r.pods, r.oldPod) {
		counted = takesRoom
	}
	working, size := r.replicas(r.works), r.replicas(counted)
	crowded := r.autoscaled && r.replicas(takesRoom) > max(r.wanted()+surge, r.replicas(staysAndTakesRoom))
	wasRolling := meta.IsStatusConditionFalse(r.cluster.Status.Conditions, rayv1.ConditionUpToDate)
	readyPods := count(r.workers("g"), ready)
	r.writes = nil
	wrote = r.reconcileOn(r.cluster, r.pods, loseStatus)

	if now := r.replicas(r.works); now < min(working, r.wanted()-unavailable) {
		r.t.Fatalf("ready replicas fell from %d to %d, of %d with %d unavailable", working, now, r.wanted(),
			unavailable)
	}
	if crowded && r.replicas(r.works) < working {
		r.t.Fatalf("a ready replica was rolled while draining ones took up the surge")
	}
	if wasRolling && meta.IsStatusConditionTrue(r.cluster.Status.Conditions, rayv1.ConditionUpToDate) &&
		readyPods < r.wanted()*r.hosts {
		r.t.Fatalf("up to date with %d ready pods for %d replicas", readyPods, r.wanted())
	}
	// Only to make up for lost replicas may draining ones be overlooked.
	now := r.replicas(counted)
	if now > max(size, r.wanted()+surge) && r.replicas(staysWhole) > r.wanted()-unavailable {
		r.t.Fatalf("replicas rose from %d to %d, for %d with a surge of %d", size, now, r.wanted(), surge)
	}
	split := r.replicas(func(pods []*corev1.Pod) bool {
		return len(activePods(pods)) > 0 && len(activePods(pods)) != r.hosts
	})
	if split > 0 {
		r.t.Fatalf("%d replicas were replaced in part", split)
	}
	r.requireNoSharedIndex()
	for _, pod := range r.bystanders {
		if slices.Contains(r.written(change.VerbDelete, "Pod"), pod.Name) {
			r.t.Fatalf("deleted %s", pod.Name)
		}
	}
	return wrote
}

// finish mends all that could rightly stop a rollout, and then wants it to end.
func (r *rollouts) finish(image string) {
	r.edit(workerImage(image))
	for _, pod := range r.workers("g") {
		if pod.Status.Phase == corev1.PodRunning {
			r.start(pod)
		}
	}
	if r.autoscaled {
		r.most++
		r.edit(scaleTo(int32(min(max(r.wanted(), r.replicas(staysWhole)), r.most-1))))
		r.edit(func(spec *rayv1.RayClusterSpec) { spec.WorkerGroupSpecs[0].MaxReplicas = new(int32(r.most)) })
	}
	rolled := slices.ContainsFunc(activePods(r.pods), r.oldPod)
	podsMove := func() bool { return len(r.pending()) > 0 || slices.ContainsFunc(r.pods, terminating) }
	for rounds := 0; r.checkedReconcile(false) || podsMove(); rounds++ {
		if rounds == 100 {
			r.t.Fatalf("the rollout does not end: %+v", r.cluster.Status)
		}
		for _, pod := range r.pending() {
			r.pull(pod)
		}
		r.reap()
	}
	if slices.ContainsFunc(r.pods, r.oldPod) || r.replicas(r.works) != r.wanted() ||
		r.replicas(staysWhole) != r.wanted() {
		r.t.Fatalf("at rest with %d ready replicas of %d: %+v", r.replicas(r.works), r.wanted(), r.cluster.Status)
	}
	r.requireCondition(rayv1.ConditionUpToDate, true, rayv1.ReasonAllPodsUpToDate)
	if rolled && (!r.autoscaled || r.hosts > 1) {
		r.requireNoGapOfTheRollout()
	}
}

// requireNoGapOfTheRollout is requireIndexes, but for a replica that a scale-down has left above the group's
// size. If a rollback makes that one up to date, it keeps running, and so the gap below it stays.
func (r *rollouts) requireNoGapOfTheRollout() {
	hostsOf := map[int]int{}
	for _, pod := range r.workers("g") {
		hostsOf[replicaIndex(pod)]++
	}
	for _, pod := range r.workers("g") {
		index := replicaIndex(pod)
		if hostsOf[index] != r.hosts || (index >= r.wanted() && !slices.Contains(r.leftAbove, pod.Name)) {
			r.t.Fatalf("pod %s has the index %d among %v", pod.Name, index, hostsOf)
		}
	}
}

// requireNoSharedIndex requires that no two multi-host replicas run under one index.
func (r *rollouts) requireNoSharedIndex() {
	names := map[string]string{}
	for _, pod := range r.pods {
		index, name := pod.Labels[rayv1.LabelReplicaIndex], pod.Labels[rayv1.LabelReplicaName]
		if name == "" || raypod.Dead(pod) || (terminating(pod) && pod.Spec.NodeName == "") {
			continue
		}
		if other := names[index]; other != "" && other != name {
			r.t.Fatalf("%s and %s share the index %s", other, name, index)
		}
		names[index] = name
	}
}
