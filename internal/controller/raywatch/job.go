package raywatch

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// logTries is how often a log is requested. Its node may be gone for good.
const logTries = 2

// quickPolls says how many polls a job gets in each interval, until it has an age.
var quickPolls = []struct {
	age   time.Duration
	polls int
}{{5 * time.Second, 10}, {10 * time.Second, 5}, {20 * time.Second, 2}}

var jobQuery = query[rayquery.JobWant, rayquery.JobAnswer]{
	key:     func(w rayquery.JobWant) watchKey { return watchKey{w.Cluster.UID, w.ID} },
	after:   func(w rayquery.JobWant) time.Time { return w.After },
	contact: func(a rayquery.JobAnswer) rayquery.Contact { return a.Contact },
	sameWant: func(a, b rayquery.JobWant) bool {
		return a.Cluster == b.Cluster && (a.Submit == nil) == (b.Submit == nil) &&
			a.Extras == b.Extras && a.Session == b.Session && a.Stop == b.Stop && a.LogLines == b.LogLines
	},
	sameAnswer: func(a, b rayquery.JobAnswer) bool {
		return sameContact(a.Contact, b.Contact) && reflect.DeepEqual(a.Job, b.Job) && a.Seen == b.Seen &&
			a.Rejection == b.Rejection && a.Preparation == b.Preparation && a.StopAccepted == b.StopAccepted &&
			a.LogDone == b.LogDone && a.Log == b.Log
	},
	newPoller: func(w *Watcher) poller[rayquery.JobWant, rayquery.JobAnswer] {
		return &jobPoller{dashboard: w.newDashboard()}
	},
}

type jobPoller struct {
	dashboard
	polled   *polledJob
	inOutage bool
	// submittedTo is the session that a submission was sent to. Even one that seemed to fail may
	// have run there, and only that session can tell.
	submittedTo *string
	submittedAt time.Time
	logFailures int

	preparation *preparation
	// env is known once the job's Secrets have been read.
	env *environment
}

func (p *jobPoller) poll(ctx context.Context, w *watch[rayquery.JobWant, rayquery.JobAnswer]) time.Duration {
	want, answer := w.state()
	if p.polled == nil || p.cluster != want.Cluster {
		p.close()
		p.polled = &polledJob{id: want.ID, wake: w.pollSoon}
	}
	p.connect(want.Cluster)
	p.head.jobs.join(p.polled)
	sent, err := p.readInTurn(ctx, want, &answer)
	// The read may have been slow, and the reconciler may have changed its mind.
	latest, _ := w.state()
	if p.preparation != nil && (!p.maySubmit(latest, answer) || !p.preparation.serves(latest, answer.Session)) {
		p.dropPreparation()
		answer.Preparation.Waiting = ""
	}
	if err == nil {
		want = latest
		err = p.act(ctx, want, &answer)
	}
	if ctx.Err() != nil {
		return 0
	}
	p.record(&answer.Contact, sent, err)
	p.fetchLog(ctx, want, &answer, err == nil)
	p.maskSecrets(ctx, want.Extras, &answer)
	w.publish(answer)

	if answer.Ended() && (want.LogLines == 0 || answer.LogDone) && err == nil {
		p.head.jobs.leave(p.polled)
		p.client.Close()
		return 0
	}
	period := p.head.jobs.schedule(p.polled, answer.Job, p.inOutage)
	if want.YoungSince.IsZero() || answer.Job == nil || err != nil {
		return period
	}
	return quicken(period, min(time.Since(want.YoungSince), time.Since(p.submittedAt)))
}

// quicken shortens the period of a young job, which would else spend much of its life waiting to be noticed.
func quicken(period, age time.Duration) time.Duration {
	for _, quick := range quickPolls {
		if age < quick.age {
			return period / time.Duration(quick.polls)
		}
	}
	return period
}

func (p *jobPoller) close() {
	p.dropPreparation()
	if p.polled != nil {
		p.head.jobs.leave(p.polled)
	}
	p.dashboard.close()
}

// readInTurn is read within the head's limits. It returns when the try was sent.
func (p *jobPoller) readInTurn(
	ctx context.Context, want rayquery.JobWant, answer *rayquery.JobAnswer,
) (time.Time, error) {
	turns, now := p.head.jobs, time.Now()
	select {
	case turns.reads <- struct{}{}:
		defer func() { <-turns.reads }()
	case <-ctx.Done():
		return now, ctx.Err()
	}
	p.inOutage = false
	if turns.crowded() {
		// Another job's probe will do if it is of this round, and as late as this job needs.
		notBefore := []time.Time{now.Truncate(p.options.Interval), answer.TriedAt}
		if !want.After.After(now) {
			notBefore = append(notBefore, want.After)
		}
		if sent, err := turns.outage.probe(ctx, p.client, slices.MaxFunc(notBefore, time.Time.Compare)); err != nil {
			p.inOutage = true
			return sent, err
		}
	}
	sent := time.Now()
	err := p.read(ctx, want.ID, answer)
	if err != nil && ctx.Err() == nil {
		turns.outage.suspect()
	}
	return sent, err
}

// read gets the job, and the session unless the job's presence shows it to be the same.
func (p *jobPoller) read(ctx context.Context, id string, answer *rayquery.JobAnswer) error {
	sent := time.Now()
	job, err := p.client.Job(ctx, id)
	known := err == nil
	if !known && ray.KindOf(err) != ray.UnknownJob {
		return err
	}
	if !known || answer.Job == nil || answer.Failing() || !job.StartTime.Equal(answer.Job.StartTime) {
		if known && answer.Job == nil {
			// Should the next call fail, the earlier "unknown" beside Seen would read as a job that Ray lost.
			answer.Seen, answer.AnsweredAt = true, time.Time{}
		}
		version, err := p.client.Version(ctx)
		if err != nil {
			return err
		}
		answer.Session = version.Session
	}
	if known && job.Status.Terminal() && !answer.Ended() {
		answer.LogDone, p.logFailures = false, 0
	}
	answer.AnsweredAt, answer.Job = sent, nil
	if known {
		answer.Job = &job
	}
	return nil
}

func (p *jobPoller) act(ctx context.Context, want rayquery.JobWant, answer *rayquery.JobAnswer) error {
	switch {
	case p.options.Fenced():
	case want.Stop && answer.Job != nil && !answer.Ended() && !answer.StopAccepted &&
		want.Allows(answer.Session):
		err := p.client.Stop(ctx, want.ID)
		answer.StopAccepted = err == nil
		return err
	case p.maySubmit(want, *answer) && p.prepared(ctx, want, answer):
		return p.submit(ctx, want, answer)
	}
	return nil
}

func (p *jobPoller) maySubmit(want rayquery.JobWant, answer rayquery.JobAnswer) bool {
	return want.Submit != nil && !want.Stop && !answer.Seen && answer.Rejection == "" &&
		answer.Preparation.Failure == "" && want.Allows(answer.Session) &&
		(p.submittedTo == nil || *p.submittedTo == answer.Session)
}

// prepared reports whether the submission's Extras are ready, and else sees to them without waiting.
func (p *jobPoller) prepared(ctx context.Context, want rayquery.JobWant, answer *rayquery.JobAnswer) bool {
	if want.Extras == (rayquery.Extras{}) {
		return true
	}
	if p.preparation == nil {
		p.preparation = startPreparation(ctx, p.options, want, answer.Session, p.polled.wake)
		return false
	}
	var env *environment
	if answer.Preparation, env = p.preparation.progress(); env != nil {
		p.env = env
	}
	return env != nil
}

func (p *jobPoller) dropPreparation() {
	if p.preparation != nil {
		p.preparation.cancel()
		p.preparation = nil
	}
}

func (p *jobPoller) submit(ctx context.Context, want rayquery.JobWant, answer *rayquery.JobAnswer) error {
	submission := *want.Submit
	submission.ID = want.ID
	if p.preparation != nil {
		submission.RuntimeEnv = p.env.json
	}
	p.submittedTo, p.submittedAt = new(answer.Session), time.Now()
	switch err := p.client.Submit(ctx, submission); ray.KindOf(err) {
	case "", ray.AlreadyExists:
		// The "unknown" that allowed this no longer holds. Beside Seen it would read as a job that Ray lost.
		answer.Seen, answer.AnsweredAt = true, time.Time{}
		return p.read(ctx, want.ID, answer)
	case ray.Rejected:
		answer.Rejection = err.Error()
		return nil
	default:
		return err
	}
}

func (p *jobPoller) fetchLog(ctx context.Context, want rayquery.JobWant, answer *rayquery.JobAnswer, reachable bool) {
	if want.LogLines == 0 || answer.LogDone {
		return
	}
	started := answer.Job != nil && answer.Job.DriverNode != ""
	if reachable && started {
		if log, err := p.client.LastLines(ctx, want.ID, answer.Job.DriverNode, want.LogLines); err == nil {
			answer.Log, answer.LogDone = log, true
			return
		}
	}
	p.logFailures++
	answer.LogDone = p.logFailures >= logTries || reachable && !started
}
