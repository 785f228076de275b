package integration

import (
	"net/http"
	"path"
	"slices"
	"strings"
	"syscall"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/shared/ray/raytest"
	"github.com/remora-ray/remora/test/harness"
)

// A faultKind calls hit once its fault has struck, which may be later or never.
type faultKind struct {
	name   string
	weight int
	inject func(s *storm, hit func())
}

var faultKinds = []faultKind{
	{"kill -9 after a write", 3, (*storm).killAfterWrite},
	{"kill -9 as Ray takes a job", 1, (*storm).killAtSubmission},
	{"kill -9 at any moment", 1, (*storm).killNow},
	{"rollout", 2, (*storm).rollOut},

	{"API error", 3, func(s *storm, hit func()) {
		s.trap(isWork, refuseWith(http.StatusInternalServerError, metav1.StatusReasonInternalError), hit)
	}},
	{"throttling", 2, func(s *storm, hit func()) {
		s.trap(isWork, refuseWith(http.StatusTooManyRequests, metav1.StatusReasonTooManyRequests), hit)
	}},
	{"lost request", 2, func(s *storm, hit func()) { s.trap(isWrite, hangUp, hit) }},
	{"lost reply", 5, func(s *storm, hit func()) { s.trap(isWrite, s.leader().proxy.loseReply, hit) }},
	{"late watch", 5, func(s *storm, hit func()) {
		s.pair.replicas[s.faults.IntN(2)].proxy.delayWatches(s.watchedResource(), s.duration(4*time.Second), hit)
	}},
	{"broken watch", 2, func(s *storm, hit func()) {
		if s.leader().proxy.cutWatches(s.watchedResource()) {
			hit()
		}
	}},
	{"expired watch", 1, (*storm).expireWatch},

	{"deleted pod", 3, func(s *storm, hit func()) { s.deleteChild(&corev1.PodList{}, hit) }},
	{"deleted Service", 1, func(s *storm, hit func()) { s.deleteChild(&corev1.ServiceList{}, hit) }},
	{"deleted Job", 1, func(s *storm, hit func()) { s.deleteChild(&batchv1.JobList{}, hit) }},
	{"deleted RayCluster", 1, func(s *storm, hit func()) { s.deleteChild(&rayv1.RayClusterList{}, hit) }},
	{"full quota", 1, (*storm).fillQuota},

	{"restarted head", 1, (*storm).restartHead},
	{"hung dashboards", 1, func(s *storm, hit func()) { s.upsetDashboards(raytest.Hang, hit) }},
	{"garbage from dashboards", 1, func(s *storm, hit func()) { s.upsetDashboards(raytest.Garbage, hit) }},
	{"dashboards that lose replies", 2, func(s *storm, hit func()) { s.upsetDashboards(raytest.LoseReplies, hit) }},

	{"webhook that adds and reorders containers", 3, (*storm).joinMesh},
	{"restarted proxy", 2, (*storm).restartProxy},
	{"webhook that overrides Services", 1, (*storm).overrideServices},
	{"webhook that drops a pod's label", 1, (*storm).dropLabels},
	{"client that drops our fields", 2, (*storm).writeAsOldClient},
	{"dead node that is soon removed", 2, func(s *storm, hit func()) { s.killNode(s.duration(6*time.Second), hit) }},
	{"name collision", 2, (*storm).takeName},
}

var slowFaultKinds = []faultKind{
	{"frozen leader", 1, (*storm).freezeLeader},
	{"leader cut off from its Lease", 1, (*storm).cutOffLease},
	{"dead node that stays", 1, func(s *storm, hit func()) { s.killNode(forEver, hit) }},
}

func (s *storm) leader() replica {
	leader, _ := s.pair.roles()
	return leader
}

func (s *storm) duration(longest time.Duration) time.Duration {
	return longest/8 + time.Duration(s.faults.Int64N(int64(longest*7/8)))
}

func (s *storm) watchedResource() string {
	resources := []string{
		"pods", "pods", "rayclusters", "rayjobs", "rayservices", "raycronjobs", "services", "jobs", "secrets",
	}
	return resources[s.faults.IntN(len(resources))]
}

// trap mishandles the leader's next one or two requests of a sort.
func (s *storm) trap(matches func(*http.Request) bool, handle func(*http.Request) (*http.Response, error), hit func()) {
	s.leader().proxy.set(&trap{matches: matches, handle: handle, times: 1 + s.faults.IntN(2), sprung: hit})
}

// mayUnseat lets each leader work for a while, or nothing would ever be under way.
func (s *storm) mayUnseat(outage time.Duration) bool {
	if time.Now().Before(s.leaderSafeUntil) {
		return false
	}
	s.leaderSafeUntil = time.Now().Add(outage + 2*time.Second)
	return true
}

// aim returns a function that kills the present leader, or nil if that is to be spared.
func (s *storm) aim(hit func()) (kill func()) {
	leader := s.leader()
	if !s.mayUnseat(0) || leader.reap() {
		return nil
	}
	process := leader.process
	return func() {
		if process.Kill() == nil {
			holder := s.pair.holder()
			hit()
			s.after(0, func() { s.expireLease(leader, holder) })
		}
	}
}

// killAfterWrite strikes at the worst moment: a write has landed, and the operator will never know.
func (s *storm) killAfterWrite(hit func()) {
	if proxy, kill := s.leader().proxy, s.aim(hit); kill != nil {
		forwardAndKill := func(r *http.Request) (*http.Response, error) {
			defer kill()
			return proxy.loseReply(r)
		}
		proxy.set(&trap{matches: isWrite, times: 1, sprung: func() {}, handle: forwardAndKill})
	}
}

func (s *storm) killAtSubmission(hit func()) {
	if kill := s.aim(hit); kill != nil {
		s.node.atNextSubmission.Store(&kill)
	}
}

func (s *storm) killNow(hit func()) {
	if kill := s.aim(hit); kill != nil {
		kill()
	}
}

// expireLease saves the wait for a dead leader's term to end.
func (s *storm) expireLease(dead replica, holder string) {
	dead.proxy.awaitWrites()
	lease := harness.Get[coordinationv1.Lease](s.env.Namespace, leaseName)
	if s.leader().proxy == dead.proxy && ptr.Deref(lease.Spec.HolderIdentity, "") == holder {
		lease.Spec.HolderIdentity = nil
		_ = s.env.Client.Update(s.env.T.Context(), lease) // A conflict means that the standby has it.
	}
}

func (s *storm) rollOut(hit func()) {
	if leader := s.leader(); s.mayUnseat(0) && !leader.reap() && leader.process.Signal(syscall.SIGTERM) == nil {
		hit()
	}
}

// freezeLeader is a long pause of its machine, from which it wakes beside its successor.
func (s *storm) freezeLeader(hit func()) {
	pause := stormLease() + 1500*time.Millisecond
	if leader := s.leader(); s.mayUnseat(pause) && !leader.reap() && leader.process.Signal(syscall.SIGSTOP) == nil {
		process := leader.process
		s.after(pause, func() { _ = process.Signal(syscall.SIGCONT) })
		hit()
	}
}

func (s *storm) cutOffLease(hit func()) {
	if s.mayUnseat(stormLease()) {
		s.leader().proxy.set(&trap{
			matches: isLease, handle: hangUp, until: time.Now().Add(stormLease() + time.Second), sprung: hit,
		})
	}
}

func (s *storm) restartAPIServer() {
	for _, r := range s.pair.replicas {
		r.proxy.serverDown.Store(true)
		defer r.proxy.serverDown.Store(false)
	}
	s.env.Must(plane.restartAPIServer(s.env.T.Context()))
	s.ledger.catchUp(s.env)
	s.count("API server restart")
}

// expireWatch makes the leader list a resource anew.
func (s *storm) expireWatch(hit func()) {
	proxy, resource := s.leader().proxy, s.watchedResource()
	gone := refuseWith(http.StatusGone, metav1.StatusReasonExpired) //nolint:bodyclose // It returns a function.
	proxy.set(&trap{times: 1, sprung: hit, handle: gone,
		matches: func(r *http.Request) bool { return isWatch(r) && path.Base(r.URL.Path) == resource }})
	proxy.cutWatches(resource)
}

func (s *storm) deleteChild(list client.ObjectList, hit func()) {
	s.env.Must(s.node.cache.List(s.env.T.Context(), list))
	var children []client.Object
	s.env.Must(meta.EachListItem(list, func(item runtime.Object) error {
		if child := item.(client.Object); metav1.GetControllerOf(child) != nil {
			children = append(children, child)
		}
		return nil
	}))
	choice := s.faults.Int()
	if len(children) == 0 {
		return
	}
	slices.SortFunc(children, func(a, b client.Object) int { return strings.Compare(a.GetName(), b.GetName()) })
	child := children[choice%len(children)]
	if _, isCluster := child.(*rayv1.RayCluster); isCluster {
		if s.hasOrphans(child.GetName()) {
			return // They would rightly stay.
		}
		s.ledger.noteHarm(child.GetName())
	} else if child.GetLabels()[rayv1.LabelNodeType] == rayv1.NodeTypeHead && change.Kind(child) == "Pod" {
		if s.aloneNamesKeys(child) {
			return
		}
		s.ledger.noteHarm(child.GetLabels()[rayv1.LabelCluster])
	}
	inBackground := client.PropagationPolicy(metav1.DeletePropagationBackground)
	if s.env.Client.Delete(s.env.T.Context(), child, inBackground) == nil {
		hit()
	}
}

func (s *storm) fillQuota(hit func()) {
	quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{GenerateName: "full-"}, Spec: corev1.ResourceQuotaSpec{
		Hard: corev1.ResourceList{corev1.ResourcePods: {}, corev1.ResourceServices: {}},
	}}
	s.env.Must(s.env.Client.Create(s.env.T.Context(), quota))
	s.after(s.duration(2*time.Second), func() { s.env.Delete(quota) })
	s.leader().proxy.atNextRefusal.Store(&hit)
}

func (s *storm) liveHeads() []*fakeHead {
	heads := s.node.headsWhere(func(h *fakeHead) bool { return !h.gone })
	slices.SortFunc(heads, func(a, b *fakeHead) int { return strings.Compare(a.cluster, b.cluster) })
	return heads
}

// restartHead ends Ray, a moment before the pod's status says so.
func (s *storm) restartHead(hit func()) {
	if heads, choice := s.liveHeads(), s.faults.Int(); len(heads) > 0 {
		head := heads[choice%len(heads)]
		s.ledger.noteHarm(head.cluster)
		s.node.locked(head.crash)
		hit()
	}
}

func (s *storm) upsetDashboards(fault raytest.Fault, hit func()) {
	heads := s.liveHeads()
	set := func(fault raytest.Fault) {
		s.node.locked(func() {
			for _, head := range heads {
				if !head.gone {
					head.SetFault(fault)
				}
			}
		})
	}
	set(fault)
	s.after(s.duration(3*time.Second), func() { set(raytest.None) })
	if len(heads) > 0 {
		hit()
	}
}
