//go:build e2e

package e2e

import (
	"errors"
	"testing"
	"time"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

// untilReleased ends a user of the cluster once the file "release" appears, which it then removes.
const untilReleased = `
import os, time
while not os.path.exists("/tmp/release"):
    time.sleep(0.2)
os.remove("/tmp/release")`

func TestAnIdleClusterIsShutDownAndOneInUseIsNot(t *testing.T) {
	const name, short = "idle-shutdown", 5
	env := NewEnv(t)
	applyExample(env, "cluster-idle-shutdown.yaml", "  idleShutdown:", "  authOptions: {mode: token}\n  idleShutdown:")
	head := awaitReadyCluster(env, name).Status.Head.PodName
	after := func(seconds int32, action rayv1.IdleAction) {
		harness.Edit(env.Namespace, name, func(c *rayv1.RayCluster) {
			c.Spec.IdleShutdown = &rayv1.IdleShutdown{AfterSeconds: seconds, Action: action}
		})
	}
	run := func(command ...string) {
		_, err := env.Exec(head, command...)
		env.Must(err)
	}
	detach := func(script string) {
		run("bash", "-c", `nohup python -c "$0" >/tmp/detached.log 2>&1 &`, script+untilReleased)
	}
	release := func() { run("touch", "/tmp/release") }
	python := func(script string) func() { return func() { runPython(env, head, script) } }

	for _, use := range []struct {
		what, message string
		begin, end    func()
	}{
		{"a sleeping job", "job sleeper is RUNNING", func() {
			run("ray", "job", "submit", "--no-wait", "--address=http://localhost:8265", "--submission-id=sleeper", "--",
				"sleep", "600")
		}, func() { run("ray", "job", "stop", "--address=http://localhost:8265", "sleeper") }},
		{"a connected driver", "is connected", func() { detach("import ray; ray.init()") }, release},
		{"a Ray Client", "is connected", func() { detach(`import ray; ray.init("ray://localhost:10001")`) }, release},
		{"a detached actor", "an actor of class Keeper is ALIVE", python(`
import ray
@ray.remote
class Keeper: pass
ray.get(Keeper.options(name="k", namespace="n", lifetime="detached").remote().__ray_ready__.remote())`),
			python(`import ray; ray.init(); ray.kill(ray.get_actor("k", "n"))`)},
		// Serve's own actors outlive the application, and must not count.
		{"a Serve application", "Serve has the application shop", python(`
from ray import serve
serve.run(serve.deployment(name="d")(lambda: "hi").bind(), name="shop")`),
			python(`from ray import serve; serve.delete("shop")`)},
	} {
		use.begin()
		after(99, rayv1.IdleSuspend) // Each edit makes the operator query Ray again.
		awaitReason(env, name, rayv1.ConditionIdle, rayv1.ReasonInUse, use.message)
		after(short, rayv1.IdleSuspend)
		env.Consistently("the cluster's life with "+use.what, 2*short*time.Second, func() error {
			cluster := harness.Get[rayv1.RayCluster](env.Namespace, name)
			if cluster.Spec.Suspend != nil || cluster.Status.Idle != nil {
				return errors.New("it is taken for idle")
			}
			return nil
		})
		after(90, rayv1.IdleSuspend)
		use.end()
		awaitReason(env, name, rayv1.ConditionIdle, rayv1.ReasonNoActivity, "")
		t.Logf("%s kept the cluster for twice its idle time", use.what)
	}

	after(30, rayv1.IdleSuspend)
	clock := awaitReason(env, name, rayv1.ConditionIdle, rayv1.ReasonNoActivity, "").Status.Idle
	env.Operator.Stop()
	env.Operator.Start()
	now := harness.Get[rayv1.RayCluster](env.Namespace, name).Status.Idle
	if now != nil && !now.Since.Equal(&clock.Since) {
		t.Errorf("a restart moved the clock from %+v to %+v", clock, now)
	}
	awaitReason(env, name, rayv1.ConditionIdle, rayv1.ReasonIdleShutdown, clock.Since.UTC().Format(time.RFC3339))
	late := time.Since(clock.ShutdownTime.Time)
	if t.Logf("suspended %v after the time in the status", late); late < 0 {
		t.Error("that is early")
	}
	env.AwaitPods(headPods, 0)

	after(15, rayv1.IdleDelete)
	resumed := time.Now()
	harness.Edit(env.Namespace, name, func(c *rayv1.RayCluster) { c.Spec.Suspend = new(false) })
	clock = awaitReason(env, name, rayv1.ConditionIdle, rayv1.ReasonNoActivity, "deleted").Status.Idle
	harness.AwaitGone[rayv1.RayCluster](env.Namespace, name)
	if clock.Since.Time.Before(resumed) || time.Since(clock.Since.Time) < 15*time.Second {
		t.Errorf("resumed at %v, and gone at %v with the clock %+v", resumed, time.Now(), clock)
	}
}
