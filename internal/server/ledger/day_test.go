package ledger

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/model/usage"
)

// script plays teams at work. It knows their hours from its own sleeps, and uses nothing of the ledger's for that.
type script struct {
	*world
	actors sync.WaitGroup
	end    time.Time

	knownMu sync.Mutex
	known   map[string][3]float64
	pods    int
}

// actor has dice of its own, so that the order of goroutines changes nothing.
type actor struct {
	*script
	dice                  *rand.Rand
	namespace, user, pool string
}

func (a actor) minutes(from, to int) time.Duration {
	return time.Duration(from*60+a.dice.IntN((to-from)*60)) * time.Second
}

// hold sleeps while so many pods of a size are held, in a state.
func (a actor) hold(pods int, each size, length time.Duration, state string) {
	time.Sleep(length)
	a.knownMu.Lock()
	defer a.knownMu.Unlock()
	for _, key := range []string{"namespace=" + a.namespace, "user=" + a.user, "pool=" + a.pool, "all"} {
		for _, key := range slices.Compact([]string{key, strings.TrimSpace(key + " " + state)}) {
			hours := a.known[key]
			for i := range hours {
				hours[i] += float64(pods) * float64(each[i]) * length.Hours()
			}
			a.known[key] = hours
		}
	}
}

func (a actor) newJob(name string, owner client.Object) *rayv1.RayJob {
	job := &rayv1.RayJob{ObjectMeta: a.meta(a.namespace, name, owner)}
	job.Spec.ShutdownAfterJobFinishes, job.Spec.TTLSecondsAfterFinished = true, int32(a.minutes(0, 10).Seconds())
	return job
}

// playJob takes a job from its start to its deletion, with a worker that fails on the way in some.
func (a actor) playJob(job *rayv1.RayJob, length time.Duration) {
	cluster, each, count := a.startJob(job), size{4, 16, 1}, 1+a.dice.IntN(4)
	var pods []client.Object
	waiting := a.pendingPod(cluster, size{64, 64, 8}) // It never fits.
	time.Sleep(a.minutes(0, 1))
	for range count {
		pods = append(pods, a.pod(cluster, each))
	}
	a.hold(count, each, a.minutes(0, 1), "")
	a.runJob(job, size{each[0] * int64(count), each[1] * int64(count), each[2] * int64(count)})
	if a.dice.IntN(4) == 0 {
		failing := a.pod(cluster, each)
		a.hold(count+1, each, length/2, "")
		a.finishPod(failing)
		pods = append(pods, failing)
	}
	a.hold(count, each, length, "")
	a.endJob(job, count, each, append(pods, waiting, cluster))
}

func (a actor) endJob(job *rayv1.RayJob, count int, each size, parts []client.Object) {
	a.finishJob(job)
	a.hold(count, each, time.Duration(job.Spec.TTLSecondsAfterFinished)*time.Second, "idle")
	a.delete(parts...)
	a.knownMu.Lock()
	a.pods += count
	a.knownMu.Unlock()
	a.actors.Go(func() {
		time.Sleep(30 * time.Minute)
		a.delete(job)
	})
}

func (a actor) submitJobs() {
	for user, n := a.user, 0; time.Now().Before(a.end); n++ {
		job := a.newJob(fmt.Sprint(user, "-", n), nil)
		if a.user = a.create(user, job); a.user == "" {
			time.Sleep(time.Minute)
		}
		a.playJob(job, a.minutes(2, 60))
		time.Sleep(a.minutes(0, 10))
	}
}

func (a actor) runCronJob() {
	cron := &rayv1.RayCronJob{ObjectMeta: a.meta(a.namespace, "report", nil)}
	a.create(a.user, cron)
	for n := 0; time.Now().Before(a.end); n++ {
		job := a.newJob(fmt.Sprint("report-", n), cron)
		a.put(job)
		a.playJob(job, a.minutes(1, 3))
	}
}

// runPool keeps one cluster warm, for jobs of another user.
func (a actor) runPool() {
	pool, each := &v1alpha1.RayClusterPool{ObjectMeta: a.meta(a.namespace, a.pool, nil)}, size{8, 32, 2}
	a.create(a.user, pool)
	for n := 0; time.Now().Before(a.end); n++ {
		cluster := &rayv1.RayCluster{ObjectMeta: a.meta(a.namespace, fmt.Sprint("warm-", n), pool)}
		cluster.Labels = map[string]string{rayv1.LabelPool: a.pool}
		a.put(cluster)
		pod := a.pod(cluster, each)
		a.hold(1, each, a.minutes(5, 30), "warm")

		claimer, job := a, a.newJob(fmt.Sprint("quick-", n), nil)
		job.Spec.ClusterSelector = cluster.Labels
		claimer.user = a.create("dana", job)
		cluster.OwnerReferences, job.Status.RayClusterName = ownedBy(job), cluster.Name
		a.put(cluster)
		claimer.hold(1, each, 2*time.Second, "")
		a.runJob(job, each)
		claimer.hold(1, each, a.minutes(1, 20), "")
		claimer.endJob(job, 1, each, []client.Object{pod, cluster})
	}
}

// useCluster works on one that scales, and is idle in between. Its last pod is on a node that dies.
func (a actor) useCluster() {
	cluster, each := a.cluster(a.namespace, "notebook", a.user), size{2, 8, 1}
	head := a.pod(cluster, each)
	for time.Now().Before(a.end) {
		worker := a.pod(cluster, each)
		a.hold(2, each, a.minutes(10, 90), "")
		a.delete(worker)
		cluster.Status.Idle = &rayv1.IdleStatus{Since: metav1.Now()}
		a.put(cluster)
		a.hold(1, each, a.minutes(10, 90), "idle")
		cluster.Status.Idle = nil
		a.put(cluster)
	}
	head.DeletionTimestamp = &metav1.Time{Time: time.Now().Add(30 * time.Second)}
	a.put(head)
	a.hold(1, each, 90*time.Second, "")
}

// suffer kills the server eight times, for 2 to 10 minutes, and cuts its store off for an hour.
func (a actor) suffer() (down time.Duration) {
	for i := range 8 {
		time.Sleep(a.minutes(100, 170) + 500*time.Millisecond)
		if i == 3 {
			mend := a.cutOffStore()
			time.Sleep(time.Hour)
			mend()
			time.Sleep(time.Minute)
		}
		outage := a.minutes(2, 10)
		a.kill()
		time.Sleep(outage)
		a.start()
		time.Sleep(500 * time.Millisecond)
		down += outage
	}
	return down
}

func TestScriptedDayIsWithinOnePercent(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		time.Sleep(6 * time.Hour) // So that a midnight falls within it.
		s := &script{world: w, end: time.Now().Add(24 * time.Hour), known: map[string][3]float64{}}
		cast := uint64(0)
		as := func(namespace, user, pool string) actor {
			cast++
			return actor{s, rand.New(rand.NewPCG(20260301, cast)), namespace, user, pool}
		}
		for _, role := range []func(){
			as("vision", "alice", "").submitJobs, as("vision", "bob", "").submitJobs,
			as("speech", "carol", "").submitJobs, as("speech", "frank", "").useCluster,
			as("vision", "alice", "").useCluster, as("reports", "erin", "").runCronJob,
			as("vision", "admin", "gpu").runPool,
		} {
			s.actors.Go(role)
		}
		down := as("", "", "").suffer()
		s.actors.Wait()

		got := map[string]usage.Hours{}
		note := func(key string, sum usage.Sum) {
			got[key], got[key+" idle"], got[key+" warm"] = sum.Hours, sum.Idle, sum.Warm
		}
		var report usage.Report
		for _, by := range []string{usage.ByNamespace, usage.ByUser, usage.ByPool} {
			report = w.report(usage.Query{By: []string{by}})
			for _, row := range report.Rows {
				note(by+"="+row.Keys[by], row.Sum)
			}
		}
		note("all", report.Total)
		t.Logf("%d pods of jobs, down for %s, %d pages; %q", s.pods, down, len(w.pages()), report.Notes)
		keys := slices.AppendSeq(slices.Collect(maps.Keys(got)), maps.Keys(s.known))
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			known, worst := s.known[key], 0.0
			for i, hours := range []float64{got[key].CPU, got[key].Memory, got[key].GPU} {
				if hours != known[i] {
					worst = max(worst, math.Abs(hours/known[i]-1))
				}
			}
			if worst > 0.01 {
				t.Errorf("%s: the hours are %+v, want %v", key, got[key], known)
			} else if known[0] > 0 {
				t.Logf("%-24s %8.2f CPU hours, off by at most %.3f%%", key, known[0], 100*worst)
			}
		}
		if len(report.Notes) != 2 || !strings.Contains(report.Notes[0], "not counting") {
			t.Errorf("the notes are %q", report.Notes)
		}
	})
}
