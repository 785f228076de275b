package raywatch_test

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/remora-ray/remora/internal/controller/raywatch"
	"github.com/remora-ray/remora/internal/model/rayquery"
	"github.com/remora-ray/remora/internal/model/rayspec"
	"github.com/remora-ray/remora/internal/shared/ray/raytest"
)

var (
	owner   = types.NamespacedName{Namespace: "ns", Name: "owner"}
	cluster = rayquery.Cluster{
		Namespace: "ns", Name: "c", UID: "uid", Service: "c-head-svc", Token: rayspec.TokenSource{Keys: "c/auth_token"},
	}
)

// wakeUps stands in for a controller's queue.
type wakeUps struct {
	workqueue.TypedRateLimitingInterface[reconcile.Request]
	count atomic.Int32
}

func (w *wakeUps) Add(request reconcile.Request) {
	if request.NamespacedName == owner {
		w.count.Add(1)
	}
}

// lab is a watcher and one fake head, on a fake clock.
type lab struct {
	*raywatch.Watcher
	t     *testing.T
	ray   *raytest.Dashboard
	wakes wakeUps
	start func()

	secret             atomic.Value // a string; "" is a missing Secret
	secretReads, dials atomic.Int32
	pipes              sync.Map // by address
}

func withLab(t *testing.T, test func(*testing.T, *lab)) {
	t.Helper()
	withIdleLab(t, func(*raywatch.Options, *lab) {}, func(t *testing.T, l *lab) {
		l.start()
		test(t, l)
	})
}

func withIdleLab(t *testing.T, configure func(*raywatch.Options, *lab), test func(*testing.T, *lab)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		l := &lab{t: t}
		l.secret.Store("token")
		l.ray = l.addHead("c:8265")
		options := raywatch.Options{
			Resolve:   func(_ context.Context, c rayquery.Cluster) (string, error) { return c.Name + ":8265", nil },
			ReadToken: l.readToken,
			Dial:      l.dial,
		}
		configure(&options, l)
		l.Watcher = raywatch.New(options)
		if err := errors.Join(l.JobSource().Start(t.Context(), &l.wakes), l.ServiceSource().Start(t.Context(), &l.wakes)); err != nil {
			t.Fatal(err)
		}
		var running sync.WaitGroup
		t.Cleanup(running.Wait)
		l.start = func() { running.Go(func() { _ = l.Start(t.Context()) }) }
		test(t, l)
	})
}

func (l *lab) addHead(address string) *raytest.Dashboard {
	pipe := raytest.NewPipe()
	l.pipes.Store(address, pipe)
	return raytest.Start(l.t, raytest.Options{Listener: pipe, Token: "token"})
}

func (l *lab) dial(ctx context.Context, network, address string) (net.Conn, error) {
	l.dials.Add(1)
	if pipe, ok := l.pipes.Load(address); ok {
		return pipe.(*raytest.Pipe).Dial(ctx, network, address)
	}
	return nil, errors.New("nothing listens at " + address)
}

func (l *lab) readToken(context.Context, rayquery.Cluster) (string, error) {
	l.secretReads.Add(1)
	if token := l.secret.Load().(string); token != "" {
		return token, nil
	}
	return "", errors.New("no such Secret")
}

// pass lets time go by, and returns how often the owner was woken since the last call.
func (l *lab) pass(d time.Duration) int {
	time.Sleep(d)
	synctest.Wait()
	return int(l.wakes.count.Swap(0))
}

func (l *lab) wantRequests(prefix string, want int) {
	l.t.Helper()
	if got := l.ray.Requests(prefix); got != want {
		l.t.Errorf("got %d requests %q, want %d", got, prefix, want)
	}
}

func (l *lab) wantSilence() {
	l.t.Helper()
	l.pass(0)
	before := l.ray.Requests("")
	if wakes := l.pass(time.Hour); wakes > 0 {
		l.t.Errorf("woken %d times at rest", wakes)
	}
	l.wantRequests("", before)
}
