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
	// listPauseFactor keeps a head with a long history from spending over a fifth of its time
	// on our lists.
	listPauseFactor = 4
	// maxHints bounds the reads that a wrong list can cause for one status of a job.
	maxHints = 3
)

// roundRobin keeps the calls to a head from growing with its jobs. A few jobs poll by themselves.
// More take turns, and one list of the unfinished jobs lets those that have changed go at once.
// The list is only a hint: each answer comes from a read of its own job.
type roundRobin struct {
	watcher *Watcher
	cluster rayquery.Cluster
	// reads has a slot for each job that is being read.
	reads  chan struct{}
	outage outage

	mu      sync.Mutex
	jobs    map[*polledJob]struct{}
	running bool
}

// polledJob is a job that is being polled. The roundRobin's lock guards its fields.
type polledJob struct {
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

func (job *polledJob) giveTurn() {
	job.waitingSince = time.Time{}
	job.wake()
}

func newRoundRobin(watcher *Watcher, cluster rayquery.Cluster) *roundRobin {
	return &roundRobin{
		watcher: watcher,
		cluster: cluster,
		jobs:    map[*polledJob]struct{}{},
		reads:   make(chan struct{}, jobsPerRound),
		outage:  outage{probing: make(chan struct{}, 1)},
	}
}

// join notes that a job's poll begins.
func (r *roundRobin) join(job *polledJob) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.jobs[job], job.waitingSince = struct{}{}, time.Time{}
}

func (r *roundRobin) leave(job *polledJob) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.jobs, job)
}

// crowded reports whether the jobs must take turns.
func (r *roundRobin) crowded() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.jobs) > jobsPerRound
}

// schedule returns the period of a job's next poll, or 0 if it will be woken for its turn.
func (r *roundRobin) schedule(job *polledJob, last *ray.Job, inOutage bool) time.Duration {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.jobs) <= jobsPerRound {
		return r.watcher.options.Interval
	}
	var listedAs ray.JobStatus
	if last != nil && !last.Status.Terminal() {
		listedAs = last.Status
	}
	if listedAs != job.listedAs {
		job.listedAs, job.hints = listedAs, 0
	}
	job.waitingSince, job.inOutage = time.Now(), inOutage
	if !r.running {
		r.running = true
		go r.watcher.whileRunning(r.run)
	}
	return 0
}

// run gives out turns for as long as the head is crowded.
func (r *roundRobin) run(ctx context.Context) {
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
func (r *roundRobin) awaitRound(ctx context.Context, pause time.Duration) error {
	interval := r.watcher.options.Interval
	return sleep.For(ctx, time.Until(time.Now().Add(pause).Truncate(interval).Add(interval)))
}

// giveTurns wakes the jobs that have waited longest, and reports whether the head is still crowded.
func (r *roundRobin) giveTurns() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running = len(r.jobs) > jobsPerRound
	free := jobsPerRound - len(r.reads)
	// The jobs of an outage all go, as they share one probe.
	all := !r.running || r.outage.confirmed()
	var waiting []*polledJob
	for job := range r.jobs {
		switch {
		case job.waitingSince.IsZero():
		case all || job.inOutage:
			job.giveTurn()
		default:
			waiting = append(waiting, job)
		}
	}
	slices.SortFunc(waiting, func(a, b *polledJob) int { return a.waitingSince.Compare(b.waitingSince) })
	for _, job := range waiting[:min(len(waiting), free)] {
		job.giveTurn()
	}
	return r.running
}

// list gets the unfinished jobs in each round, or less often if that is slow.
func (r *roundRobin) list(ctx context.Context) {
	d := r.watcher.newDashboard()
	d.connect(r.cluster)
	defer d.close()
	var contact rayquery.Contact
	for took := time.Duration(0); r.awaitRound(ctx, listPauseFactor*took) == nil; {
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

func (r *roundRobin) wakeChanged(listed map[string]ray.JobStatus, sent time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for job := range r.jobs {
		waitedSinceBeforeList := !job.waitingSince.IsZero() && job.waitingSince.Before(sent)
		if waitedSinceBeforeList && listed[job.id] != job.listedAs && job.hints < maxHints {
			job.hints++
			job.giveTurn()
		}
	}
}
