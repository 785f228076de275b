package integration

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/remora-ray/remora/test/harness"
)

func TestAnObjectThatLeavesNoRoomForItsStatusIsRefusedInEveryKind(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	huge := strings.Repeat("x", 1_550_000)
	manifests := manifestsWithContainer("{name: ray, image: ray, args: [" + huge + "]}")
	manifests["RayJob"] = jobManifest("submissionMode: HTTPMode", "metadata: {notes: "+huge+"}")
	for kind, field := range map[string]string{
		"RayCluster": "spec.headGroupSpec", "RayJob": "spec.metadata", "RayService": "spec.rayClusterConfig",
		"RayCronJob": "spec.jobTemplate",
	} {
		objects, err := harness.Decode(manifests[kind])
		env.Must(err)
		object := objects[0]
		object.SetNamespace(env.Name)
		env.Must(env.Client.Create(t.Context(), object))
		env.Eventually("the "+kind+" to be refused", func() error {
			env.Must(env.Client.Get(t.Context(), client.ObjectKeyFromObject(object), object))
			cause, _, _ := unstructured.NestedString(object.Object, "status", "cause")
			if !strings.Contains(cause, field+": Forbidden: it makes the object 151") {
				return fmt.Errorf("its cause is %q", cause)
			}
			return nil
		})
	}
	if pods := env.Pods(""); len(pods) > 0 {
		t.Errorf("%d pods were made", len(pods))
	}
}

func TestNoAnnotationMakesASoundObjectUnreadable(t *testing.T) {
	t.Parallel()
	env := NewEnv(t)
	env.StartOperator()
	annotated := func(key string) string {
		return strings.Replace(rayCluster("ray", ""), "metadata: {", `metadata: {annotations: {"`+key+`": copied}, `, 1)
	}
	if env.TryApply(annotated("remora.ray.io/not readable")) == nil {
		t.Fatal("the API server stores the mark of an unreadable object")
	}
	env.Apply(annotated("remora.ray.io/unreadable"))
	env.AwaitPods("", 1)
}
