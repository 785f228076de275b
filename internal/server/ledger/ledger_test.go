package ledger

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/api/remora/v1alpha1"
	"github.com/remora-ray/remora/internal/model/usage"
	"github.com/remora-ray/remora/internal/server/store"
)

var oneCPU = size{1, 0, 0}

// wantMinutes requires the CPU minutes of each value of a dimension, to the second.
func (w *world) wantMinutes(by string, want map[string]float64) usage.Report {
	w.t.Helper()
	report, got := w.report(usage.Query{By: []string{by}}), map[string]float64{}
	for _, row := range report.Rows {
		got[row.Keys[by]] += math.Round(row.CPU*3600) / 60
	}
	if diff := cmp.Diff(want, got); diff != "" {
		w.t.Errorf("CPU minutes by %s (-want +got):\n%s", by, diff)
	}
	return report
}

func TestPodHoldsFromItsBindingToItsEnd(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		pending := w.pendingPod(w.cluster("team", "late", "alice"), oneCPU)
		failing := w.pod(w.cluster("team", "failing", "alice"), oneCPU)
		resized := w.pod(w.cluster("team", "resized", "alice"), oneCPU)
		hidden := w.pod(w.cluster("team", "hidden", "alice"), oneCPU)
		time.Sleep(10 * time.Minute)
		w.bind(pending)
		w.finishPod(failing)
		resized.Spec.Containers[0].Resources.Limits = size{3, 0, 0}.resources()
		w.put(resized)
		w.hide(hidden)
		time.Sleep(5 * time.Minute)
		w.put(hidden)
		time.Sleep(5 * time.Minute)
		report := w.wantMinutes(usage.ByRun, map[string]float64{
			"RayCluster/late": 10, "RayCluster/failing": 10, "RayCluster/resized": 40, "RayCluster/hidden": 20,
		})
		if report.Notes != nil {
			t.Errorf("the notes are %q", report.Notes)
		}
	})
}

func TestRestartsCountNothingTwice(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.pod(w.cluster("team", "lives", "alice"), oneCPU)
		finished := w.pod(w.cluster("team", "finished", "alice"), oneCPU)
		vanished := w.pod(w.cluster("team", "vanished", "alice"), oneCPU)
		time.Sleep(10 * time.Minute)
		synctest.Wait() // For the tick of this second.
		w.ledger.Drain(t.Context())
		stored := time.Unix(w.ledger.delivered, 0)
		w.kill()
		time.Sleep(2 * time.Minute)
		w.finishPod(finished)
		w.delete(vanished)
		job := &rayv1.RayJob{ObjectMeta: w.meta("team", "unseen", nil)}
		cluster := w.startJob(job)
		w.runJob(job, size{2, 0, 0})
		time.Sleep(3 * time.Minute)
		w.finishJob(job)
		w.delete(cluster)
		time.Sleep(time.Until(stored.Add(10 * time.Minute)))
		for range 3 { // Each is killed in the second of its last write.
			w.start()
			time.Sleep(500 * time.Millisecond)
			w.kill()
		}
		w.start()
		time.Sleep(time.Until(stored.Truncate(time.Hour).Add(30 * time.Minute)))
		report := w.wantMinutes(usage.ByRun, map[string]float64{
			"RayCluster/lives": 30, "RayCluster/finished": 12, "RayJob/unseen": 6,
			"RayCluster/vanished": float64(stored.Unix()%3600+300) / 60, // Halfway through the outage.
		})
		if len(report.Notes) != 2 || !strings.Contains(report.Notes[0], "for up to 10m") {
			t.Errorf("the notes are %q", report.Notes)
		}
		if notes := w.report(usage.Query{Namespace: "other"}).Notes; notes != nil {
			t.Errorf("another namespace has the notes %q", notes)
		}
	})
}

func TestStoreThatIsDownAtTheStartLosesNothing(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		early := w.pod(w.cluster("team", "early", "alice"), oneCPU)
		time.Sleep(10 * time.Minute)
		w.kill()
		mend := w.cutOffStore()
		w.start()
		time.Sleep(5 * time.Minute)
		cluster := w.cluster("team", "brief", "bob")
		brief := w.pod(cluster, oneCPU)
		time.Sleep(20 * time.Minute)
		w.delete(early, brief, cluster)
		time.Sleep(time.Hour)
		mend()
		time.Sleep(time.Minute)
		w.kill()
		w.start()
		w.wantMinutes(usage.ByUser, map[string]float64{"alice": 35, "bob": 20})
	})
}

func TestStoreThatIsDownOverMidnightTakesNoMoreMemory(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.kill()
		time.Sleep(24*time.Hour - 5*time.Minute)
		w.start()
		w.pod(w.cluster("team", "long", "alice"), oneCPU)
		time.Sleep(time.Minute)
		mend := w.cutOffStore()
		time.Sleep(17 * time.Minute)
		w.ledger.mu.Lock()
		held := w.ledger.books[store.Tenant{Namespace: "team", UID: "life-0"}].content().Entries
		w.ledger.mu.Unlock()
		if len(held) != 1 || len(held[0].Changes[usage.CPU]) != 2 {
			t.Errorf("one pod takes %d entries", len(held))
		}
		mend()
		time.Sleep(2 * time.Minute)
		w.kill()
		w.start()
		w.wantMinutes(usage.ByUser, map[string]float64{"alice": 20})
	})
}

func TestPodsWithAFractionOfAByteAreCounted(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		cluster := w.cluster("team", "typo", "alice")
		for range 2 {
			pod := w.pendingPod(cluster, oneCPU)
			pod.Spec.Containers[0].Resources.Limits["memory"] = resource.MustParse("400m")
			w.bind(pod)
		}
		time.Sleep(2 * time.Minute)
		w.wantMinutes(usage.ByUser, map[string]float64{"alice": 4})
	})
}

func TestJobThatRanInAnotherKubernetesClusterHasNoHours(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world) {
		w.kill()
		job := &rayv1.RayJob{ObjectMeta: w.meta("team", "remote", nil)}
		job.Spec.ManagedBy, job.Status.RayClusterName = new("kueue.x-k8s.io/multikueue"), "remote-cluster"
		w.runJob(job, oneCPU)
		time.Sleep(time.Hour)
		w.finishJob(job)
		w.start()
		w.wantMinutes(usage.ByRun, map[string]float64{})
	})
}

func TestTenantsCannotMoveHoursToAnotherUser(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		victim := &rayv1.RayJob{ObjectMeta: w.meta("team", "victim", nil)}
		cron := &rayv1.RayCronJob{ObjectMeta: w.meta("team", "cron", nil)}
		pool := &v1alpha1.RayClusterPool{ObjectMeta: w.meta("team", "pool", nil)}
		w.create("alice", victim)
		w.create("alice", cron)
		w.create("admin", pool)
		theirs := w.startJob(victim)

		named := &rayv1.RayCluster{ObjectMeta: w.meta("team", "named", victim)}
		w.create("names-an-owner", named)
		w.pod(named, oneCPU)

		job := &rayv1.RayJob{ObjectMeta: w.meta("team", "job", cron)}
		w.create("edits-owners", job)
		edited := w.startJob(job)
		pod := w.pod(edited, oneCPU)
		edited.OwnerReferences, pod.OwnerReferences = ownedBy(victim), ownedBy(theirs)
		w.put(edited)
		w.put(pod)

		warm := &rayv1.RayCluster{ObjectMeta: w.meta("team", "warm", pool)}
		w.put(warm)
		w.pod(warm, oneCPU)
		warm.OwnerReferences = ownedBy(victim)
		w.put(warm)

		claimed := &rayv1.RayCluster{ObjectMeta: w.meta("team", "claimed", pool)}
		claimer := &rayv1.RayJob{ObjectMeta: w.meta("team", "claimer", nil)}
		w.put(claimed)
		w.pod(claimed, oneCPU)
		claimer.Status.RayClusterName = claimed.Name
		w.create("hands-back", claimer)
		for _, owner := range []client.Object{claimer, victim, pool} {
			claimed.OwnerReferences = ownedBy(owner)
			w.put(claimed)
		}

		unheard := &rayv1.RayCluster{ObjectMeta: w.meta("team", "unheard", victim)}
		renamed := unheard.DeepCopy()
		renamed.Name = "free"
		w.review("alice", renamed, false)
		w.review("alice", unheard, true)
		w.put(unheard)
		w.review("alice", unheard, false)
		w.pod(unheard, oneCPU)
		if claims := w.ledger.witness.claims.Keys(); len(claims) != 1 {
			t.Errorf("the claims are %v, want the one for the free name", claims)
		}

		time.Sleep(10 * time.Minute)
		w.kill()
		w.start()
		time.Sleep(10 * time.Minute)
		w.wantMinutes(usage.ByUser, map[string]float64{
			"names-an-owner": 20, "edits-owners": 20, "admin": 20, "hands-back": 20, "": 20,
		})
	})
}

func TestRefusedCreationLeavesNothing(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		for i := range maxClaims + 10 {
			w.review("alice", &rayv1.RayJob{ObjectMeta: w.meta("team", fmt.Sprint("refused-", i), nil)}, false)
		}
		claims := w.ledger.witness.claims
		waiting := len(claims.Keys())
		time.Sleep(claimLifetime + time.Second)
		if waiting != maxClaims || len(claims.Keys()) != 0 || len(w.pages()) != 0 || len(w.ledger.books) != 0 {
			t.Errorf("%d claims waited; %d are left, and the pages %q", waiting, len(claims.Keys()), w.pages())
		}
	})
}

func TestNamespaceMadeAgainInheritsNothing(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		for life, user := range []string{"alice", "bob"} {
			w.mu.Lock()
			w.lives["team"] = life
			w.mu.Unlock()
			cluster := w.cluster("team", "same", user)
			pod := w.pod(cluster, oneCPU)
			time.Sleep(time.Hour)
			w.delete(pod, cluster)
		}
		time.Sleep(5 * time.Minute)
		report, err := w.ledger.Report(t.Context(), []store.Tenant{{Namespace: "team", UID: "life-1"}},
			usage.Query{By: []string{usage.ByUser}})
		if err != nil || len(report.Rows) != 1 || report.Rows[0].Keys[usage.ByUser] != "bob" || report.Total.CPU != 1 {
			t.Errorf("the report is %+v, %v", report, err)
		}
		if len(w.ledger.books)+len(w.ledger.tenantOf) != 0 {
			t.Errorf("it still holds %v and %v", w.ledger.books, w.ledger.tenantOf)
		}
	})
}

func TestOldDaysExpireAndTheRestStaysWhole(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.kill()
		w.options = Options{RetentionDays: 2, Prices: usage.Prices{"cpu": 0.5}, Currency: "EUR"}
		w.start()
		cluster := w.cluster("team", "long", "alice")
		w.pod(cluster, oneCPU)
		for range 4 { // The server runs only around midnights, which is quicker to play.
			time.Sleep(5 * time.Minute)
			w.kill()
			time.Sleep(24*time.Hour - 5*time.Minute)
			w.start()
		}
		time.Sleep(time.Hour)
		for range 2 { // The second is answered from digests.
			report := w.report(usage.Query{By: []string{usage.ByUser}, To: time.Now().Truncate(time.Hour)})
			if row := report.Rows[0]; math.Round(row.CPU) != 49 || math.Round(*row.Cost*2) != 49 ||
				row.Keys[usage.ByUser] != "alice" || report.Currency != "EUR" ||
				!strings.Contains(report.Notes[1], "kept for 2 days") {
				t.Errorf("the report is %+v", report)
			}
		}
	})
}

func TestDamagedLastPageCostsNoHoursOfPodsThatLiveOn(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		time.Sleep(23 * time.Hour)
		w.pod(w.cluster("team", "long", "alice"), oneCPU)
		time.Sleep(2*time.Hour + 30*time.Second)
		w.kill()
		pages := w.pages()
		if len(pages) != 2 {
			t.Fatalf("the pages are %q", pages)
		}
		w.must(os.WriteFile(pages[1], []byte("damaged"), 0o600))
		w.start()
		w.wantMinutes(usage.ByUser, map[string]float64{"alice": 120.5})
	})
}

// testdata/sample.json is a synthetic page of format version 1. It stands for what a release stored, so if this
// fails, the code has to change.
func TestSamplePageOpensWhole(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		w.kill()
		text, err := os.ReadFile(filepath.Join("testdata", "sample.json"))
		w.must(err)
		stored, err := w.openStore(t.Context())
		w.must(err)
		now := time.Now().Unix()
		w.must(stored.PutUsage(t.Context(), store.UsagePage{
			Tenant: store.Tenant{Namespace: "team", UID: "life-0"}, Number: 1, From: now - 7200, To: now,
		}, json.RawMessage(text)))
		job := &rayv1.RayJob{ObjectMeta: w.meta("team", "train", nil)}
		job.UID, job.Labels = "job-uid", map[string]string{"model": "small"}
		cluster := &rayv1.RayCluster{ObjectMeta: w.meta("team", "gpu-abcde", nil)}
		cluster.UID = "cluster-uid"
		pod := w.pendingPod(cluster, size{2, 4, 1})
		w.hide(pod)
		pod.UID = types.UID("pod-uid")
		w.put(job)
		w.put(cluster)
		w.bind(pod)
		w.start()
		time.Sleep(time.Hour)
		report := w.report(usage.Query{By: []string{usage.ByRun, usage.ByUser, usage.ByPool, "label:model"}})
		warm := usage.Hours{CPU: 2, Memory: 4, GPU: 1}
		want := []usage.Row{{
			Keys: map[string]string{
				"namespace": "team", "run": "RayJob/train", "user": "alice", "pool": "gpu", "label:model": "small",
			},
			RunID: "job-uid", Sum: usage.Sum{Hours: usage.Hours{CPU: 4, Memory: 8, GPU: 2}},
		}, {
			Keys: map[string]string{"namespace": "team", "run": "", "user": "admin", "pool": "gpu", "label:model": ""},
			Sum:  usage.Sum{Hours: warm, Warm: warm},
		}}
		if diff := cmp.Diff(want, report.Rows); diff != "" || !strings.Contains(report.Notes[0], "up to 5m0s") {
			t.Errorf("the notes are %q, and the rows (-want +got):\n%s", report.Notes, diff)
		}
	})
}

func TestWrongFlagsAreNamed(t *testing.T) {
	for argument, want := range map[string]string{
		"--price=amd.com/gpu=2.5": "", "--currency=€": "",
		"--price=disk=1": "its name must be", "--price=cpu=NaN": "a number", "--price=cpu=-1": "a number",
		"--price=cpu": "a number", "--currency==1+1": "--currency", "--usage-retention=0": "--usage-retention",
	} {
		var options Options
		flags := flag.NewFlagSet("", flag.ContinueOnError)
		flags.SetOutput(io.Discard)
		options.AddFlags(flags)
		err := flags.Parse([]string{argument})
		if err == nil {
			err = options.Check()
		}
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: the error is %v, want %q", argument, err, want)
		}
	}
}

func TestBusyDayTakesSeveralPagesAndLittleMemory(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world) {
		for round := range 10 {
			var made []client.Object
			for i := range 500 {
				cluster := w.cluster("team", fmt.Sprint("run-", round, "-", i), "alice")
				made = append(made, w.pod(cluster, size{1, 1, 1}), cluster)
			}
			time.Sleep(time.Minute)
			w.delete(made...)
			time.Sleep(30 * time.Second)
		}
		w.wantMinutes(usage.ByUser, map[string]float64{"alice": 5000})
		held := 0
		for _, b := range w.ledger.books {
			held += len(b.entries)
		}
		if len(w.pages()) < 2 || held > 2500 {
			t.Errorf("%d runs are in memory, with the pages %q", held, w.pages())
		}
	})
}
