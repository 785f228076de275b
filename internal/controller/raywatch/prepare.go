package raywatch

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/model/runtimeenv"
	"github.com/remora-ray/remora/internal/shared/sleep"
)

const (
	// prepareTimeout bounds how long a cluster stands idle for want of the server or of the API server.
	prepareTimeout = 5 * time.Minute
	// secretTimeout is how long a Secret or a key may be missing. A Secret that a RayJob owns is created after it.
	secretTimeout = 30 * time.Second
	// uploadNoticeDelay saves a quick upload the status write.
	uploadNoticeDelay = time.Second

	firstPreparePause, maxPreparePause = 50 * time.Millisecond, 2 * time.Second
)

// An unavailableError is worth another try.
type unavailableError struct{ what, why string }

func (e *unavailableError) Error() string { return e.what + ": " + e.why }

// A preparation reads a submission's Secrets and has its packages delivered, beside the job's polls. It never
// submits: it calls for a poll, which does so only if the want and Ray's session still allow it.
type preparation struct {
	extras  rayquery.Extras
	base    json.RawMessage
	session string
	cancel  context.CancelFunc
	wake    func()

	mu    sync.Mutex
	state rayquery.Preparation
	// ready is set once the submission may go.
	ready *environment
}

func startPreparation(
	ctx context.Context, options *Options, want rayquery.JobWant, session string, wake func(),
) *preparation {
	ctx, cancel := context.WithTimeout(ctx, prepareTimeout)
	p := &preparation{extras: want.Extras, base: want.Submit.RuntimeEnv, session: session, cancel: cancel, wake: wake}
	go func() {
		defer cancel()
		env, err := p.run(ctx, options)
		p.finish(env, err, ctx.Err() != nil)
	}()
	return p
}

// serves reports whether the preparation is of use to a want, in a session.
func (p *preparation) serves(want rayquery.JobWant, session string) bool {
	return want.Submit != nil && want.Extras == p.extras && bytes.Equal(want.Submit.RuntimeEnv, p.base) &&
		session == p.session
}

func (p *preparation) progress() (rayquery.Preparation, *environment) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.state, p.ready
}

func (p *preparation) run(ctx context.Context, options *Options) (env *environment, err error) {
	err = p.retry(ctx, func() (err error) {
		env, err = options.readEnvironment(ctx, p.extras, p.base)
		return err
	})
	if err != nil || p.extras.Packages == "" {
		return env, err
	}
	p.update(func() { p.state.Waiting = "" })
	notice := time.AfterFunc(uploadNoticeDelay, func() {
		p.update(func() {
			if p.state == (rayquery.Preparation{}) && p.ready == nil {
				p.state.Waiting = "waiting for the server to upload the job's packages to Ray"
			}
		})
	})
	defer notice.Stop()
	return env, p.retry(ctx, func() error { return options.deliver(ctx, p.extras.Job) })
}

// retry goes on for as long as the failures may pass, and reports what it waits for.
func (p *preparation) retry(ctx context.Context, try func() error) error {
	start := time.Now()
	for pause := firstPreparePause; ; pause = min(2*pause, maxPreparePause) {
		err := try()
		secret, badSecret := errors.AsType[*runtimeenv.SecretError](err)
		unavailable, mayPass := errors.AsType[*unavailableError](err)
		var waiting string
		switch {
		case badSecret && time.Since(start) >= secretTimeout:
			return secret
		case badSecret:
			waiting = "waiting for the Secret " + secret.Secret + ", which " + secret.Problem
		case mayPass && ctx.Err() == nil:
			waiting = "waiting for " + unavailable.Error()
		default:
			return err
		}
		p.update(func() { p.state.Waiting = waiting })
		if err := sleep.For(ctx, pause); err != nil {
			return err
		}
	}
}

func (p *preparation) finish(env *environment, err error, outOfTime bool) {
	p.update(func() {
		switch {
		case err == nil:
			p.state, p.ready = rayquery.Preparation{}, env
		case outOfTime:
			why := fmt.Sprintf("gave up after %v of %s", prepareTimeout, p.state.Waiting)
			p.state = rayquery.Preparation{Failure: why}
		default:
			p.state = rayquery.Preparation{Failure: err.Error(), Final: true}
		}
	})
}

// update makes a change, and calls for a poll if that is news.
func (p *preparation) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	state, ready := p.state, p.ready
	if change(); p.state != state || p.ready != ready {
		p.wake()
	}
}
