package integration

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/shared/ray/raytest"
	"github.com/remora-ray/remora/test/harness"
)

// A clientView is an object as another project's client has it: JSON, without our Go types.
type clientView struct {
	env        *Env
	kind, name string
}

// createAsClient sends a manifest as those clients do, with a plain create that prunes unknown fields.
func (e *Env) createAsClient(manifest string) clientView {
	e.T.Helper()
	objects, err := harness.Decode(manifest)
	e.Must(err)
	e.Must(e.Client.Create(e.T.Context(), objects[0], client.FieldValidation("Warn")))
	return clientView{e, objects[0].GetKind(), objects[0].GetName()}
}

func (v clientView) object() *unstructured.Unstructured {
	v.env.T.Helper()
	object, err := v.env.TryGetUntyped(rayv1.GroupVersion.String(), v.kind, v.name)
	v.env.Must(err)
	return object
}

// text returns the string at a path such as "status.head.podName", or "".
func (v clientView) text(path string) string {
	v.env.T.Helper()
	text, _, err := unstructured.NestedString(v.object().Object, strings.Split(path, ".")...)
	v.env.Must(err)
	return text
}

// await waits for a value, and returns the object in which it was first seen.
func (v clientView) await(path, want string) *unstructured.Unstructured {
	v.env.T.Helper()
	var object *unstructured.Unstructured
	v.env.Eventually(v.kind+" "+v.name+" to have "+path+" "+want, func() error {
		object = v.object()
		return wantField(object, path, want)
	})
	return object
}

// want checks fields that a client reads together, and so must find in one version of the object.
func (v clientView) want(object *unstructured.Unstructured, fields map[string]string) {
	v.env.T.Helper()
	for path, want := range fields {
		if err := wantField(object, path, want); err != nil {
			v.env.T.Errorf("%s %s: %v", v.kind, v.name, err)
		}
	}
}

func wantField(object *unstructured.Unstructured, path, want string) error {
	if got, _, _ := unstructured.NestedString(object.Object, strings.Split(path, ".")...); got != want {
		return fmt.Errorf("%s is %q, want %q", path, got, want)
	}
	return nil
}

func (v clientView) patch(kind types.PatchType, body string) {
	v.env.T.Helper()
	v.env.Must(v.env.Client.Patch(v.env.T.Context(), v.object(), client.RawPatch(kind, []byte(body))))
}

// allowOnly fails the test if a field of the status is ever present with another value, however briefly,
// or is never present.
func (v clientView) allowOnly(field string, values ...string) {
	v.env.T.Helper()
	watcher, err := client.NewWithWatch(AdminConfig(), client.Options{})
	v.env.Must(err)
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(rayv1.GroupVersion.WithKind(v.kind + "List"))
	events, err := watcher.Watch(v.env.T.Context(), list, client.InNamespace(v.env.Name))
	v.env.Must(err)
	var watching sync.WaitGroup
	watching.Go(func() {
		seen := false
		for event := range events.ResultChan() {
			if object, ok := event.Object.(*unstructured.Unstructured); ok {
				value, present, _ := unstructured.NestedString(object.Object, "status", field)
				seen = seen || present
				if present && !slices.Contains(values, value) {
					v.env.T.Errorf("%s %s had the %s %q, which its client does not know", v.kind, object.GetName(),
						field, value)
				}
			}
		}
		if !seen {
			v.env.T.Errorf("%s %s never had a %s", v.kind, v.name, field)
		}
	})
	v.env.T.Cleanup(watching.Wait)
}

// startCluster brings up a cluster's pods, and a dashboard where its Service leads.
func (e *Env) startCluster(name string, workers int) (*corev1.Pod, *raytest.Dashboard) {
	e.T.Helper()
	head := e.RunPod(e.AwaitPods("ray.io/node-type=head,ray.io/cluster="+name, 1)[0].Name)
	ip := harness.AwaitExists[corev1.Service](e.Namespace, name+"-head-svc").Spec.ClusterIP
	if ip == corev1.ClusterIPNone {
		ip = head.Status.PodIP
	}
	dashboard := raytest.Start(e.T, raytest.Options{Address: ip + ":8265"})
	e.ReadyPods("ray.io/node-type=worker,ray.io/cluster="+name, workers)
	return e.ReadyPod(head.Name), dashboard
}

// wantHeadService checks that a Service leads to a head on each of some ports.
func (e *Env) wantHeadService(name string, head *corev1.Pod, ports ...int32) {
	e.T.Helper()
	service := harness.AwaitExists[corev1.Service](e.Namespace, name)
	if len(endpointsOf(service, e.Pods(""))) != 1 || len(endpointsOf(service, []corev1.Pod{*head})) != 1 {
		e.T.Errorf("Service %s does not select just the head: %v", name, service.Spec.Selector)
	}
	for _, port := range ports {
		isPort := func(p corev1.ServicePort) bool { return p.Port == port && p.TargetPort.IntVal == port }
		if !slices.ContainsFunc(service.Spec.Ports, isPort) {
			e.T.Errorf("Service %s lacks the port %d: %+v", name, port, service.Spec.Ports)
		}
	}
}

// awaitRelease runs a job's submitter pod until the operator lets it submit.
func (e *Env) awaitRelease(job string) *corev1.Pod {
	e.T.Helper()
	pod := e.ReadyPod(e.CreateJobPod(job).Name)
	return harness.Await(e.Namespace, pod.Name, "be released", func(pod *corev1.Pod) bool {
		return pod.Annotations[rayv1.AnnotationRelease] != ""
	})
}

// submitAs puts into Ray the job that a submitter pod's variables describe, and returns its ID.
func (e *Env) submitAs(pod *corev1.Pod, dashboard *raytest.Dashboard) string {
	e.T.Helper()
	job := ray.Job{Status: ray.JobRunning, Entrypoint: variableOf(pod, "REMORA_ENTRYPOINT")}
	e.Must(json.Unmarshal([]byte(cmp.Or(variableOf(pod, "REMORA_METADATA_JSON"), "{}")), &job.Metadata))
	dashboard.SetJob(variableOf(pod, ray.EnvSubmissionID), job)
	return variableOf(pod, ray.EnvSubmissionID)
}

func variableOf(pod *corev1.Pod, name string) string {
	for _, variable := range pod.Spec.Containers[0].Env {
		if variable.Name == name {
			return variable.Value
		}
	}
	return ""
}
