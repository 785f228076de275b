package submit

import (
	"bytes"
	"context"
	"encoding/json"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/remora-ray/remora/internal/model/yamljson"
	"github.com/remora-ray/remora/internal/shared/ray"
	"github.com/remora-ray/remora/internal/user/ops"
	"github.com/remora-ray/remora/internal/user/pack"
)

const envVars = "env_vars"

// splitEnvironment divides a request's runtime environment. The open part, in YAML, has the URIs of its packages and
// what its RayJob showed already. The rest, in JSON, may hold secrets.
func splitEnvironment(request *Request) (openYAML string, rest json.RawMessage, _ error) {
	fields, err := decodeObject(request.Submission.RuntimeEnv)
	if err != nil {
		return "", nil, err
	}
	written, _ := yamljson.Object(request.Job.Spec.RuntimeEnvYAML) // If it is invalid, it shows nothing.
	shown, _ := decodeObject(written)

	open := takeFrom(fields, func(key string, value any) bool {
		return reflect.DeepEqual(value, shown[key]) || namesOnly(value, request.Packages)
	})
	variables, _ := fields[envVars].(map[string]any)
	shownVariables, _ := shown[envVars].(map[string]any)
	isShown := func(name string, value any) bool { return reflect.DeepEqual(value, shownVariables[name]) }
	if taken := takeFrom(variables, isShown); len(taken) > 0 {
		open[envVars] = taken
	}

	if len(fields) > 0 {
		if rest, err = json.Marshal(fields); err != nil {
			return "", nil, err
		}
	}
	if len(open) == 0 {
		return "", rest, nil
	}
	text, err := yaml.Marshal(open)
	return string(text), rest, err
}

func decodeObject(text json.RawMessage) (object map[string]any, err error) {
	if len(text) > 0 {
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		err = decoder.Decode(&object)
	}
	return object, err
}

// takeFrom removes the entries that match, and returns them.
func takeFrom(object map[string]any, matches func(key string, value any) bool) map[string]any {
	taken := map[string]any{}
	for key, value := range object {
		if matches(key, value) {
			taken[key] = value
			delete(object, key)
		}
	}
	return taken
}

// namesOnly reports whether a value is the URI of one of the packages, or a list of such.
func namesOnly(value any, packages []pack.Package) bool {
	if list, isList := value.([]any); isList {
		return !slices.ContainsFunc(list, func(item any) bool { return !namesOnly(item, packages) })
	}
	uri, _ := value.(string)
	return slices.ContainsFunc(packages, func(packed pack.Package) bool { return ray.PackageURI(packed.Name) == uri })
}

// secretReader reads a namespace's Secrets with the user's rights.
func secretReader(ctx context.Context, c *ops.Client, namespace string) func(string) (map[string][]byte, error) {
	return func(name string) (map[string][]byte, error) {
		var secret corev1.Secret
		err := c.Kube.Get(ctx, types.NamespacedName{Namespace: namespace, Name: name}, &secret)
		return secret.Data, err
	}
}
