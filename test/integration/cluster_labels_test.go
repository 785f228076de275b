package integration

import (
	"fmt"
	"net/http"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

func TestNoPodIsMultipliedWhicheverCountingLabelAdmissionAlters(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ nodeType, label, value, reason string }{
		{rayv1.NodeTypeHead, rayv1.LabelCluster, "", rayv1.ReasonFailedCreateHeadPod},
		{rayv1.NodeTypeHead, rayv1.LabelNodeType, rayv1.NodeTypeWorker, rayv1.ReasonFailedCreateHeadPod},
		{rayv1.NodeTypeWorker, rayv1.LabelGroup, "other", rayv1.ReasonFailedCreateWorkerPod},
		{rayv1.NodeTypeWorker, rayv1.LabelReplicaName, "", rayv1.ReasonFailedCreateWorkerPod},
	} {
		t.Run(c.nodeType+" "+c.label, func(t *testing.T) {
			t.Parallel()
			env := NewEnv(t)
			var attempts atomic.Int32
			stop := MutateCreates(env, func(pod *corev1.Pod) {
				if pod.Labels[rayv1.LabelNodeType] != c.nodeType {
					return
				}
				attempts.Add(1)
				if delete(pod.Labels, c.label); c.value != "" {
					pod.Labels[c.label] = c.value
				}
			})
			env.StartOperator()
			env.Apply(rayCluster("ray", "", "groupName: g, replicas: 2, numOfHosts: 2"))
			cause := awaitClusterCondition(env, "ray", rayv1.ConditionStalled, c.reason).Status.Cause
			if !strings.Contains(cause, "the label "+c.label) {
				t.Error(cause)
			}
			env.Consistently("no surplus and no loop", 3*time.Second, func() error {
				if pods := len(env.Pods("")); pods > 5 || attempts.Load() > 30 {
					return fmt.Errorf("%d pods, after %d attempts", pods, attempts.Load())
				}
				return nil
			})
			stop()
			env.AwaitPods("ray.io/cluster=ray,ray.io/node-type=head", 1)
			env.AwaitPods("ray.io/cluster=ray,ray.io/group=g,"+rayv1.LabelReplicaName, 4)
			env.AwaitPods("", 5)
		})
	}
}

func TestAPodThatLosesItsLabelUnseenIsDeletedButOneThatAUserRelabelsStays(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	var unseen sync.Once
	proxy := startAPIProxy(env, func() {})
	MutateCreates(env, func(pod *corev1.Pod) {
		if pod.Labels[rayv1.LabelNodeType] == rayv1.NodeTypeHead {
			unseen.Do(func() { delete(pod.Labels, rayv1.LabelCluster) })
		}
	})
	createsPod := func(r *http.Request) bool { return r.Method == http.MethodPost && path.Base(r.URL.Path) == "pods" }
	proxy.set(&interceptor{matches: createsPod, handle: proxy.loseReply, times: 1, onHit: func() {}})
	env.StartOperator("KUBECONFIG=" + proxy.kubeconfig)
	env.Apply(rayCluster("ray", "", "groupName: g, replicas: 2"))
	env.AwaitPods("ray.io/cluster=ray", 3)
	env.AwaitPods("", 3)

	workers := env.Pods("ray.io/group=g")
	for i, label := range []string{"ray.io/cluster-", "ray.io/cluster=debug"} {
		_, err := env.Kubectl("label", "pod", workers[i].Name, label, "--overwrite")
		env.Must(err)
	}
	copied := &corev1.Pod{Spec: workers[0].Spec}
	copied.Name, copied.Labels, copied.OwnerReferences = "copy", workers[0].Labels, workers[0].OwnerReferences
	copied.Labels[rayv1.LabelCluster] = "debug"
	env.Must(env.Client.Create(t.Context(), copied))
	env.AwaitPods("ray.io/cluster=ray", 3)
	requireNoWrites(env, "pods")
	env.AwaitPods("", 6)
}

func TestADeletedWorkersSuccessorGetsItsIndex(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	env.Apply(rayCluster("ray", "", "groupName: g, replicas: 3"))
	env.ReadyPods("", 4)
	leaving := env.StrandPod(env.AwaitPods(rayv1.LabelReplicaIndex+"=1", 1)[0].Name)
	env.Delete(leaving)
	env.Eventually("the cause to name the leaving pod", func() error {
		if out, err := env.Kubectl("get", "raycluster/ray"); err != nil || !strings.Contains(out, leaving.Name) {
			return fmt.Errorf("got %s, %w", out, err)
		}
		return nil
	})
	env.ForceDeletePod(leaving.Name)
	var indexes []string
	for _, pod := range env.AwaitPods("ray.io/group=g", 3) {
		indexes = append(indexes, pod.Labels[rayv1.LabelReplicaIndex])
	}
	if slices.Sort(indexes); !slices.Equal(indexes, []string{"0", "1", "2"}) {
		t.Errorf("indexes %v", indexes)
	}
}
