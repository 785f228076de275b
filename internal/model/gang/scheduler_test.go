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
	const groups = `[{"minResource":{"cpu":"1"},"name":"headgroup","minMember":1},` +
		`{"minResource":{"cpu":"1"},"name":"w","minMember":2},` +
		`{"minResource":{},"name":"submittergroup","minMember":1}]`
	volcano := func(task string) Marks {
		return Marks{
			SchedulerName: "volcano",
			Labels:        pairs{"volcano.sh/queue-name": "v", "ray.io/priority-class-name": "high"},
			Annotations:   pairs{"scheduling.k8s.io/group-name": "ray-j-pg", "volcano.sh/task-spec": task},
		}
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
		f := newFixture(t, scheduler, labels, "", "replicas: 2, minReplicas: 2")
		job := &rayv1.RayJob{ObjectMeta: metav1.ObjectMeta{Name: "j", Labels: f.cluster.Labels}}
		f.cluster.OwnerReferences = manifest.ControlledBy(rayv1.KindRayJob, job)
		ofJob := Of(job, f.cluster, nil, f.options)
		ofJob.AddSubmitter(&corev1.PodSpec{})
		f.cluster.Annotations = scheduler.Plan(ofJob, nil).ClusterAnnotations

		got := []Marks{scheduler.Marks(f.gang(), "w"), scheduler.Marks(ofJob, SubmitterTask)}
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%T (-want +got):\n%s", scheduler, diff)
		}
		if len(scheduler.Objects(job)) > 0 && len(scheduler.Objects(f.cluster)) > 0 {
			t.Errorf("%T has two keepers", scheduler)
		}
	}
}

func TestFalseMeansNoGang(t *testing.T) {
	for _, scheduler := range []Scheduler{YuniKorn{}, Plugins{}, Native{NativeBeta}} {
		f := newFixture(t, scheduler, optOut, "", "replicas: 2")
		f.wantWrites(t, "")
		marks := scheduler.Marks(f.gang(), "w")
		if len(marks.Labels)+len(marks.Annotations)+len(marks.SchedulingGroup) > 0 {
			t.Errorf("%T marks a pod with %+v", scheduler, marks)
		}
	}
}

func TestAGroupThatIsTurnedOffStaysWhilePodsNameIt(t *testing.T) {
	f := newFixture(t, Plugins{}, optIn, "", "replicas: 2")
	f.wantWrites(t, "Create PodGroup c")
	f.addPods("", "headgroup", "w", "w")
	f.cluster.Labels = nil
	f.wantWrites(t, "Update PodGroup c")
	f.wantSpec(t, "{minMember: 1, minResources: {}}")
	f.pods = nil
	f.wantWrites(t, "Delete PodGroup c")
}

func TestTheAutoscalersRequestsAreNoGang(t *testing.T) {
	f := newFixture(t, Plugins{}, optIn, "enableInTreeAutoscaling: true", "replicas: 3, minReplicas: 1")
	f.sync(f.gang())
	f.wantSpec(t, "{minMember: 4, minResources: {cpu: 4500m, memory: 512Mi}}")
	f.addPods("node", "headgroup", "w", "w", "w")
	f.scale(100)
	f.sync(f.gang())
	f.wantSpec(t, "{minMember: 2, minResources: {cpu: 2500m, memory: 512Mi}}")
}

func TestAnEmptyGangGivesItsQuotaBackOnce(t *testing.T) {
	for scheduler, want := range map[Scheduler]string{
		Volcano{}: "Update PodGroup ray-c-pg", Plugins{}: "Delete PodGroup c",
		Native{NativeAlpha}: "Delete Workload c, Delete PodGroup c-cluster",
	} {
		f := newFixture(t, scheduler, optIn, "", "replicas: 2")
		before := f.sync(Empty(f.cluster))
		f.sync(f.gang())
		got, again := f.sync(Empty(f.cluster)), f.sync(Empty(f.cluster))
		if before != "" || got != want || again != "" {
			t.Errorf("%T wrote %q without a group, %q with one, and then %q", scheduler, before, got, again)
		}
	}
}

func TestSomeoneElsesGroupIsNeverWritten(t *testing.T) {
	for scheduler, accepts := range map[Scheduler]bool{Volcano{}: true, Plugins{}: true, Native{NativeBeta}: false} {
		f := newFixture(t, scheduler, optIn, "", "replicas: 2")
		f.sync(f.gang())
		f.cluster.UID = "successor"
		f.scale(5)
		plan := f.plan()
		if len(plan.Writes) > 0 || plan.Blocker == nil ||
			!strings.Contains(plan.Blocker.Message, "belongs to RayCluster c (UID c-uid)") {
			t.Errorf("%T, with a predecessor's group: %+v", scheduler, plan)
		}
		for _, object := range f.objects {
			object.SetOwnerReferences(nil)
		}
		if plan := f.plan(); len(plan.Writes) > 0 || (plan.Blocker == nil) != accepts ||
			(len(plan.Warnings) == 1) != accepts {
			t.Errorf("%T, with the user's group: %+v", scheduler, plan)
		}
		if got := f.sync(Empty(f.cluster)); got != "" {
			t.Errorf("%T released it: %s", scheduler, got)
		}
	}
}

func TestVolcanosGroupFollowsLabelsAndKeepsWhatVolcanoAdded(t *testing.T) {
	f := newFixture(t, Volcano{}, "ray.io/priority-class-name: high, volcano.sh/network-topology-mode: hard", "",
		"replicas: 1")
	f.cluster.Annotations = pairs{"sla-waiting-time": "1h", corev1.LastAppliedConfigAnnotation: "{}"}
	f.sync(f.gang())
	specOf(f.objects[0])["queue"] = "default"
	specOf(f.objects[0])["minResources"] = map[string]any{"cpu": int64(2), "memory": "0"}
	f.wantWrites(t, "")

	f.cluster.Labels, f.cluster.Annotations = nil, pairs{"team": "a"}
	f.wantWrites(t, "Update PodGroup ray-c-pg")
	f.wantSpec(t, `{minMember: 2, minResources: {cpu: 2, memory: "0"}, queue: default}`)
	if diff := cmp.Diff(pairs{"sla-waiting-time": "1h", "team": "a"}, f.objects[0].GetAnnotations()); diff != "" {
		t.Errorf("annotations (-want +got):\n%s", diff)
	}

	f.cluster.Labels = pairs{labelTopologyMode: "hard", labelTopologyTier: "two"}
	if plan := f.plan(); plan.Blocker == nil || !strings.Contains(plan.Blocker.Message, labelTopologyTier) {
		t.Errorf("a bad tier gives %+v", plan)
	}
}

func TestYuniKornIsGivenNoEmptyGroup(t *testing.T) {
	f := newFixture(t, YuniKorn{}, optIn, "", "replicas: 2")
	f.cluster.Spec.HeadGroupSpec.Template.Spec.NodeSelector = pairs{"pool": "a"}
	f.cluster.Spec.HeadGroupSpec.Template.Spec.Tolerations = []corev1.Toleration{{Key: "gpu"}}
	want := pairs{
		annotationTaskGroups: `[{"minResource":{"cpu":"1"},"nodeSelector":{"pool":"a"},"name":"headgroup",` +
			`"tolerations":[{"key":"gpu"}],"minMember":1}]`,
	}
	if diff := cmp.Diff(want, f.scheduler.Marks(f.gang(), "w").Annotations); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAGangThatIsNotWhatItSeemsDrawsAWarning(t *testing.T) {
	const app = optIn + ", yunikorn.apache.org/app-id: a"
	const autoscaling = "enableInTreeAutoscaling: true"
	unreadable := newFixture(t, YuniKorn{}, app, "", "replicas: 0")
	overruled := newFixture(t, KAI{}, "", "", "replicas: 0")
	unreadable.cluster.Annotations = pairs{annotationTaskGroups: "- name: w"}
	overruled.cluster.Spec.HeadGroupSpec.Template.Spec.SchedulerName = "kai-scheduler"
	overruled.cluster.Spec.WorkerGroupSpecs[0].Template.Spec.SchedulerName = "mine"
	for want, f := range map[string]*fixture{
		"":                                 newFixture(t, YuniKorn{}, app, autoscaling, "replicas: 3, minReplicas: 1"),
		"only 2 of the cluster's 4 pods":   newFixture(t, YuniKorn{}, app, "", "replicas: 3, minReplicas: 1"),
		"set the label yunikorn":           newFixture(t, YuniKorn{}, optIn, "", "replicas: 0"),
		"not used with the autoscaler":     newFixture(t, Native{NativeBeta}, optIn, autoscaling, "replicas: 1"),
		"task-groups]: not a JSON list":    unreadable,
		"the schedulerName of w, mine, is": overruled,
	} {
		got := slices.Concat(f.plan().Warnings, f.gang().Overruled(f.scheduler))
		if len(got) != min(len(want), 1) || !strings.Contains(strings.Join(got, ""), want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAWaitingGangGivesTheSchedulersBestReason(t *testing.T) {
	f := newFixture(t, Plugins{}, optIn, "", "replicas: 2")
	f.addPods("", "headgroup", "w", "w")
	const waits = ": a gang of 3 pods (cpu 3) waits for scheduler-plugins-scheduler: "
	blocker := f.plan().Waiting
	if blocker.String() != "WaitingForScheduler"+waits+"it has given no reason" ||
		!blocker.StallsAt.Equal(createdAt.Add(placementTimeout)) {
		t.Errorf("before any reason: %+v", blocker)
	}
	for i, message := range []string{tooFewSiblings, "resource gap", tooFewSiblings} {
		f.pods[i].Status.Conditions = []corev1.PodCondition{
			{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: message},
		}
	}
	if blocker := f.plan().Waiting; blocker.String() != "Unschedulable"+waits+"resource gap" {
		t.Errorf("after the reasons: %v", blocker)
	}
	f.pods[0].Spec.NodeName = "node"
	if blocker := f.plan().Waiting; blocker != nil {
		t.Errorf("once started: %v", blocker)
	}
}
