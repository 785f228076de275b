package gang

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/manifest"
)

type pairs = map[string]string

func TestPodsAndSubmittersCarryKubeRaysMarks(t *testing.T) {
	const labels = optIn + `, volcano.sh/queue-name: v, ray.io/priority-class-name: high, kai.scheduler/queue: k,
  yunikorn.apache.org/app-id: app, yunikorn.apache.org/queue: root.y`
	const groups = `[{"minResource":{"cpu":"1"},"name":"headgroup","minMember":1},{"minResource":{"cpu":"1"},"name":"w","minMember":2},` +
		`{"minResource":{},"name":"submittergroup","minMember":1}]`
	volcano := func(task string) Marks {
		return Marks{SchedulerName: "volcano", Labels: pairs{"volcano.sh/queue-name": "v", "ray.io/priority-class-name": "high"},
			Annotations: pairs{"scheduling.k8s.io/group-name": "ray-j-pg", "volcano.sh/task-spec": task}}
	}
	yuniKorn := func(task string) Marks {
		return Marks{SchedulerName: "yunikorn", Labels: pairs{"applicationId": "app", "queue": "root.y"},
			Annotations: pairs{"yunikorn.apache.org/task-groups": groups, "yunikorn.apache.org/task-group-name": task}}
	}
	for scheduler, want := range map[Scheduler][]Marks{
		Volcano{}:           {volcano("w"), volcano("submittergroup")},
		YuniKorn{}:          {yuniKorn("w"), yuniKorn("submittergroup")},
		KAI{}:               {{SchedulerName: "kai-scheduler", Labels: pairs{"kai.scheduler/queue": "k"}}, {}},
		Native{NativeAlpha}: {{SchedulerName: "default-scheduler", SchedulingGroup: "c-cluster"}, {}},
		Plugins{}: {
			{SchedulerName: "scheduler-plugins-scheduler", Labels: pairs{"scheduling.x-k8s.io/pod-group": "c"}},
			{SchedulerName: "scheduler-plugins-scheduler"},
		},
	} {
		b := newBench(t, scheduler, labels, "", "replicas: 2, minReplicas: 2")
		job := &rayv1.RayJob{ObjectMeta: metav1.ObjectMeta{Name: "j", Labels: b.cluster.Labels}}
		b.cluster.OwnerReferences = manifest.ControlledBy(rayv1.KindRayJob, job)
		ofJob := Of(job, b.cluster, nil, b.options)
		ofJob.AddSubmitter(&corev1.PodSpec{})
		b.cluster.Annotations = scheduler.Plan(ofJob, nil).ClusterAnnotations

		got := []Marks{scheduler.Marks(b.gang(), "w"), scheduler.Marks(ofJob, SubmitterTask)}
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%T (-want +got):\n%s", scheduler, diff)
		}
		if len(scheduler.Objects(job)) > 0 && len(scheduler.Objects(b.cluster)) > 0 {
			t.Errorf("%T has two keepers", scheduler)
		}
	}
}

func TestFalseMeansNoGang(t *testing.T) {
	for _, scheduler := range []Scheduler{YuniKorn{}, Plugins{}, Native{NativeBeta}} {
		b := newBench(t, scheduler, optOut, "", "replicas: 2")
		b.wantWrites(t, "")
		if marks := scheduler.Marks(b.gang(), "w"); len(marks.Labels)+len(marks.Annotations)+len(marks.SchedulingGroup) > 0 {
			t.Errorf("%T marks a pod with %+v", scheduler, marks)
		}
	}
}

func TestAGroupThatIsTurnedOffStaysWhilePodsNameIt(t *testing.T) {
	b := newBench(t, Plugins{}, optIn, "", "replicas: 2")
	b.wantWrites(t, "Create PodGroup c")
	b.addPods("", "headgroup", "w", "w")
	b.cluster.Labels = nil
	b.wantWrites(t, "Update PodGroup c")
	b.wantSpec(t, "{minMember: 1, minResources: {}}")
	b.pods = nil
	b.wantWrites(t, "Delete PodGroup c")
}

func TestTheAutoscalersRequestsAreNoGang(t *testing.T) {
	b := newBench(t, Plugins{}, optIn, "enableInTreeAutoscaling: true", "replicas: 3, minReplicas: 1")
	b.sync(b.gang())
	b.wantSpec(t, "{minMember: 4, minResources: {cpu: 4500m, memory: 512Mi}}")
	b.addPods("node", "headgroup", "w", "w", "w")
	b.scale(100)
	b.sync(b.gang())
	b.wantSpec(t, "{minMember: 2, minResources: {cpu: 2500m, memory: 512Mi}}")
}

func TestAnEmptyGangGivesItsQuotaBackOnce(t *testing.T) {
	for scheduler, want := range map[Scheduler]string{
		Volcano{}: "Update PodGroup ray-c-pg", Plugins{}: "Delete PodGroup c", Native{NativeAlpha}: "Delete Workload c, Delete PodGroup c-cluster",
	} {
		b := newBench(t, scheduler, optIn, "", "replicas: 2")
		before := b.sync(Empty(b.cluster))
		b.sync(b.gang())
		if got, again := b.sync(Empty(b.cluster)), b.sync(Empty(b.cluster)); before != "" || got != want || again != "" {
			t.Errorf("%T wrote %q without a group, %q with one, and then %q", scheduler, before, got, again)
		}
	}
}

func TestSomeoneElsesGroupIsNeverWritten(t *testing.T) {
	for scheduler, borrows := range map[Scheduler]bool{Volcano{}: true, Plugins{}: true, Native{NativeBeta}: false} {
		b := newBench(t, scheduler, optIn, "", "replicas: 2")
		b.sync(b.gang())
		b.cluster.UID = "successor"
		b.scale(5)
		if plan := b.plan(); len(plan.Writes) > 0 || plan.Blocker == nil || !strings.Contains(plan.Blocker.Message, "belongs to RayCluster c (UID c-uid)") {
			t.Errorf("%T, with a predecessor's group: %+v", scheduler, plan)
		}
		for _, object := range b.objects {
			object.SetOwnerReferences(nil)
		}
		if plan := b.plan(); len(plan.Writes) > 0 || (plan.Blocker == nil) != borrows || (len(plan.Warnings) == 1) != borrows {
			t.Errorf("%T, with the user's group: %+v", scheduler, plan)
		}
		if got := b.sync(Empty(b.cluster)); got != "" {
			t.Errorf("%T released it: %s", scheduler, got)
		}
	}
}

func TestVolcanosGroupFollowsLabelsAndKeepsWhatVolcanoAdded(t *testing.T) {
	b := newBench(t, Volcano{}, "ray.io/priority-class-name: high, volcano.sh/network-topology-mode: hard", "", "replicas: 1")
	b.cluster.Annotations = pairs{"sla-waiting-time": "1h", corev1.LastAppliedConfigAnnotation: "{}"}
	b.sync(b.gang())
	specOf(b.objects[0])["queue"] = "default"
	specOf(b.objects[0])["minResources"] = map[string]any{"cpu": int64(2), "memory": "0"}
	b.wantWrites(t, "")

	b.cluster.Labels, b.cluster.Annotations = nil, pairs{"team": "a"}
	b.wantWrites(t, "Update PodGroup ray-c-pg")
	b.wantSpec(t, `{minMember: 2, minResources: {cpu: 2, memory: "0"}, queue: default}`)
	if diff := cmp.Diff(pairs{"sla-waiting-time": "1h", "team": "a"}, b.objects[0].GetAnnotations()); diff != "" {
		t.Errorf("annotations (-want +got):\n%s", diff)
	}

	b.cluster.Labels = pairs{labelTopologyMode: "hard", labelTopologyTier: "two"}
	if plan := b.plan(); plan.Blocker == nil || !strings.Contains(plan.Blocker.Message, labelTopologyTier) {
		t.Errorf("a bad tier gives %+v", plan)
	}
}

func TestYuniKornIsGivenNoEmptyGroup(t *testing.T) {
	b := newBench(t, YuniKorn{}, optIn, "", "replicas: 2")
	b.cluster.Spec.HeadGroupSpec.Template.Spec.NodeSelector = pairs{"pool": "a"}
	b.cluster.Spec.HeadGroupSpec.Template.Spec.Tolerations = []corev1.Toleration{{Key: "gpu"}}
	want := pairs{annotationTaskGroups: `[{"minResource":{"cpu":"1"},"nodeSelector":{"pool":"a"},"name":"headgroup","tolerations":[{"key":"gpu"}],"minMember":1}]`}
	if diff := cmp.Diff(want, b.scheduler.Marks(b.gang(), "w").Annotations); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAGangThatIsNotWhatItSeemsDrawsAWarning(t *testing.T) {
	const app = optIn + ", yunikorn.apache.org/app-id: a"
	unreadable, overruled := newBench(t, YuniKorn{}, app, "", "replicas: 0"), newBench(t, KAI{}, "", "", "replicas: 0")
	unreadable.cluster.Annotations = pairs{annotationTaskGroups: "- name: w"}
	overruled.cluster.Spec.HeadGroupSpec.Template.Spec.SchedulerName = "kai-scheduler"
	overruled.cluster.Spec.WorkerGroupSpecs[0].Template.Spec.SchedulerName = "mine"
	for want, b := range map[string]*bench{
		"":                                 newBench(t, YuniKorn{}, app, "enableInTreeAutoscaling: true", "replicas: 3, minReplicas: 1"),
		"only 2 of the cluster's 4 pods":   newBench(t, YuniKorn{}, app, "", "replicas: 3, minReplicas: 1"),
		"set the label yunikorn":           newBench(t, YuniKorn{}, optIn, "", "replicas: 0"),
		"not used with the autoscaler":     newBench(t, Native{NativeBeta}, optIn, "enableInTreeAutoscaling: true", "replicas: 1"),
		"task-groups]: not a JSON list":    unreadable,
		"the schedulerName of w, mine, is": overruled,
	} {
		got := slices.Concat(b.plan().Warnings, b.gang().Overruled(b.scheduler))
		if len(got) != min(len(want), 1) || !strings.Contains(strings.Join(got, ""), want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAWaitingGangGivesTheSchedulersBestReason(t *testing.T) {
	b := newBench(t, Plugins{}, optIn, "", "replicas: 2")
	b.addPods("", "headgroup", "w", "w")
	const waits = ": a gang of 3 pods (cpu 3) waits for scheduler-plugins-scheduler: "
	if cause := b.plan().Waiting; cause.String() != "WaitingForScheduler"+waits+"it has given no reason" || !cause.StallsAt.Equal(birth.Add(patience)) {
		t.Errorf("before any verdict: %+v", cause)
	}
	for i, message := range []string{earlyVerdict, "resource gap", earlyVerdict} {
		b.pods[i].Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: message}}
	}
	if cause := b.plan().Waiting; cause.String() != "Unschedulable"+waits+"resource gap" {
		t.Errorf("after the verdicts: %v", cause)
	}
	b.pods[0].Spec.NodeName = "node"
	if cause := b.plan().Waiting; cause != nil {
		t.Errorf("once started: %v", cause)
	}
}
