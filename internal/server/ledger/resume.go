package ledger

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/usage"
)

// resume goes on from a stored page. It closes the gap from there to the server's start with the list of that
// time, and then takes the events that have waited.
func (b *book) resume(last *page, start int64) {
	b.restore(last)
	listed := slices.IndexFunc(b.waiting, func(e event) bool { return !e.initial })
	if listed < 0 {
		listed = len(b.waiting)
	}
	b.bridge(b.waiting[:listed], start)
	later := b.waiting[listed:]
	b.resumed, b.waiting = true, nil
	for _, e := range later {
		b.take(e)
	}
}

// bridge counts the time up to the server's start. What has no time of its own is taken to be halfway.
func (b *book) bridge(listed []event, start int64) {
	stored := b.until
	halfway, since := (stored+start)/2, start
	if len(b.pods)+len(b.objects) > 0 {
		since = stored
	}
	for _, o := range b.objects {
		o.gone = start
	}
	for _, p := range b.pods {
		p.gone = start
	}
	for _, e := range listed {
		if e.object == nil {
			continue
		}
		if o := b.objects[e.uid]; o != nil {
			if o.gone = 0; o.Idle != 0 && o.Idle != e.object.Idle {
				o.wasIdleUntil = earliest(halfway, e.object.Idle)
			}
		}
		b.apply(e)
		since = min(since, max(stored, e.object.created))
	}
	b.findLostClaims(start)
	for _, e := range listed {
		if e.pod == nil {
			continue
		}
		if p := b.pods[e.uid]; p != nil && !slices.Equal(p.Amounts, e.pod.Amounts) {
			b.settleOwners(p.Cluster, start)
			b.countPod(p, earliest(halfway, e.pod.End))
		}
		b.apply(e)
	}
	withPods := map[string]bool{}
	for _, p := range b.pods {
		b.settleOwners(p.Cluster, start)
		if withPods[p.Cluster.Name] = true; p.gone != 0 && p.seen == 0 {
			p.End = earliest(p.End, b.guessEnd(p, start))
		}
		b.countPod(p, start)
	}
	for uid, o := range b.objects {
		for _, use := range o.uses {
			if use.running != 0 && use.ended > stored && !withPods[use.cluster] {
				b.addTraceless(uid, use, gap{stored, start})
			}
		}
	}
	if b.until = max(stored, start); since < start {
		b.gaps = append(b.gaps, gap{since, start})
	}
}

// findLostClaims finds the jobs of clusters that were in stock, and are gone.
func (b *book) findLostClaims(start int64) {
	lost := map[string]*object{}
	for _, o := range b.objects {
		if o.gone != 0 && o.inStock() {
			lost[o.Name] = o
		}
	}
	for uid, job := range b.objects {
		for _, use := range job.uses {
			if cluster := lost[use.cluster]; cluster != nil && job.poolLabel == cluster.Pool {
				b.confirm(cluster, reference{job.Kind, job.Name, uid}, start)
			}
		}
	}
}

// guessEnd is for a pod that went unseen. Its job may tell when its cluster was due to go.
func (b *book) guessEnd(p *pod, start int64) int64 {
	from := p.Counted
	if cluster := b.find(p.Cluster); cluster != nil && b.find(cluster.Owner) != nil {
		use, _ := b.find(cluster.Owner).useOf(cluster.Name)
		if use.released != 0 && use.released <= start {
			return use.released
		}
		from = max(from, use.ended)
	}
	return min(start, (from+start)/2)
}

// addTraceless counts a job's cluster that came and went unseen, by what the job's status says of it.
func (b *book) addTraceless(uid types.UID, use use, within gap) {
	job := b.objects[uid]
	b.inherit(job)
	account := accountOfRun(reference{rayv1.KindRayJob, job.Name, uid}, job)
	account.User, account.Pool = job.user(), job.poolLabel
	from := use.running
	if account.Pool == "" {
		from = (cmp.Or(use.started, from) + from) / 2 // Its pods were bound in between.
	}
	ended := min(use.ended, within.To)
	b.add(account, max(from, within.From), ended, job.size)
	account.State = usage.Idle
	b.add(account, ended, min(use.released, within.To), job.size)
}
