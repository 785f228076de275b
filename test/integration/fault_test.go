package integration

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

var (
	faultCount = flag.Int("faults", 30, "How many faults must take effect in TestEveryKindStaysRightThroughFaults.")
	faultSeed  = flag.Uint64("seed", 1, "The seed of those faults, and of what users do meanwhile.")
)

const (
	stepInterval = 200 * time.Millisecond
	// Only a run of this many faults has the slow ones: a restart of the API server, a Lease that runs
	// out, and a node that stays dead.
	longRun = 200
	// The namespace is restored from a backup after firstRestore faults, and then every restoreInterval.
	firstRestore, restoreInterval = 15, 100
)

// leaseDuration is short only where it has to run out, as a busy machine cannot keep a short one renewed.
func leaseDuration() time.Duration {
	if *faultCount < longRun {
		return 15 * time.Second
	}
	return 6 * time.Second
}

// A faultSuite is one run of the fault suite. The seed fixes which faults are tried in which order, but
// not what the operator is doing at the time.
type faultSuite struct {
	env           *Env
	pair          *operatorPair
	node          *fakeNode
	history       *history
	pools         *poolHistory
	thirdParties  thirdParties
	faults, users *rand.Rand

	leaderSafeUntil time.Time
	foreignObjects  []string
	release         serviceRelease
	poolDeletions   int
	poolRevision    int
	jobs, schedules int
	submittedByHand map[types.UID]bool
	triesByHand     int

	mu      sync.Mutex
	hits    map[string]int
	pending []delayed
}

type delayed struct {
	at time.Time
	do func()
}

// It is not parallel, as it may restart the API server.
func TestEveryKindStaysRightThroughFaults(t *testing.T) {
	s := &faultSuite{
		env: NewEnv(t), history: newHistory(), hits: map[string]int{}, submittedByHand: map[types.UID]bool{},
		faults: rand.New(rand.NewPCG(*faultSeed, 1)), users: rand.New(rand.NewPCG(*faultSeed, 2)),
	}
	// After many faults, a retry and the watch that it needs may each have backed off for a minute.
	s.env.Timeout = 3 * time.Minute
	s.node = startFakeNode(s.env, s.history)
	s.history.followJobs(s.node)
	s.pools = followPool(s.node, suitePoolLimit)
	s.startWebhooks()
	s.pair = newOperatorPair(s.env, s.checkHeads)
	for i := range s.pair.replicas {
		s.pair.start(i, fmt.Sprint("--leader-election-lease-duration=", leaseDuration()), "--submitter-image=submitter",
			"--ray-poll-interval=250ms", "RAYJOB_STATUS_CHECK_TIMEOUT_SECONDS=30")
	}
	s.createObjects()
	s.pair.awaitLeaderOtherThan("")
	defer s.summarize()

	start := time.Now()
	s.injectFaults()
	t.Logf("the faults took %v", time.Since(start).Round(time.Second))
	s.stopFaults()
	s.awaitSteadyState()
	t.Logf("all was steady after %v", time.Since(start).Round(time.Second))
	s.checkHistory()
	s.deleteObjects()
}

func (s *faultSuite) injectFaults() {
	kinds := faultKinds
	if *faultCount >= longRun {
		kinds = slices.Concat(kinds, slowFaultKinds)
	}
	var weighted []faultKind
	for _, kind := range kinds {
		weighted = append(weighted, slices.Repeat([]faultKind{kind}, kind.weight)...)
	}
	for step, restarts, restores := 0, 0, 0; s.faultsHit() < *faultCount; step++ {
		if step%len(weighted) == 0 {
			s.faults.Shuffle(len(weighted), func(i, j int) { weighted[i], weighted[j] = weighted[j], weighted[i] })
		}
		s.actAsUser()
		kind := weighted[step%len(weighted)]
		kind.inject(s, func() { s.count(kind.name) })
		if s.faultsHit()/longRun > restarts {
			restarts++
			s.restartAPIServer()
		}
		if s.faultsHit() >= firstRestore+restores*restoreInterval {
			restores++
			s.restoreFromBackup()
		}
		s.step()
	}
}

// stopFaults lets the faults under way end. It restarts no operator that runs, which would hide a
// missed wake-up.
func (s *faultSuite) stopFaults() {
	for _, r := range s.pair.replicas {
		r.proxy.clearFaults()
	}
	s.node.atNextSubmission.Store(nil)
	for s.step() {
	}
}

// step does what is due, and reports whether anything is left for later.
func (s *faultSuite) step() bool {
	time.Sleep(stepInterval)
	s.mu.Lock()
	pending := s.pending
	s.pending = nil
	s.mu.Unlock()
	for _, action := range pending {
		if wait := time.Until(action.at); wait > 0 {
			s.after(wait, action.do)
		} else {
			action.do()
		}
	}
	s.pair.restartExited()
	s.submitByHand()
	s.history.locked(func() {
		if len(s.history.violations) > 0 {
			s.env.T.Fatalf("%q", s.history.violations)
		}
	})
	return len(pending) > 0
}

// after has the test's own goroutine do something later.
func (s *faultSuite) after(delay time.Duration, do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending = append(s.pending, delayed{time.Now().Add(delay), do})
}

func (s *faultSuite) count(fault string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hits[fault]++
}

func (s *faultSuite) faultsHit() (total int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, n := range s.hits {
		total += n
	}
	return total
}

func (s *faultSuite) summarize() {
	t := s.env.T
	t.Logf("seed %d: %d faults hit %d RayJobs, %d RayCronJobs and %d releases", *faultSeed, s.faultsHit(), s.jobs,
		s.schedules, s.release.revision+1)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(s.hits)) {
		t.Logf("%4d x %s", s.hits[name], name)
	}
	results, modes := map[string]int{}, map[rayv1.JobSubmissionMode]int{}
	s.history.locked(func() {
		for _, job := range s.history.jobs {
			if job.Status.JobDeploymentStatus.Finished() && !s.history.finishedAtBackup(job) {
				results[resultOf(job)]++
				modes[job.Spec.Mode()]++
			}
		}
	})
	t.Logf("the jobs, %v, ended as %v", modes, results)
	t.Logf("the pool gave out %d clusters, had %d templates, and was deleted %d times", len(s.pools.claimants()),
		s.poolRevision, s.poolDeletions)
}
