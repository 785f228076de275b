package view

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// YAML returns an object as a manifest. One that has not been created has no status.
func YAML(object client.Object) ([]byte, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return nil, err
	}
	if kind := RefOf(object).Kind; kind != "" {
		fields["apiVersion"], fields["kind"] = kind.GroupVersionKind().ToAPIVersionAndKind()
	}
	unstructured.RemoveNestedField(fields, "metadata", "managedFields")
	if object.GetUID() == "" {
		delete(fields, "status")
	}
	dropUnset(fields)
	return yaml.Marshal(fields)
}

// dropUnset removes what Go's types write for fields that nobody set.
func dropUnset(value any) {
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			dropUnset(item)
		}
	case map[string]any:
		for key, child := range value {
			dropUnset(child)
			fields, isMap := child.(map[string]any)
			if child == nil || isMap && len(fields) == 0 && (key == "metadata" || key == "scaleStrategy") {
				delete(value, key)
			}
		}
	}
}
