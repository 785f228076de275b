package rayservice

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/shared/ray"
)

// keyState is a key of the Serve config Secret.
const keyState = "state-v1.json"

type edits = []func(*rayv1.RayServiceSpec)

func (w *world) wantDeploys(cluster *simCluster, modules ...string) {
	w.t.Helper()
	if diff := cmp.Diff(modules, cluster.deploys); diff != "" {
		w.t.Fatalf("the configs sent (-want +got):\n%s", diff)
	}
}

func (w *world) rolledBack() bool { return w.holds(rayv1.ConditionRolledBack) }

// fail has a cluster's replicas fail to start, while Ray keeps trying.
func (c *simCluster) fail() {
	c.status, c.trigger, c.replicas = ray.AppUnhealthy, ray.TriggerStartupFailed, 0
}

func TestAConstructorThatRaisesIsUndoneWithNoDeadlineWheneverTheOperatorRestarts(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct{ setup, edit edits }{
		"in place":              {},
		"with upgrades off":     {edits{upgradeBy(rayv1.RayServiceUpgradeNone)}, nil},
		"on a new cluster":      {nil, edits{image("two")}},
		"in steps":              {edits{incremental(50, 25)}, edits{image("two")}},
		"one cluster at a time": {edits{onClaim}, edits{image("two")}},
		"a cluster per config":  {edits{configOnNewCluster}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			for restartAt := 0; restartAt < 30; restartAt += 3 {
				w := serving(t, tc.setup...)
				old, edited := w.active(), w.now
				w.onTick = func() {
					if w.now.Sub(edited) == time.Duration(restartAt)*time.Second {
						w.restartOperator()
					}
				}
				w.edit(append(tc.edit, module(failingModule))...)
				w.until("the rollback", w.rolledBack)
				if took := w.now.Sub(w.failedAt); took > 12*time.Second {
					t.Errorf("undone %s after Ray's report", took)
				}
				w.settle()
				w.wantOnly("one", "a")
				w.wantCondition(rayv1.ConditionStalled, "True", rayv1.ReasonDeployFailed)
				cause := w.service.Status.Cause
				if w.active() != old || !strings.HasSuffix(cause, "Model: RuntimeError: no weights") {
					t.Fatalf("%s is active, and the cause is %q", w.active().object.Name, cause)
				}
			}
		})
	}
}

func TestANewClusterThatFailsOnceItIsGivenCapacityIsUndone(t *testing.T) {
	w := serving(t, incremental(50, 25))
	w.dropNoRequest()
	w.gatewayDown = true
	w.edit(image("two"), module(failingModule))
	w.until("a run without replicas", func() bool { return w.pending() != nil && w.pending().status == ray.AppRunning })
	w.gatewayDown = false
	w.settle()
	w.wantOnly("one", "a")
	w.wantCause("rolled back: application app is UNHEALTHY", "no weights")
}

func TestTheTracebackOutlivesTheClusterThatFailed(t *testing.T) {
	w := serving(t)
	w.edit(image("two"), module(failingModule))
	w.settle()
	kept := meta.FindStatusCondition(w.service.Status.Conditions, rayv1.ConditionRolledBack)
	if !strings.Contains(kept.Message, "model.py") {
		t.Errorf("RolledBack says %q", kept.Message)
	}
}

func TestASlowModelALostReplicaAndAShortFailureAreNotUndone(t *testing.T) {
	for name, edit := range map[string]edits{"in place": nil, "on a new cluster": {image("two")}} {
		t.Run(name, func(t *testing.T) {
			w := serving(t)
			w.edit(append(edit, module(hangingModule))...)
			w.run(900)
			cluster := w.active()
			if edit != nil {
				cluster = w.pending()
			}
			for range 3 {
				cluster.fail()
				w.run(8)
				cluster.status, cluster.trigger = ray.AppDeployFailed, ray.TriggerHealthCheckFailed
				w.run(400)
			}
			cluster.status, cluster.replicas = ray.AppRunning, fullPercent
			w.settle()
			w.wantOnly(cluster.image(), hangingModule)
			w.wantCondition(rayv1.ConditionRolledBack, "", "")
		})
	}
}

func TestAVersionThatHasRunIsNotUndone(t *testing.T) {
	w := serving(t)
	w.edit(module("b"))
	w.settle()
	w.active().fail()
	w.run(100)
	w.wantDeploys(w.active(), "a", "b")

	// Nor is an attempt to mend it, although Ray may repeat the failure of the config before.
	w.edit(module(failingModule))
	w.settle()
	w.wantDeploys(w.active(), "a", "b", failingModule)
}

func TestAFirstVersionHasNothingToGoBackTo(t *testing.T) {
	w := newWorld(t, module(failingModule), configOnNewCluster)
	w.settle()
	first := w.pending()
	w.wantCondition(rayv1.ConditionRolledBack, "", "")
	w.wantCause("RuntimeError: no weights")
	w.edit(module("a"))
	w.settle()
	w.wantOnly("one", "a")
	w.wantDeploys(first, failingModule, "a")
}

func TestAnEditIsNotBlamedForAnApplicationThatItLeftAlone(t *testing.T) {
	withOther := func(spec *rayv1.RayServiceSpec) {
		spec.ServeConfigV2 += "- {name: other, import_path: 'other:app'}\n"
	}
	w := serving(t, withOther)
	w.edit(module(hangingModule), withOther)
	w.run(2)
	w.active().editAnswer = func(all map[string]ray.Application) {
		all["other"] = ray.Application{Status: ray.AppDeployFailed}
	}
	w.run(100)
	w.wantDeploys(w.active(), "a", hangingModule)
	w.active().fail()
	w.until("the rollback", w.rolledBack)
	w.wantCause("rolled back: application app")
}

func TestADeploymentThatScalesFromZeroIsVerifiedByItsFirstReplica(t *testing.T) {
	idle := func(t *testing.T, setup ...func(*rayv1.RayServiceSpec)) *world {
		t.Helper()
		w := serving(t, setup...)
		w.edit(module(idleModule))
		w.run(100)
		w.wantCondition(rayv1.ConditionRolledBack, "", "")
		return w
	}
	t.Run("which fails", func(t *testing.T) {
		w := idle(t, deadline(30))
		w.active().fail()
		w.run(30)
		w.wantOnly("one", "a")
	})
	t.Run("which runs", func(t *testing.T) {
		w := idle(t)
		w.active().replicas = fullPercent
		w.run(2)
		w.active().fail()
		w.run(30)
		w.wantDeploys(w.active(), "a", idleModule)
	})
	t.Run("unless another edit comes first", func(t *testing.T) {
		w := idle(t)
		w.edit(image("two"), module(failingModule))
		w.settle()
		w.wantDeploys(w.active(), "a", idleModule)
		w = idle(t)
		w.edit(module(failingModule))
		w.settle()
		w.wantDeploys(w.active(), "a", idleModule, failingModule, idleModule)
	})
}

func TestARollbackThatIsInTheStatusIsCarriedOut(t *testing.T) {
	w := serving(t)
	w.edit(module(failingModule))
	w.failWrite = func(write *change.Write) bool { return write != nil && w.rolledBack() }
	w.until("the rollback", w.rolledBack)
	w.active().status, w.active().replicas = ray.AppRunning, fullPercent
	w.restartOperator()
	w.run(3)
	w.failWrite = nil
	w.settle()
	w.wantOnly("one", "a")
}

func TestANewClusterThatCannotStartIsGivenUpAfterFiveMinutes(t *testing.T) {
	for name, setup := range map[string]edits{"side by side": nil, "one at a time": {onClaim}} {
		t.Run(name, func(t *testing.T) {
			w := serving(t, setup...)
			w.edit(image(missingImage))
			w.run(200)
			w.restartOperator()
			w.run(100)
			w.wantCondition(rayv1.ConditionRolledBack, "", "")
			w.run(20)
			w.wantCondition(rayv1.ConditionRolledBack, "True", rayv1.ReasonClusterStalled)
			w.settle()
			w.wantOnly("one", "a")
			w.wantCause("ErrImagePull")
		})
	}
}

func runningSince(moment time.Time) corev1.ContainerState {
	return corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(moment)}}
}

// startingBadly returns a new cluster whose pod is never ready, and a way to set its container's status.
func startingBadly(t *testing.T) (*world, func(corev1.ContainerStatus)) {
	t.Helper()
	w := serving(t)
	w.edit(image(missingImage))
	w.run(10)
	pod := w.pending().head
	pod.Labels[rayv1.LabelGroup], pod.Spec.Containers = rayv1.HeadGroupName, []corev1.Container{{Name: "ray"}}
	return w, func(status corev1.ContainerStatus) {
		status.Name = "ray"
		pod.Status.ContainerStatuses, w.dirty = []corev1.ContainerStatus{status}, true
	}
}

func TestAContainerThatRunsSteadilyIsNotBlamedForEarlierCrashes(t *testing.T) {
	killed := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "OOMKilled"}}
	for name, status := range map[string]corev1.ContainerStatus{
		"restarts":    {RestartCount: 3},
		"an OOM kill": {RestartCount: 1, LastTerminationState: killed},
	} {
		t.Run(name, func(t *testing.T) {
			w, set := startingBadly(t)
			status.State = runningSince(w.now)
			set(status)
			w.run(900)
			w.wantCondition(rayv1.ConditionRolledBack, "", "")
			for range 8 {
				status.State = runningSince(w.now)
				set(status)
				w.run(40)
			}
			w.wantCondition(rayv1.ConditionRolledBack, "True", rayv1.ReasonClusterStalled)
		})
	}
}

func TestPodsThatAreReplacedAsTheyCrashKeepAClusterFromStarting(t *testing.T) {
	creating := corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ContainerCreating"}}
	crashed := corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1}}
	for name, tc := range map[string]struct {
		rounds        int32
		runs, givenUp bool
	}{
		"for ever":                   {12, false, true},
		"until one runs":             {7, true, false},
		"until one waits for a node": {4, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			w, set := startingBadly(t)
			cluster := w.pending().object
			for round := range tc.rounds {
				set(corev1.ContainerStatus{State: crashed})
				w.run(10)
				cluster.Status.StartFailures = []rayv1.StartFailures{
					{GroupName: rayv1.HeadGroupName, Count: round + 1, LastTime: metav1.NewTime(w.now)},
				}
				set(corev1.ContainerStatus{State: creating})
				w.run(20)
			}
			if tc.runs {
				set(corev1.ContainerStatus{State: runningSince(w.now)})
			}
			if w.run(900); w.rolledBack() != tc.givenUp {
				t.Errorf("rolled back: %t", w.rolledBack())
			}
		})
	}
}

func TestAReplicaThatStillLoadsAfterRayHasGivenUpDecides(t *testing.T) {
	for name, tc := range map[string]struct {
		status       string
		initializing int
		waits        bool
	}{
		"it loads":               {ray.AppDeployFailed, 1, true},
		"it waits for capacity":  {ray.AppDeployFailed, 0, false},
		"it is Ray 2.39's retry": {ray.AppUnhealthy, 1, false},
	} {
		t.Run(name, func(t *testing.T) {
			w := serving(t)
			w.edit(module(failingModule))
			w.active().editAnswer = func(all map[string]ray.Application) {
				if model := all["app"].Deployments["Model"]; model.Failed() {
					model.Status, model.StartingReplicas, model.InitializingReplicas = tc.status, 1, tc.initializing
					all["app"].Deployments["Model"] = model
				}
			}
			if w.run(20); w.rolledBack() == tc.waits {
				t.Fatalf("rolled back: %t", w.rolledBack())
			}
			if !tc.waits {
				return
			}
			w.run(600)
			tc.initializing = 0 // It runs, and Ray takes a moment to place the next.
			w.run(5)
			tc.initializing = 1
			w.run(120)
			w.wantCondition(rayv1.ConditionRolledBack, "", "")
			w.active().editAnswer = nil
			w.run(3)
			w.wantCondition(rayv1.ConditionRolledBack, "True", rayv1.ReasonDeployFailed)
		})
	}
}

func TestWhatAnEarlierOperatorLeftFailingIsNotUndone(t *testing.T) {
	// An earlier release stored what this one does with autoRollback off, but for the annotation and the list of
	// unverified applications.
	asReleased := func(w *world) {
		for _, cluster := range w.clusters {
			delete(cluster.object.Annotations, rayv1.AnnotationReplaces)
			var stored map[string]any
			if err := json.Unmarshal(cluster.secret.Data[keyState], &stored); err != nil {
				w.t.Fatal(err)
			}
			state := map[string]any{"issuedAt": stored["issuedAt"], "accepted": stored["accepted"]}
			cluster.secret.Data[keyState] = encode(state)
		}
		w.service.Spec.UpgradeStrategy.AutoRollback = nil
		w.restartOperator()
	}
	for name, edit := range map[string]edits{
		"in place":         {module(failingModule)},
		"on a new cluster": {image("two"), module(failingModule)},
		"an image":         {image(missingImage)},
	} {
		for _, kubeRay := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", by KubeRay: ", kubeRay), func(t *testing.T) {
				w := serving(t, noRollback)
				w.edit(edit...)
				w.settle()
				clusters, runs := len(w.clusters), w.active().module
				if asReleased(w); kubeRay {
					w.asKubeRayLeftIt()
				}
				w.run(400)
				w.wantCondition(rayv1.ConditionRolledBack, "", "")
				if len(w.clusters) != clusters || w.active().module != runs {
					t.Errorf("there are %d clusters, and the active one runs %s", len(w.clusters), w.active().module)
				}
			})
		}
	}
}

func TestTheFirstEditAfterATakeoverIsUndone(t *testing.T) {
	w := serving(t)
	w.asKubeRayLeftIt()
	w.edit(module(failingModule))
	w.settle()
	w.wantOnly("one", "a")
}

func TestTheSecretsOfAnUndoneConfigStayMasked(t *testing.T) {
	const secret = "hunter2-hunter2"
	w := serving(t)
	w.edit(module(failingModule), func(spec *rayv1.RayServiceSpec) {
		spec.ServeConfigV2 += "  args: {token: " + secret + "}\n"
	})
	w.active().editAnswer = func(all map[string]ray.Application) {
		if model := all["app"].Deployments["Model"]; all["app"].Status != ray.AppRunning {
			model.Message = "ValueError: " + secret + " has expired"
			all["app"].Deployments["Model"] = model
		}
	}
	w.onTick = func() {
		if shown := string(encode(w.service.Status)); strings.Contains(shown, secret) {
			t.Fatal(shown)
		}
	}
	w.settle()
	w.wantCause("rolled back", "ValueError: *** has expired")
	if kept := string(w.active().secret.Data[keyState]); strings.Contains(kept, secret) {
		t.Errorf("the Secret still has %s", kept)
	}
}
