package view

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/model/dependent"
)

func TestATakenNameHasAdvice(t *testing.T) {
	taken := func(owners ...metav1.OwnerReference) string {
		holder := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "a", OwnerReferences: owners}}
		return (&dependent.CollisionError{Holder: holder}).Error()
	}
	service := metav1.OwnerReference{Kind: "RayService", Name: "b", Controller: new(true)}
	for cause, want := range map[Cause]string{
		{"ServiceNameCollision", "ServiceNameCollision: " + taken()}:            "what holds the name",
		{"PodGroupNameCollision", "PodGroupNameCollision"}:                      "what holds the name",
		{"ServiceNameTaken", taken()}:                                           "what holds the name",
		{"SubmitterNameTaken", taken()}:                                         "what holds the name",
		{"ServiceNameCollision", taken(service)}:                                "what holds the name",
		{"PodNameCollision", "another pod has the head's name"}:                 "that pod",
		{rayv1.ReasonClusterStalled, "RayCluster a: PodNameCollision: another"}: "that pod",
		{rayv1.ReasonAppFailed, "AppFailed: " + taken()}:                        "mend the script",
	} {
		if got := cause.Advice(); !strings.Contains(got, want) {
			t.Errorf("%+v: %q", cause, got)
		}
	}
}

func TestAWaitForKueueIsToldByFieldsAndNotByWords(t *testing.T) {
	const (
		label     = "metadata: {labels: {" + rayv1.LabelKueueQueue + ": team}}, "
		suspended = "spec: {rayClusterConfig: {suspend: true}}, "
	)
	holding := func(condition string) string {
		return "status: {cause: any words, conditions: [{type: " + condition + ", status: 'True'}]}"
	}
	for _, c := range []struct {
		kind     Kind
		manifest string
		want     bool
	}{
		{Job, label + "status: {jobDeploymentStatus: Suspended}", true},
		{Job, "status: {jobDeploymentStatus: Suspended, cause: waiting for Kueue to admit it}", false},
		{Service, label + suspended + "status: {cause: any words}", true},
		{Service, label + holding("AwaitingQuota"), true},
		{Service, label + suspended + holding("Ready"), false},
		{Service, label + suspended + holding("Stalled"), false},
		{Service, label + "status: {cause: any words}", false},
		{Service, suspended + "status: {cause: any words}", false},
	} {
		if got := CauseOf(object(t, c.kind, c.manifest)).Advice(); strings.Contains(got, "workloads") != c.want {
			t.Errorf("%s {%s} has the advice %q", c.kind, c.manifest, got)
		}
	}
}

func TestAdviceIsNotMisledByAJobsOwnWords(t *testing.T) {
	for cause, want := range map[string]string{
		"AppFailed: out of memory: Ray killed a task on the head (memory limit: 2Gi)": "--head-memory, raise",
		"AppFailed: out of memory: Ray killed a task on a worker of gpu (memory":      "--worker-memory, raise",
		"AppFailed: Job supervisor actor died: its node is dead":                      "lost the script's process",
		"ResultUnknown: the script outlived its head":                                 "before you run it again",
		"AppFailed: ValueError: exceeded quota":                                       "mend the script",
		"AppFailed: Job entrypoint command failed with exit code 137, last":           "memory",
		"Unschedulable: 1 Insufficient cpu, 2 Insufficient amd.com/gpu":               "accelerators",
		"PreRunningDeadlineExceeded: the job was held up by: ErrImagePull: ":          "spelling",
	} {
		reason, _, _ := strings.Cut(cause, ":")
		if got := (Cause{reason, cause}).Advice(); !strings.Contains(got, want) {
			t.Errorf("%s: %q", cause, got)
		}
	}
	if got := Explain(&meta.NoKindMatchError{}); !strings.Contains(got, "install Remora") {
		t.Errorf("missing CRDs: %q", got)
	}
}
