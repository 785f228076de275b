package raywatch

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/shared/sleep"
)

const (
	// jobsPerRound is how many jobs of one head are read in each interval, and at the same time.
	jobsPerRound = 4
	// listRest keeps a head with a long history from spending over a fifth of its time on our lists.
	listRest = 4
	// maxHints bounds the reads that a wrong list can cause for one status of a job.
	maxHints = 3
)

// rota keeps the calls to a head from growing with its jobs. A few jobs poll by themselves. More take
// turns, and one list of the unfinished jobs lets those that have changed go at once. The list is
// only a hint: each answer comes from a read of its own job.
type rota struct {
	watcher *Watcher
	cluster rayquery.Cluster
	// reads has a slot for each job that is being read.
	reads  chan struct{}
	outage outage

	mu      sync.Mutex
	members map[*member]struct{}
	running bool
}

// member is a job that is being polled. The rota's lock guards its fields.
type member struct {
	id   string
	wake func()
	// waitingSince is zero unless the job waits for its turn.
	waitingSince time.Time
	// listedAs is what a list shows of the job if nothing has changed.
	listedAs ray.JobStatus
	hints    int
	// inOutage is set if the job's last try was a probe of the head that failed.
	inOutage bool
}

func (m *member) giveTurn() {
	m.waitingSince = time.Time{}
	m.wake()
}

func newRota(watcher *Watcher, cluster rayquery.Cluster) *rota {
	return &rota{
		watcher: watcher, cluster: cluster, members: map[*member]struct{}{},
		reads: make(chan struct{}, jobsPerRound), outage: outage{probing: make(chan struct{}, 1)},
	}
}

// join notes that a job's poll begins.
func (r *rota) join(m *member) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.members[m], m.waitingSince = struct{}{}, time.Time{}
}

func (r *rota) leave(m *member) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.members, m)
}

func (r *rota) crowded() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.members) > jobsPerRound
}

// schedule returns the period of a job's next poll, or 0 if the rota will wake it.
func (r *rota) schedule(m *member, job *ray.Job, inOutage bool) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.members) <= jobsPerRound {
		return r.watcher.options.Interval
	}
	var listedAs ray.JobStatus
	if job != nil && !job.Status.Terminal() {
		listedAs = job.Status
	}
	if listedAs != m.listedAs {
		m.listedAs, m.hints = listedAs, 0
	}
	m.waitingSince, m.inOutage = time.Now(), inOutage
	if !r.running {
		r.running = true
		go r.watcher.whileRunning(r.run)
	}
	return 0
}

// run gives out turns for as long as the head is crowded.
func (r *rota) run(ctx context.Context) {
	var lister sync.WaitGroup
	defer lister.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	lister.Go(func() { r.list(ctx) })
	for crowded := true; crowded && r.awaitRound(ctx, 0) == nil; {
		crowded = r.giveTurns()
	}
}

// awaitRound waits for the first multiple of the interval after a pause.
func (r *rota) awaitRound(ctx context.Context, pause time.Duration) error {
	interval := r.watcher.options.Interval
	return sleep.For(ctx, time.Until(time.Now().Add(pause).Truncate(interval).Add(interval)))
}

// giveTurns wakes the jobs that have waited longest, and reports whether the head is still crowded.
func (r *rota) giveTurns() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running = len(r.members) > jobsPerRound
	free := jobsPerRound - len(r.reads)
	// The jobs of an outage all go, as they share one probe.
	all := !r.running || r.outage.confirmed()
	var waiting []*member
	for m := range r.members {
		switch {
		case m.waitingSince.IsZero():
		case all || m.inOutage:
			m.giveTurn()
		default:
			waiting = append(waiting, m)
		}
	}
	slices.SortFunc(waiting, func(a, b *member) int { return a.waitingSince.Compare(b.waitingSince) })
	for _, m := range waiting[:min(len(waiting), free)] {
		m.giveTurn()
	}
	return r.running
}

// list asks for the unfinished jobs in each round, or less often if that is slow.
func (r *rota) list(ctx context.Context) {
	d := r.watcher.newDashboard()
	d.connect(r.cluster)
	defer d.close()
	var contact rayquery.Contact
	for took := time.Duration(0); r.awaitRound(ctx, listRest*took) == nil; {
		if r.outage.confirmed() {
			took = 0
			continue
		}
		sent := time.Now()
		jobs, err := d.client.UnfinishedJobs(ctx)
		took = time.Since(sent)
		d.record(&contact, sent, err)
		if err == nil {
			r.wakeChanged(jobs, sent)
		}
	}
}

func (r *rota) wakeChanged(listed map[string]ray.JobStatus, sent time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for m := range r.members {
		if !m.waitingSince.IsZero() && m.waitingSince.Before(sent) && listed[m.id] != m.listedAs && m.hints < maxHints {
			m.hints++
			m.giveTurn()
		}
	}
}
