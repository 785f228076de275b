package plan

import (
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
	"github.com/remora-ray/remora/internal/model/rayspec"
)

// scaler brings one worker group to its size.
type scaler struct {
	*planner
	spec *rayv1.WorkerGroupSpec
	// indexed says that pods carry replica labels. Without them, each pod is a replica of its own.
	indexed       bool
	hosts, wanted int
	// kept are the replicas that stay so far.
	kept []*replica
}

func (p *planner) planGroup(spec *rayv1.WorkerGroupSpec) {
	s := &scaler{
		planner: p, spec: spec, indexed: !p.options.Manifest.NoMultiHostIndexing,
		hosts: int(rayspec.Hosts(spec)), wanted: int(rayspec.Replicas(spec)),
	}
	if pods := staying(p.pods.workers[spec.GroupName]); s.indexed && s.hosts > 1 && len(pods) > 0 && !slices.ContainsFunc(pods, hasIndex) {
		s.indexed = false
		p.warn("the pods of " + spec.GroupName + " were made without replica labels, so they are scaled and replaced one by one")
	}
	s.warnIfHeldBelowMinimum()
	if !s.indexed {
		s.hosts, s.wanted = 1, s.wanted*s.hosts
	}
	s.kept = gatherReplicas(p.pods.workers[spec.GroupName], s.indexed)

	named := sets.New(spec.ScaleStrategy.WorkersToDelete...)
	s.remove("named in workersToDelete", func(r *replica) bool {
		return r.any(func(pod *corev1.Pod) bool { return named.Has(pod.Name) })
	})
	s.remove("another host of the replica is being deleted", func(r *replica) bool { return r.any(terminating) })
	s.remove("the replica does not have numOfHosts pods", s.misshapen)
	s.removeUnusable()
	size := s.wanted
	if r := s.newRollout(); r == nil {
		s.removeSurplus(s.tolerated())
	} else {
		r.removeOutdated()
		s.removeSurplus(s.tolerated() + r.extra())
		size = r.size()
	}
	if !p.holdPods {
		s.createMissing(size)
	}
}

func hasIndex(pod *corev1.Pod) bool { return pod.Labels[rayv1.LabelReplicaIndex] != "" }

func (s *scaler) remove(why string, doomed func(*replica) bool) {
	var leaving []*replica
	s.kept = slices.DeleteFunc(s.kept, func(r *replica) bool {
		if doomed(r) {
			leaving = append(leaving, r)
			return true
		}
		return false
	})
	s.deletePods(workersOf(s.spec.GroupName), why, podsOf(leaving))
}

// misshapen spares a replica that lacks hosts only because the API server refused them. Tearing it
// down would just repeat the refusal, so it is completed instead.
func (s *scaler) misshapen(r *replica) bool {
	missing, fits := r.missingHosts(s.hosts)
	if len(missing) > 0 && slices.Contains(s.stored.IncompleteReplicas, r.name) {
		s.incomplete = append(s.incomplete, r.name)
		return false
	}
	return !fits || len(missing) > 0
}

func (s *scaler) removeUnusable() {
	unusable := slices.DeleteFunc(podsOf(s.kept), func(pod *corev1.Pod) bool { return !s.unusable(pod) })
	if len(unusable) > 0 && s.mayReplace(rayspec.WorkerGroup(s.spec), unusable) {
		s.remove(describeUnusable(unusable[0]), func(r *replica) bool { return r.any(s.unusable) })
	}
}

// removeSurplus leaves the choice to Ray's autoscaler, if there is one: only it knows which workers
// are idle. Dead ones are nobody's loss.
func (s *scaler) removeSurplus(size int) {
	surplus := len(s.kept) - size
	if surplus <= 0 {
		return
	}
	doomed := sets.New(slices.SortedFunc(slices.Values(s.kept), s.leastNeededFirst())[:surplus]...)
	mayChoose := !rayspec.Autoscaling(&s.cluster.Spec) || s.options.DeleteSurplus
	s.remove("the group has too many", func(r *replica) bool { return doomed.Has(r) && (mayChoose || r.any(dead)) })
}

// createMissing ends its slice between replicas, so that none is left half made.
func (s *scaler) createMissing(size int) {
	var writes []change.Write
	var model *corev1.Pod
	create := func(r *replica, host int) {
		if model == nil {
			model = manifest.Pod(s.cluster, rayspec.WorkerGroup(s.spec), s.options.Manifest)
		}
		writes = append(writes, change.Create(s.placed(model, r, host)))
	}

	for _, r := range s.kept {
		missing, _ := r.missingHosts(s.hosts)
		for _, host := range missing {
			create(r, host)
		}
	}
	for _, index := range s.newIndexes(size) {
		if len(writes) >= s.slice() {
			break
		}
		r := &replica{name: replicaName(s.spec.GroupName, s.seen.nonce, index), index: index}
		for host := range s.hosts {
			create(r, host)
		}
	}
	s.addBatch(workersOf(s.spec.GroupName), "", writes)
}

// placed returns the model with a host's labels. It shares the model's spec, which nobody changes.
func (s *scaler) placed(model *corev1.Pod, r *replica, host int) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: *model.ObjectMeta.DeepCopy(), Spec: model.Spec}
	if s.indexed {
		pod.Labels[rayv1.LabelReplicaIndex] = strconv.Itoa(r.index)
	}
	if s.indexed && r.index >= s.wanted && len(r.pods) == 0 {
		pod.Annotations[rayv1.AnnotationSurge] = "true"
	}
	if s.hosts > 1 {
		pod.Labels[rayv1.LabelReplicaName] = r.name
		pod.Labels[rayv1.LabelHostIndex] = strconv.Itoa(host)
	}
	return pod
}
