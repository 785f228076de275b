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

// fixture is a watcher and one fake head, on a fake clock.
type fixture struct {
	*raywatch.Watcher
	t     *testing.T
	ray   *raytest.Dashboard
	wakes wakeUps
	start func()

	secret             atomic.Value // a string; "" is a missing Secret
	secretReads, dials atomic.Int32
	pipes              sync.Map // by address
}

func withFixture(t *testing.T, test func(*testing.T, *fixture)) {
	t.Helper()
	withIdleFixture(t, func(*raywatch.Options, *fixture) {}, func(t *testing.T, f *fixture) {
		f.start()
		test(t, f)
	})
}

func withIdleFixture(t *testing.T, configure func(*raywatch.Options, *fixture), test func(*testing.T, *fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{t: t}
		f.secret.Store("token")
		f.ray = f.addHead("c:8265")
		options := raywatch.Options{
			Resolve:   func(_ context.Context, c rayquery.Cluster) (string, error) { return c.Name + ":8265", nil },
			ReadToken: f.readToken,
			Dial:      f.dial,
		}
		configure(&options, f)
		f.Watcher = raywatch.New(options)
		err := errors.Join(f.JobSource().Start(t.Context(), &f.wakes), f.ServiceSource().Start(t.Context(), &f.wakes))
		if err != nil {
			t.Fatal(err)
		}
		var running sync.WaitGroup
		t.Cleanup(running.Wait)
		f.start = func() { running.Go(func() { _ = f.Start(t.Context()) }) }
		test(t, f)
	})
}

func (f *fixture) addHead(address string) *raytest.Dashboard {
	pipe := raytest.NewPipe()
	f.pipes.Store(address, pipe)
	return raytest.Start(f.t, raytest.Options{Listener: pipe, Token: "token"})
}

func (f *fixture) dial(ctx context.Context, network, address string) (net.Conn, error) {
	f.dials.Add(1)
	if pipe, ok := f.pipes.Load(address); ok {
		return pipe.(*raytest.Pipe).Dial(ctx, network, address)
	}
	return nil, errors.New("nothing listens at " + address)
}

func (f *fixture) readToken(context.Context, rayquery.Cluster) (string, error) {
	f.secretReads.Add(1)
	if token := f.secret.Load().(string); token != "" {
		return token, nil
	}
	return "", errors.New("no such Secret")
}

// advance lets time go by, and returns how often the owner was woken since the last call.
func (f *fixture) advance(d time.Duration) int {
	time.Sleep(d)
	synctest.Wait()
	return int(f.wakes.count.Swap(0))
}

func (f *fixture) wantRequests(prefix string, want int) {
	f.t.Helper()
	if got := f.ray.Requests(prefix); got != want {
		f.t.Errorf("got %d requests %q, want %d", got, prefix, want)
	}
}

func (f *fixture) wantSilence() {
	f.t.Helper()
	f.advance(0)
	before := f.ray.Requests("")
	if wakes := f.advance(time.Hour); wakes > 0 {
		f.t.Errorf("woken %d times at rest", wakes)
	}
	f.wantRequests("", before)
}
