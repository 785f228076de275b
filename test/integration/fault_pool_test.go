package integration

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// poolHistory records what a pool did, under the history's lock. Its moments are resource versions, which one
// etcd counts across all kinds. It shares no logic with the operator.
type poolHistory struct {
	*history
	node  *fakeNode
	limit int

	// most is the most clusters that existed at once.
	most   int
	claims []poolClaim
	waits  []*poolWait
	// owners has the name of each claimed cluster's job.
	owners map[string]string
}

type poolClaim struct {
	job types.UID
	at  int
}

// A poolWait is one stay of a job in the queue.
type poolWait struct {
	job         *rayv1.RayJob
	from, until int
}

func followPool(node *fakeNode, limit int) *poolHistory {
	p := &poolHistory{history: node.history, node: node, limit: limit, owners: map[string]string{}}
	onEachVersion(node, func(before, after *rayv1.RayCluster) {
		if after.Labels[rayv1.LabelPool] == "" {
			return
		}
		if before == nil {
			p.countClusters(after)
		}
		p.locked(func() { p.recordClaim(before, after) })
	})
	onEachVersion(node, func(_, job *rayv1.RayJob) { p.locked(func() { p.recordWait(job) }) })
	return p
}

func momentOf(object metav1.Object) int {
	moment, _ := strconv.Atoi(object.GetResourceVersion())
	return moment
}

// countClusters lists those that existed at the very moment of one's creation.
func (p *poolHistory) countClusters(created *rayv1.RayCluster) {
	var clusters rayv1.RayClusterList
	then := &client.ListOptions{Raw: &metav1.ListOptions{
		ResourceVersion: created.ResourceVersion, ResourceVersionMatch: metav1.ResourceVersionMatchExact,
	}}
	if p.node.env.Client.List(p.node.env.T.Context(), &clusters, then, client.HasLabels{rayv1.LabelPool}) != nil {
		return // The API server is down.
	}
	p.locked(func() {
		if p.most = max(p.most, len(clusters.Items)); len(clusters.Items) > p.limit {
			p.addViolation("with %s the pool has %d clusters", created.Name, len(clusters.Items))
		}
	})
}

func (p *poolHistory) recordClaim(before, cluster *rayv1.RayCluster) {
	for _, owner := range cluster.OwnerReferences {
		if first := p.owners[cluster.Name]; first != "" && first != owner.Name {
			p.addViolation("RayCluster %s went from RayJob %s to %s", cluster.Name, first, owner.Name)
		} else if first == "" && owner.Kind == rayv1.KindRayJob && before != nil {
			p.owners[cluster.Name] = owner.Name
			p.claims = append(p.claims, poolClaim{owner.UID, momentOf(cluster)})
		}
	}
}

func (p *poolHistory) recordWait(job *rayv1.RayJob) {
	waits := job.Spec.ClusterSelector[rayv1.LabelPool] != "" && job.Status.RayClusterName == "" &&
		job.Status.JobDeploymentStatus == rayv1.JobDeploymentStatusInitializing &&
		!job.Spec.Suspend && job.Annotations[rayv1.AnnotationStop] == "" && job.DeletionTimestamp == nil
	last := p.lastWait(job.UID, math.MaxInt)
	if waited := last != nil && last.until == math.MaxInt; waits && !waited {
		p.waits = append(p.waits, &poolWait{job, momentOf(job), math.MaxInt})
	} else if waited && !waits {
		last.until = momentOf(job)
	}
}

func (p *poolHistory) lastWait(job types.UID, before int) *poolWait {
	for _, wait := range slices.Backward(p.waits) {
		if wait.job.UID == job && wait.from < before {
			return wait
		}
	}
	return nil
}

// claimants names the job of each claim, in order.
func (p *poolHistory) claimants() (names []string) {
	p.locked(func() {
		for _, claim := range p.claims {
			names = append(names, p.jobs[claim.job].Name)
		}
	})
	return names
}

// byRank is the documented order, but for jobs of the same second.
func byRank(a, b *rayv1.RayJob) int {
	priority := func(job *rayv1.RayJob) int {
		value, _ := strconv.Atoi(job.Annotations[rayv1.AnnotationPriority])
		return value
	}
	return cmp.Or(priority(b)-priority(a), a.CreationTimestamp.Compare(b.CreationTimestamp.Time))
}

// check requires that a cluster ran only the job that claimed it, and that no job passed another.
func (p *poolHistory) check() {
	ofPool := func(h *fakeHead) bool { return strings.HasPrefix(h.cluster, testPool+"-") }
	for _, head := range p.node.headsWhere(ofPool) {
		for _, run := range head.Submissions() {
			p.locked(func() {
				job, owner := p.jobs[types.UID(run.Metadata[ray.MetadataOwner])], p.owners[head.cluster]
				if owner == "" || job != nil && job.Name != owner {
					p.addViolation("the job %s ran on RayCluster %s, which %q had claimed", run.ID, head.cluster, owner)
				}
			})
		}
	}
	p.locked(func() {
		for _, claim := range p.claims {
			p.checkOrder(claim)
		}
	})
}

// checkOrder looks only at jobs that joined the queue before the claim's own. However late its watch is, an
// operator knows of those.
func (p *poolHistory) checkOrder(claim poolClaim) {
	own := p.lastWait(claim.job, claim.at)
	if own == nil {
		p.addViolation("RayJob %s got a cluster without having waited", p.jobs[claim.job].Name)
		return
	}
	for _, other := range p.waits {
		served := func(c poolClaim) bool { return c.job == other.job.UID && other.from < c.at && c.at < claim.at }
		if other.from < own.from && claim.at < other.until && byRank(other.job, own.job) < 0 &&
			!slices.ContainsFunc(p.claims, served) {
			p.addViolation("RayJob %s got a cluster before %s", own.job.Name, other.job.Name)
		}
	}
}
