// Package gang hands a cluster's pods to a batch scheduler that starts them together or not at all.
// It is pure: it says what to put on pods, and which writes keep the scheduler's objects up to date.
// Those are untyped, so that no scheduler's code is linked in.
package gang

import (
	"errors"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/raypod"
	"github.com/remora-ray/remora/internal/model/raystatus"
)

// Scheduler is one batch scheduler. The names that it gives are KubeRay's, so that either operator can
// carry on with the other's gangs.
type Scheduler interface {
	// Kinds are those of the objects that it reads.
	Kinds() []schema.GroupVersionKind
	// Objects returns blanks of those that owner's controller syncs. No other controller writes them.
	Objects(owner change.Object) []*unstructured.Unstructured
	// Plan brings live, the ones of Objects that exist, in line with a gang.
	Plan(g *Gang, live []*unstructured.Unstructured) Plan
	// Marks returns what a new pod of a task must carry.
	Marks(g *Gang, task string) Marks
}

// Named returns the scheduler that a value of --batch-scheduler stands for.
func Named(name string) (Scheduler, error) {
	switch name {
	case "volcano":
		return Volcano{}, nil
	case "yunikorn":
		return YuniKorn{}, nil
	case "kai-scheduler":
		return KAI{}, nil
	case "scheduler-plugins":
		return Plugins{}, nil
	}
	return nil, errors.New("must be volcano, yunikorn, kai-scheduler or scheduler-plugins")
}

// Plan is what a reconcile has to do and to say about a gang.
type Plan struct {
	// Writes come before any new pod.
	Writes []change.Write
	// ClusterAnnotations go on the RayCluster that a job is about to create.
	ClusterAnnotations map[string]string
	// Blocker is why no pod may be created, or nil.
	Blocker *raystatus.Blocker
	// Waiting is why the scheduler has placed none of the gang's pods, or nil.
	Waiting  *raystatus.Blocker
	Warnings []string
}

// Marks tie a pod to its scheduler and its gang. The zero value leaves a pod as it is.
type Marks struct {
	SchedulerName       string
	Labels, Annotations map[string]string
	// SchedulingGroup names a PodGroup of Kubernetes' own.
	SchedulingGroup string
}

// Apply puts the marks on a pod or a pod template.
func (m Marks) Apply(meta *metav1.ObjectMeta, spec *corev1.PodSpec) {
	if m.SchedulerName != "" {
		spec.SchedulerName = m.SchedulerName
	}
	if m.SchedulingGroup != "" {
		spec.SchedulingGroup = &corev1.PodSchedulingGroup{PodGroupName: &m.SchedulingGroup}
	}
	for key, value := range m.Labels {
		metav1.SetMetaDataLabel(meta, key, value)
	}
	for key, value := range m.Annotations {
		metav1.SetMetaDataAnnotation(meta, key, value)
	}
}

// Leave takes a pod that outlives its attempt out of its gang. Volcano would count it towards the
// next attempt's minMember once it has succeeded. YuniKorn forgets a pod that has ended, and under
// the other schedulers a submitter is no member.
func Leave(pod *corev1.Pod) { delete(pod.Annotations, raypod.AnnotationVolcanoGroup) }

// overrules returns a warning if the marks replace the scheduler that a template of task names.
func (m Marks) overrules(task string, template *corev1.PodSpec) (warning string) {
	named := template.SchedulerName
	if m.SchedulerName == "" || named == m.SchedulerName || named == corev1.DefaultSchedulerName {
		return ""
	}
	return fmt.Sprintf("the schedulerName of %s, %s, is replaced by the operator's batch scheduler, %s",
		task, named, m.SchedulerName)
}

func withoutEmpty(values map[string]string) map[string]string {
	maps.DeleteFunc(values, func(_, value string) bool { return value == "" })
	return values
}

// withoutObjects is part of the schedulers that learn all they need from the pods.
type withoutObjects struct{}

func (withoutObjects) Kinds() []schema.GroupVersionKind { return nil }

func (withoutObjects) Objects(change.Object) []*unstructured.Unstructured { return nil }
