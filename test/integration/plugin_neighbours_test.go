package integration

import (
	"strings"
	"testing"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/test/harness"
)

func TestThePluginShowsOnlyOwnPodsAndLooksPastAProxy(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	MutateCreates(env, InjectProxy)
	env.StartOperator()
	env.Apply(strings.Replace(rayCluster("train", ""), "cpu: 1", "cpu: 7", 1))
	head := env.ReadyPod(env.AwaitPods("", 1)[0].Name)
	env.plugin("get node").expect(0, head.Name+" 7 ")

	env.Apply(`{apiVersion: batch/v1, kind: Job, metadata: {name: train},
		spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: none}]}}}}`)
	foreign := env.CreateJobPod("train")
	env.Apply(`{apiVersion: v1, kind: Pod, spec: {containers: [{name: ray, image: none}]}, metadata: {name: earlier,
		labels: {ray.io/cluster: train, ray.io/is-ray-node: "yes", ray.io/node-type: worker},
		ownerReferences: [{apiVersion: v1, kind: Pod, name: ` + foreign.Name + `,
			uid: ` + string(foreign.UID) + `, controller: true}]}}`)
	env.Apply(`{apiVersion: ray.io/v1, kind: RayJob, metadata: {name: train},
  spec: {entrypoint: run, clusterSelector: {ray.io/cluster: train}}}`)
	harness.Await(env.Namespace, "train", "find its cluster", func(job *rayv1.RayJob) bool {
		return job.Status.RayClusterName != ""
	})
	run := env.plugin("status rayjob/train")
	run.await(head.Name)
	<-run.status
	if printed := run.text(); strings.Contains(printed, foreign.Name) || strings.Contains(printed, "earlier Pending") {
		t.Errorf("a foreign pod is shown as the job's:\n%s", printed)
	}
}
