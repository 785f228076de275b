package integration

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"path"
	"slices"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

// longLease outlasts any wait, so that only a release can hand it over.
const longLease = "--leader-election-lease-duration=1h"

// startWithProbes starts a replica, and returns a check of its readiness.
func (p *operatorPair) startWithProbes(i int) (ready func() error) {
	address := NewPodIP() + ":8082"
	p.start(i, longLease, "--health-probe-bind-address="+address)
	return func() error {
		request, err := http.NewRequestWithContext(p.env.T.Context(), http.MethodGet, "http://"+address+"/readyz", nil)
		p.env.Must(err)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if response.StatusCode != http.StatusOK {
			return fmt.Errorf("it answers %s", response.Status)
		}
		return nil
	}
}

func TestAStandbyIsReadyOnceWarmAndTakesOverWithoutListing(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	pair := newOperatorPair(env, func() {})
	pair.start(0, longLease)
	pair.awaitLeaderOtherThan("")
	env.Apply(rayObject("RayCluster", "before", clusterSpecWith("ray", 0)))
	env.AwaitPods(rayv1.LabelCluster+"=before", 1)

	standby := pair.replicas[1].proxy
	standby.delayWatches("raycronjobs", time.Hour, func() {})
	ready := pair.startWithProbes(1)
	env.Eventually("the standby to watch", func() (err error) {
		standby.locked(func() {
			ofCronJobs := func(w *watchStream) bool { return w.resource == "raycronjobs" }
			if !slices.ContainsFunc(slices.Collect(maps.Keys(standby.watches)), ofCronJobs) {
				err = errors.New("it does not")
			}
		})
		return err
	})
	env.Consistently("unreadiness with one cache missing", time.Second, func() error {
		if ready() == nil {
			return errors.New("it is ready")
		}
		return nil
	})
	standby.clearFaults()
	env.Eventually("the standby to be ready", ready)

	forbidRelist := func(r *http.Request) (*http.Response, error) {
		if r.URL.Query().Get("sendInitialEvents") == "true" {
			t.Errorf("the new leader fills a cache of %s", path.Base(r.URL.Path))
		}
		return standby.forward(r)
	}
	standby.set(&interceptor{matches: isWatch, times: 100, onHit: func() {}, handle: forbidRelist})
	pair.replicas[0].Stop()
	env.Apply(rayObject("RayCluster", "after", clusterSpecWith("ray", 0)))
	env.AwaitPods(rayv1.LabelCluster+"=after", 1)
	env.AwaitPods(rayv1.LabelCluster+"=before", 1)
}

func TestANewLeaderDoesNotActOnWhatItsCacheHasMissed(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.createDueCronJob("nightly", `{entrypoint: x, clusterSelector: {ray.io/cluster: absent}}`)
	pair := newOperatorPair(env, func() {})

	// The standby sees the tick due, and then nothing more.
	standby := pair.replicas[1].proxy
	standby.set(&interceptor{matches: isLease, handle: hangUp, until: time.Now().Add(time.Hour), onHit: func() {}})
	env.Eventually("the standby to be ready", pair.startWithProbes(1))
	standby.delayWatches("raycronjobs", time.Hour, func() {})

	pair.start(0, longLease)
	cron := harness.Await(env.Namespace, "nightly", "run", func(c *rayv1.RayCronJob) bool {
		return len(c.Status.Active) == 1
	})
	env.Delete(harness.Get[rayv1.RayJob](env.Namespace, cron.Status.Active[0]))
	harness.AwaitGone[rayv1.RayJob](env.Namespace, cron.Status.Active[0])
	pair.replicas[0].Stop()

	standby.locked(func() { standby.interceptors = nil })
	env.Apply(rayObject("RayCluster", "sign", clusterSpecWith("ray", 0)))
	harness.AwaitExists[corev1.Service](env.Namespace, "sign-head-svc")
	env.Consistently("one job for the tick", 2*time.Second, func() error {
		if _, err := harness.TryGet[rayv1.RayJob](env.Namespace, cron.Status.Active[0]); err == nil {
			return errors.New("it was made again")
		}
		return nil
	})
}

func TestANewLeaderDoesNotClearRedisUnderAHeadThatItsCacheHasMissed(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	pair := newOperatorPair(env, func() {})
	pair.start(0, longLease)
	pair.awaitLeaderOtherThan("")
	env.Eventually("the standby to be ready", pair.startWithProbes(1))
	standby := pair.replicas[1].proxy
	standby.delayWatches("pods", time.Hour, func() {})

	env.Apply(rayObject("RayCluster", "ray", clusterSpecWith("ray", 0, withRedis)))
	env.AwaitPods(rayv1.LabelCluster+"=ray", 1)
	former := pair.holder()
	pair.replicas[0].Stop()
	pair.awaitLeaderOtherThan(former)
	env.Delete(harness.Get[rayv1.RayCluster](env.Namespace, "ray"))
	env.Consistently("no clean-up beside the head", 2*time.Second, func() error {
		if _, err := harness.TryGet[batchv1.Job](env.Namespace, "ray-redis-cleanup"); err == nil {
			return errors.New("its Job was made")
		}
		return nil
	})
	standby.clearFaults()
	harness.AwaitExists[batchv1.Job](env.Namespace, "ray-redis-cleanup")
	env.AwaitPods(rayv1.LabelCluster+"=ray", 0)
}
