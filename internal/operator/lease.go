package operator

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/leaderelection"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/remora-ray/remora/internal/operator/config"
)

var (
	errLeaseTaken   = errors.New("another operator has taken the Lease")
	errLeaseExpired = errors.New("the Lease was not renewed in time")
)

// lease is the lock of the leader election, and keeps a former leader from writing. By itself, the
// election lets a process that was frozen past its term work on beside its successor for as long
// as it tries to renew, and may then release the successor's Lease.
type lease struct {
	resourcelock.Interface
	duration time.Duration
	// shutDown ends the operator.
	shutDown context.CancelCauseFunc

	// validUntil is nil until this process has led.
	validUntil atomic.Pointer[time.Time]
	taken      atomic.Bool
}

// renewDeadline leaves a third of the term for writes in flight to end before a successor starts.
func (l *lease) renewDeadline() time.Duration { return l.duration * 2 / 3 }

// newManager returns a manager that works only while it holds the Lease.
func (l *lease) newManager(c connection, s *config.Settings, options manager.Options) (manager.Manager, error) {
	options.LeaderElection, options.LeaderElectionReleaseOnCancel = true, true
	options.LeaderElectionID, options.LeaderElectionResourceLockInterface = s.LeaseName, l
	options.LeaseDuration, options.RenewDeadline = &l.duration, new(l.renewDeadline())
	// This is also how soon a standby notices that the leader has released it, so a long term does not stretch it.
	options.RetryPeriod = new(min(l.duration, config.DefaultLeaseDuration) / 15)

	fenced := rest.CopyConfig(c.api)
	fenced.Wrap(func(next http.RoundTripper) http.RoundTripper { return fence{l, next} })
	mgr, err := manager.New(fenced, options)
	if err != nil {
		return nil, err
	}
	own := rest.CopyConfig(c.api)
	own.RateLimiter = nil // Under --qps, a renewal must not queue behind a thousand pods.
	l.Interface, err = leaderelection.NewResourceLock(own, mgr, leaderelection.Options{
		LeaderElection: true, LeaderElectionID: s.LeaseName, RenewDeadline: l.renewDeadline(),
		LeaderElectionNamespace: cmp.Or(s.LeaseNamespace, c.namespace),
	})
	return mgr, err
}

func (l *lease) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	if err == nil && l.validUntil.Load() != nil && record.HolderIdentity != l.Identity() {
		l.taken.Store(true)
		l.shutDown(errLeaseTaken)
	}
	return record, raw, err
}

func (l *lease) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Create)
}

func (l *lease) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, record, l.Interface.Update)
}

func (l *lease) write(ctx context.Context, record resourcelock.LeaderElectionRecord,
	send func(context.Context, resourcelock.LeaderElectionRecord) error,
) error {
	if l.taken.Load() {
		return errLeaseTaken
	}
	sent := time.Now()
	if record.HolderIdentity != l.Identity() { // It is releasing the Lease.
		l.validUntil.Store(&sent)
		return send(ctx, record)
	}
	err := send(ctx, record)
	if err == nil {
		l.validUntil.Store(new(sent.Add(l.renewDeadline())))
	}
	return err
}

// expired reports whether this process has led, and can no longer be sure that it does.
func (l *lease) expired() bool {
	until := l.validUntil.Load()
	return until != nil && (l.taken.Load() || !time.Now().Before(*until))
}

// fence refuses writes while the lease has expired.
type fence struct {
	lease *lease
	next  http.RoundTripper
}

func (f fence) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodGet || !f.lease.expired() {
		return f.next.RoundTrip(request)
	}
	if request.Body != nil {
		_ = request.Body.Close()
	}
	return nil, errLeaseExpired
}

// WrappedRoundTripper lets client-go reach the connections below.
func (f fence) WrappedRoundTripper() http.RoundTripper { return f.next }
