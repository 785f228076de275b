package kube

import (
	"encoding/json"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
)

// maxFieldsNamed bounds the fields in one message.
const maxFieldsNamed = 3

// decode returns the tree of a JSON document that the operator has encoded itself.
func decode(document []byte) (tree any) {
	_ = json.Unmarshal(document, &tree)
	return tree
}

// fieldsNotStored returns the paths at which stored lacks what a write set. Both are JSON. What was
// added or filled in does not count, as the API server itself does that.
func fieldsNotStored(sent, stored []byte, path string) []string {
	return missingFields(decode(sent), decode(stored), path)
}

func missingFields(want, have any, path string) (paths []string) {
	switch want := want.(type) {
	case nil:
		return nil
	case map[string]any:
		fields, _ := have.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(want)) {
			paths = append(paths, missingFields(want[key], fields[key], joinPath(path, key))...)
		}
		if len(paths) > 1 && have == nil && path != "" {
			return []string{path}
		}
		return paths
	case []any:
		items, _ := have.([]any)
		for _, wanted := range want {
			if !slices.ContainsFunc(items, func(item any) bool { return len(missingFields(wanted, item, "")) == 0 }) {
				return []string{path}
			}
		}
		return nil
	}
	if want == have || reflect.ValueOf(want).IsZero() {
		return nil
	}
	return []string{path}
}

// patchedFields returns the paths that a decoded merge patch sets or removes.
func patchedFields(patch any, path string) (paths []string) {
	fields, isObject := patch.(map[string]any)
	if !isObject {
		return []string{path}
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		paths = append(paths, patchedFields(fields[key], joinPath(path, key))...)
	}
	return paths
}

var timestamp = regexp.MustCompile(`"\d{4}-\d\d-\d\dT[\d:]{8}Z"`)

func withoutTimes(document []byte) []byte { return timestamp.ReplaceAll(document, nil) }

func joinPath(path, key string) string { return strings.TrimPrefix(path+"."+key, ".") }

// nameFields lists paths for a message. Values stay out of it, as one may be a secret.
func nameFields(paths []string) string {
	if len(paths) > maxFieldsNamed {
		return strings.Join(paths[:maxFieldsNamed], ", ") + " and more"
	}
	return strings.Join(paths, ", ")
}
