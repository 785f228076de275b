package plan

import (
	"fmt"
	"slices"
	"strconv"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// group is the read-only input of the steps that bring one worker group to its size.
type group struct {
	in   *inputs
	name string
	// spec is as a queue admits it, and storedSpec as the user wrote it.
	spec, storedSpec *rayv1.WorkerGroupSpec
	pods             []*corev1.Pod
	// indexed says that pods carry replica labels. Without them, each pod is a replica of its own.
	indexed bool
	// The group is to have wanted replicas of hosts pods each.
	hosts, wanted int
	// queue is the next status.queue.
	queue *rayv1.QueueStatus
	// holdsPods says that an earlier step has forbidden new pods.
	holdsPods bool
}

func (in *inputs) newGroup(index int, holdsPods bool) *group {
	spec := &in.cluster.Spec.WorkerGroupSpecs[index]
	g := &group{
		in:         in,
		name:       spec.GroupName,
		spec:       spec,
		storedSpec: &in.stored.Spec.WorkerGroupSpecs[index],
		pods:       in.pods.byGroup[spec.GroupName],
		hosts:      int(rayspec.Hosts(spec)),
		wanted:     int(rayspec.Replicas(spec)),
		queue:      in.cluster.Status.Queue,
		holdsPods:  holdsPods,
	}
	unlabelled := g.hosts > 1 && slices.ContainsFunc(g.pods, active) && !slices.ContainsFunc(g.pods, activeWithIndex)
	if g.indexed = !in.settings.Manifest.NoMultiHostIndexing && !unlabelled; !g.indexed {
		g.hosts, g.wanted = 1, g.wanted*g.hosts
	}
	return g
}

func activeWithIndex(pod *corev1.Pod) bool {
	return active(pod) && pod.Labels[rayv1.LabelReplicaIndex] != ""
}

// groupPlan is a step for a worker group. Each is planned from the replicas that the one before has kept.
type groupPlan struct {
	step
	kept []*replica
	// awaited is a leaving pod that keeps the group short, or nil.
	awaited *corev1.Pod
}

func (p *groupPlan) add(next groupPlan) {
	p.step.add(next.step)
	p.kept, p.awaited = next.kept, next.awaited
}

// plan removes the replicas that must go, and then creates those that are missing.
func (g *group) plan() groupPlan {
	p := groupPlan{step: warn(g.warnings()...), kept: gatherReplicas(g.pods, g.indexed)}
	toDelete := sets.New(g.spec.ScaleStrategy.WorkersToDelete...)
	isNamed := func(pod *corev1.Pod) bool { return toDelete.Has(pod.Name) }
	p.add(g.planRemoval(p.kept, "named in workersToDelete", withPod(isNamed)))
	p.add(g.planRemoval(p.kept, "another host of the replica is being deleted", withPod(terminating)))
	p.add(g.planWrongSize(p.kept))
	p.add(g.planUnusable(p.kept))

	size := g.wanted
	if r := g.newRollout(p.kept); r == nil {
		p.add(g.planSurplus(p.kept, g.tolerated()))
	} else {
		p.add(r.planReplacements(p.kept))
		blocked := p.rolloutBlocker != nil
		p.add(g.planSurplus(p.kept, g.tolerated()+r.extra(p.kept, blocked)))
		size = r.size(p.kept, blocked)
	}
	if !g.holdsPods {
		p.add(g.planCreations(p.kept, size))
	}
	return p
}

func (g *group) warnings() (warnings []string) {
	if !g.indexed && !g.in.settings.Manifest.NoMultiHostIndexing {
		warnings = append(warnings,
			"the pods of "+g.name+" were made without replica labels, so they are scaled and replaced one by one")
	}
	if admitted := rayspec.Replicas(g.spec); rayspec.Replicas(g.storedSpec) > admitted {
		warnings = append(warnings, fmt.Sprintf(
			"group %s gets %d replicas and not its minReplicas, as Kueue admits only its replicas", g.name, admitted))
	}
	return warnings
}

// planRemoval deletes the replicas that match, and keeps the others.
func (g *group) planRemoval(replicas []*replica, why string, match func(*replica) bool) groupPlan {
	leaving := filter(replicas, match)
	if len(leaving) == 0 {
		return groupPlan{kept: replicas}
	}
	return groupPlan{step: g.in.deletePods(groupScope(g.name), why, podsOf(leaving)...), kept: without(replicas, match)}
}

// planWrongSize spares a replica that lacks hosts only because the API server refused them. Tearing it
// down would just repeat the refusal, so it is completed instead.
func (g *group) planWrongSize(replicas []*replica) groupPlan {
	completing := func(r *replica) bool {
		missing, _ := r.missingHosts(g.hosts)
		return len(missing) > 0 && slices.Contains(g.in.stored.Status.IncompleteReplicas, r.name)
	}
	p := g.planRemoval(replicas, "the replica does not have numOfHosts pods", func(r *replica) bool {
		missing, fits := r.missingHosts(g.hosts)
		return !fits || (len(missing) > 0 && !completing(r))
	})
	for _, r := range filter(p.kept, completing) {
		p.incompleteReplicas = append(p.incompleteReplicas, r.name)
	}
	return p
}

func (g *group) planUnusable(replicas []*replica) groupPlan {
	isUnusable := withPod(g.in.unusable)
	unusable := filter(podsOf(filter(replicas, isUnusable)), g.in.unusable)
	if len(unusable) == 0 {
		return groupPlan{kept: replicas}
	}
	replace, backoff := g.in.planBackoff(rayspec.WorkerGroup(g.spec), unusable...)
	p := groupPlan{step: backoff, kept: replicas}
	if replace {
		p.add(g.planRemoval(replicas, whyUnusable(unusable[0]), isUnusable))
	}
	return p
}

// planSurplus leaves the choice to Ray's autoscaler, if there is one: only it knows which workers are
// idle. Dead ones are nobody's loss.
func (g *group) planSurplus(replicas []*replica, size int) groupPlan {
	if len(replicas) <= size {
		return groupPlan{kept: replicas}
	}
	surplus := sets.New(slices.SortedFunc(slices.Values(replicas), leastNeededFirst(replicas))[:len(replicas)-size]...)
	mayChoose := !g.in.autoscaling() || g.in.settings.DeleteSurplus
	return g.planRemoval(replicas, "the group has too many", func(r *replica) bool {
		return surplus.Has(r) && (mayChoose || r.has(raypod.Dead))
	})
}

// planCreations completes the kept replicas, and adds new ones up to size. It ends its batch between
// replicas, so that none is left half made.
func (g *group) planCreations(kept []*replica, size int) groupPlan {
	var writes []change.Write
	template := sync.OnceValue(func() *corev1.Pod { return g.in.newPod(rayspec.WorkerGroup(g.spec)) })
	for _, r := range kept {
		missing, _ := r.missingHosts(g.hosts)
		for _, host := range missing {
			writes = append(writes, change.Create(g.newHost(template(), r, host)))
		}
	}
	if len(kept) >= size {
		return groupPlan{step: writeBatch(groupScope(g.name), "", writes...), kept: kept}
	}
	indexes, awaited := g.creatableIndexes(kept, size)
	for _, index := range indexes {
		if len(writes) >= g.in.batchLimit() {
			break
		}
		r := &replica{name: replicaName(g.name, g.in.snapshot.Nonce, index), index: index}
		for host := range g.hosts {
			writes = append(writes, change.Create(g.newHost(template(), r, host)))
		}
	}
	s := combine(writeBatch(groupScope(g.name), "", writes...), step{blocker: g.queueBlocker()})
	return groupPlan{step: s, kept: kept, awaited: awaited}
}

// newHost returns the template with a host's labels. It shares the template's spec, to save a copy for each pod.
func (g *group) newHost(template *corev1.Pod, r *replica, host int) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: *template.ObjectMeta.DeepCopy(), Spec: template.Spec}
	if g.indexed {
		pod.Labels[rayv1.LabelReplicaIndex] = strconv.Itoa(r.index)
	}
	if g.indexed && r.index >= g.wanted && len(r.pods) == 0 {
		pod.Annotations[rayv1.AnnotationSurge] = "true"
	}
	if g.hosts > 1 {
		pod.Labels[rayv1.LabelReplicaName] = r.name
		pod.Labels[rayv1.LabelHostIndex] = strconv.Itoa(host)
	}
	return pod
}

// explainWait names the pod that keeps the group short, unless some pod has a blocker of its own.
func (g *group) explainWait(awaited *corev1.Pod, failures []rayv1.StartFailures) step {
	pods := g.in.diagnosePods(failures)
	if pods.blocker != nil {
		return step{wakeAt: pods.wakeAt}
	}
	return step{wakeAt: pods.wakeAt, blocker: raystatus.Waiting(rayv1.ReasonPodsNotReady,
		"a new worker of %s starts once pod %s is gone", g.name, awaited.Name)}
}
