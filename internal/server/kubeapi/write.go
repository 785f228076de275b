package kubeapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/remora-ray/remora/internal/model/yamljson"
)

const (
	// maxBody is the API server's own limit.
	maxBody = 3 << 20
	// templateKey is expanded by KubeRay's API server. Kubernetes would drop it, and make pods without resources.
	templateKey = "computeTemplate"
)

// write passes on a request whose body is an object or a patch.
func write(w http.ResponseWriter, r *http.Request) error {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBody))
	if tooLarge, is := errors.AsType[*http.MaxBytesError](err); is {
		return apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("the limit is %d MiB", tooLarge.Limit>>20))
	} else if err != nil {
		return apierrors.NewBadRequest("the body cannot be read: " + err.Error())
	}
	if err := refuseTemplate(body); err != nil {
		return err
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	return pass(w, r)
}

// refuseTemplate looks at an object, a merge patch or a JSON patch.
func refuseTemplate(body []byte) (err error) {
	if !bytes.Contains(body, []byte(templateKey)) {
		return nil
	}
	if len(body) > yamljson.MaxSize || !json.Valid(body) {
		if body, err = yamljson.Object(string(body)); err != nil {
			return apierrors.NewBadRequest("the body cannot be checked for " + templateKey + ": " + err.Error())
		}
	}
	var object any
	var operations []struct {
		Path  string
		Value any
	}
	var found []string
	if json.Unmarshal(body, &operations) != nil && json.Unmarshal(body, &object) == nil {
		found = findTemplate(object, nil)
	}
	for _, operation := range operations {
		if found == nil {
			found = findTemplate(operation.Value, strings.Split(operation.Path, "/")[1:])
		}
	}
	if found == nil {
		return nil
	}
	problem := field.Forbidden(pathOf(found),
		"Remora has no compute templates; give the group's containers their resources, and its pods their tolerations")
	refusal := apierrors.NewInvalid(schema.GroupKind{}, "", field.ErrorList{problem})
	refusal.ErrStatus.Message = problem.Error()
	return refusal
}

// findTemplate returns the path of the first group's template in a value that lies at a path, or nil.
func findTemplate(value any, path []string) []string {
	above := func(steps int, key string) bool { return len(path) > steps && path[len(path)-1-steps] == key }
	if value != nil && above(0, templateKey) && (above(1, "headGroupSpec") || above(2, "workerGroupSpecs")) {
		return path
	}
	switch value := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if found := findTemplate(value[key], append(path, key)); found != nil {
				return found
			}
		}
	case []any:
		for i, item := range value {
			if found := findTemplate(item, append(path, strconv.Itoa(i))); found != nil {
				return found
			}
		}
	}
	return nil
}

// pathOf takes "-" for an index, as a JSON patch does.
func pathOf(steps []string) (path *field.Path) {
	for _, step := range steps {
		if _, err := strconv.Atoi(step); err == nil || step == "-" {
			path = path.Key(step)
		} else {
			path = path.Child(step)
		}
	}
	return path
}
