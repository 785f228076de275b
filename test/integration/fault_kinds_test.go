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

// A faultKind calls hit once its fault has taken effect, which may be later or never.
type faultKind struct {
	name   string
	weight int
	inject func(s *faultSuite, hit func())
}

var faultKinds = []faultKind{
	{"kill -9 after a write", 3, (*faultSuite).killAfterWrite},
	{"kill -9 as Ray takes a job", 1, (*faultSuite).killAtSubmission},
	{"kill -9 at any moment", 1, (*faultSuite).killNow},
	{"rollout", 2, (*faultSuite).rollOut},

	{"API error", 3, func(s *faultSuite, hit func()) {
		s.intercept(isWork, refuseWith(http.StatusInternalServerError, metav1.StatusReasonInternalError), hit)
	}},
	{"throttling", 2, func(s *faultSuite, hit func()) {
		s.intercept(isWork, refuseWith(http.StatusTooManyRequests, metav1.StatusReasonTooManyRequests), hit)
	}},
	{"lost request", 2, func(s *faultSuite, hit func()) { s.intercept(isWrite, hangUp, hit) }},
	{"lost reply", 5, func(s *faultSuite, hit func()) { s.intercept(isWrite, s.leader().proxy.loseReply, hit) }},
	{"late watch", 5, func(s *faultSuite, hit func()) {
		s.pair.replicas[s.faults.IntN(2)].proxy.delayWatches(s.watchedResource(), s.duration(4*time.Second), hit)
	}},
	{"broken watch", 2, func(s *faultSuite, hit func()) {
		if s.leader().proxy.cutWatches(s.watchedResource()) {
			hit()
		}
	}},
	{"expired watch", 1, (*faultSuite).expireWatch},

	{"deleted pod", 3, func(s *faultSuite, hit func()) { s.deleteChild(&corev1.PodList{}, hit) }},
	{"deleted Service", 1, func(s *faultSuite, hit func()) { s.deleteChild(&corev1.ServiceList{}, hit) }},
	{"deleted Job", 1, func(s *faultSuite, hit func()) { s.deleteChild(&batchv1.JobList{}, hit) }},
	{"deleted RayCluster", 1, func(s *faultSuite, hit func()) { s.deleteChild(&rayv1.RayClusterList{}, hit) }},
	{"full quota", 1, (*faultSuite).fillQuota},

	{"restarted head", 1, (*faultSuite).restartHead},
	{"hung dashboards", 1, func(s *faultSuite, hit func()) { s.breakDashboards(raytest.Hang, hit) }},
	{"garbage from dashboards", 1, func(s *faultSuite, hit func()) { s.breakDashboards(raytest.Garbage, hit) }},
	{"dashboards that lose replies", 2, func(s *faultSuite, hit func()) {
		s.breakDashboards(raytest.LoseReplies, hit)
	}},

	{"webhook that adds and reorders containers", 3, (*faultSuite).injectProxies},
	{"restarted proxy", 2, (*faultSuite).restartProxy},
	{"webhook that overrides Services", 1, (*faultSuite).overrideServices},
	{"webhook that drops a pod's label", 1, (*faultSuite).dropLabels},
	{"client that drops our fields", 2, (*faultSuite).writeAsOldClient},
	{"dead node that is soon removed", 2, func(s *faultSuite, hit func()) {
		s.killNode(s.duration(6*time.Second), hit)
	}},
	{"name collision", 2, (*faultSuite).occupyName},
}

var slowFaultKinds = []faultKind{
	{"frozen leader", 1, (*faultSuite).freezeLeader},
	{"leader cut off from its Lease", 1, (*faultSuite).cutOffLease},
	{"dead node that stays", 1, func(s *faultSuite, hit func()) { s.killNode(forever, hit) }},
}

func (s *faultSuite) leader() replica {
	leader, _ := s.pair.roles()
	return leader
}

func (s *faultSuite) duration(longest time.Duration) time.Duration {
	return longest/8 + time.Duration(s.faults.Int64N(int64(longest*7/8)))
}

func (s *faultSuite) watchedResource() string {
	resources := []string{
		"pods", "pods", "rayclusters", "rayjobs", "rayservices", "raycronjobs", "services", "jobs", "secrets",
		"rayclusters", "rayclusterpools",
	}
	return resources[s.faults.IntN(len(resources))]
}

// intercept mishandles the leader's next one or two requests that match.
func (s *faultSuite) intercept(
	matches func(*http.Request) bool, handle func(*http.Request) (*http.Response, error), hit func(),
) {
	s.leader().proxy.set(&interceptor{matches: matches, handle: handle, times: 1 + s.faults.IntN(2), onHit: hit})
}

// tryDisruptLeader reserves the leader for one fault, unless the last was too recent. Without that
// pause no leader would get any work done.
func (s *faultSuite) tryDisruptLeader(outage time.Duration) bool {
	if time.Now().Before(s.leaderSafeUntil) {
		return false
	}
	s.leaderSafeUntil = time.Now().Add(outage + 2*time.Second)
	return true
}

// prepareKill returns a function that kills the present leader, or nil if it is too soon for that.
func (s *faultSuite) prepareKill(hit func()) (kill func()) {
	leader := s.leader()
	if !s.tryDisruptLeader(0) || leader.reap() {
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

// killAfterWrite kills the leader at the worst moment: a write has landed, and the operator will never know.
func (s *faultSuite) killAfterWrite(hit func()) {
	if proxy, kill := s.leader().proxy, s.prepareKill(hit); kill != nil {
		forwardAndKill := func(r *http.Request) (*http.Response, error) {
			defer kill()
			return proxy.loseReply(r)
		}
		proxy.set(&interceptor{matches: isWrite, times: 1, onHit: func() {}, handle: forwardAndKill})
	}
}

func (s *faultSuite) killAtSubmission(hit func()) {
	if kill := s.prepareKill(hit); kill != nil {
		s.node.atNextSubmission.Store(&kill)
	}
}

func (s *faultSuite) killNow(hit func()) {
	if kill := s.prepareKill(hit); kill != nil {
		kill()
	}
}

// expireLease saves the wait for a dead leader's term to end.
func (s *faultSuite) expireLease(dead replica, holder string) {
	dead.proxy.awaitWrites()
	lease := harness.Get[coordinationv1.Lease](s.env.Namespace, leaseName)
	if s.leader().proxy == dead.proxy && ptr.Deref(lease.Spec.HolderIdentity, "") == holder {
		lease.Spec.HolderIdentity = nil
		_ = s.env.Client.Update(s.env.T.Context(), lease) // A conflict means that the standby has it.
	}
}

func (s *faultSuite) rollOut(hit func()) {
	if leader := s.leader(); s.tryDisruptLeader(0) && !leader.reap() && leader.process.Signal(syscall.SIGTERM) == nil {
		hit()
	}
}

// freezeLeader pauses the leader until its Lease has expired, so that it resumes beside a new leader.
func (s *faultSuite) freezeLeader(hit func()) {
	pause := leaseDuration() + 1500*time.Millisecond
	leader := s.leader()
	if s.tryDisruptLeader(pause) && !leader.reap() && leader.process.Signal(syscall.SIGSTOP) == nil {
		process := leader.process
		s.after(pause, func() { _ = process.Signal(syscall.SIGCONT) })
		hit()
	}
}

func (s *faultSuite) cutOffLease(hit func()) {
	if s.tryDisruptLeader(leaseDuration()) {
		s.leader().proxy.set(&interceptor{
			matches: isLease, handle: hangUp, until: time.Now().Add(leaseDuration() + time.Second), onHit: hit,
		})
	}
}

func (s *faultSuite) restartAPIServer() {
	for _, r := range s.pair.replicas {
		r.proxy.serverDown.Store(true)
		defer r.proxy.serverDown.Store(false)
	}
	s.env.Must(plane.restartAPIServer(s.env.T.Context()))
	s.history.catchUp(s.env)
	s.count("API server restart")
}

// expireWatch makes the leader list a resource again.
func (s *faultSuite) expireWatch(hit func()) {
	proxy, resource := s.leader().proxy, s.watchedResource()
	gone := refuseWith(http.StatusGone, metav1.StatusReasonExpired) //nolint:bodyclose // It returns a function.
	proxy.set(&interceptor{times: 1, onHit: hit, handle: gone,
		matches: func(r *http.Request) bool { return isWatch(r) && path.Base(r.URL.Path) == resource }})
	proxy.cutWatches(resource)
}

func (s *faultSuite) deleteChild(list client.ObjectList, hit func()) {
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
		s.history.recordHeadLoss(child.GetName())
	} else if child.GetLabels()[rayv1.LabelNodeType] == rayv1.NodeTypeHead && change.Kind(child) == "Pod" {
		if s.hasUnrecordedKeys(child) {
			return
		}
		s.history.recordHeadLoss(child.GetLabels()[rayv1.LabelCluster])
	}
	inBackground := client.PropagationPolicy(metav1.DeletePropagationBackground)
	if s.env.Client.Delete(s.env.T.Context(), child, inBackground) == nil {
		hit()
	}
}

func (s *faultSuite) fillQuota(hit func()) {
	quota := &corev1.ResourceQuota{ObjectMeta: metav1.ObjectMeta{GenerateName: "full-"}, Spec: corev1.ResourceQuotaSpec{
		Hard: corev1.ResourceList{corev1.ResourcePods: {}, corev1.ResourceServices: {}},
	}}
	s.env.Must(s.env.Client.Create(s.env.T.Context(), quota))
	s.after(s.duration(2*time.Second), func() { s.env.Delete(quota) })
	s.leader().proxy.atNextRefusal.Store(&hit)
}

func (s *faultSuite) liveHeads() []*fakeHead {
	heads := s.node.headsWhere(func(h *fakeHead) bool { return !h.gone })
	slices.SortFunc(heads, func(a, b *fakeHead) int { return strings.Compare(a.cluster, b.cluster) })
	return heads
}

// restartHead ends Ray, a moment before the pod's status says so.
func (s *faultSuite) restartHead(hit func()) {
	if heads, choice := s.liveHeads(), s.faults.Int(); len(heads) > 0 {
		head := heads[choice%len(heads)]
		s.history.recordHeadLoss(head.cluster)
		s.node.locked(head.crash)
		hit()
	}
}

func (s *faultSuite) breakDashboards(fault raytest.Fault, hit func()) {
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
