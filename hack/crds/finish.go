package main

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"maps"
	"math"
	"slices"
	"strings"
)

const (
	// annotationLimit is what the API server allows for all annotations of one object.
	annotationLimit = 256 << 10
	// room is left free for fields to come, and for what installers add.
	room = 16 << 10
)

// kindsWithV1alpha1 once had that version, and manifests that name it still exist.
var kindsWithV1alpha1 = []string{"RayCluster", "RayJob", "RayService"}

type object = map[string]any

// described is a field of one of our own types, at a depth below its kind.
type described struct {
	schema object
	depth  int
}

// finish turns a CRD as controller-gen wrote it into the one that we ship.
func finish(crd object, own ownTypes) error {
	spec := child(crd, "spec")
	kind, _ := child(spec, "names")["kind"].(string)
	versions, _ := spec["versions"].([]any)
	if len(versions) != 1 {
		return fmt.Errorf("want one version, got %d", len(versions))
	}
	v1, _ := versions[0].(object)
	v1["subresources"] = object{"status": object{}}
	if slices.Contains(kindsWithV1alpha1, kind) {
		spec["versions"] = append(versions, v1alpha1(v1, kind))
	}
	keepFromPruning(crd)
	root := child(child(v1, "schema"), "openAPIV3Schema")
	addSettingsRule(root, kind)
	return fit(crd, own.trim(root, ast.NewIdent(kind), 0))
}

// keepFromPruning tells GitOps tools to leave the CRD when its source goes, as every Ray object would go too.
func keepFromPruning(crd object) {
	metadata, annotations := object{}, object{
		"argocd.argoproj.io/sync-options":   "Prune=false,Delete=false",
		"kustomize.toolkit.fluxcd.io/prune": "disabled",
	}
	maps.Copy(metadata, child(crd, "metadata"))
	maps.Copy(annotations, child(metadata, "annotations"))
	crd["metadata"], metadata["annotations"] = metadata, annotations
}

// v1alpha1 has no schema of its own: a second copy would not fit, and an older one would drop
// the newer fields of an object that is written through it.
func v1alpha1(v1 object, kind string) object {
	old := maps.Clone(v1)
	old["name"] = "v1alpha1"
	old["storage"] = false
	old["deprecated"] = true
	old["deprecationWarning"] = fmt.Sprintf("ray.io/v1alpha1 %[1]s is deprecated; use ray.io/v1 %[1]s", kind)
	old["schema"] = object{"openAPIV3Schema": object{"type": "object", "x-kubernetes-preserve-unknown-fields": true}}
	return old
}

// trim removes, below schema, every description but those of our own fields, which it returns,
// and whatever only repeats what the API server assumes. typ is schema's Go type.
func (own ownTypes) trim(schema object, typ ast.Expr, depth int) []described {
	if schema["x-kubernetes-list-type"] == "atomic" {
		delete(schema, "x-kubernetes-list-type")
	}
	if schema["x-kubernetes-int-or-string"] == true {
		delete(schema, "anyOf")
		boundShare(schema)
	}
	var kept []described
	for _, key := range []string{"items", "additionalProperties"} {
		if element := child(schema, key); element != nil {
			delete(element, "description")
			kept = append(kept, own.trim(element, typ, depth)...)
		}
	}
	fields, properties := own.fields(typ), child(schema, "properties")
	for name := range properties {
		property := child(properties, name)
		if text, ok := property["description"].(string); ok && fields[name] != nil {
			property["description"] = unwrap(text)
			kept = append(kept, described{property, depth})
		} else {
			delete(property, "description")
		}
		kept = append(kept, own.trim(property, fields[name], depth+1)...)
	}
	return kept
}

// boundShare bounds the number in a field that may also hold a percentage. controller-gen refuses
// such a marker, and a CEL rule would be over the API server's budget.
func boundShare(schema object) {
	if pattern, _ := schema["pattern"].(string); strings.HasSuffix(pattern, "%$") {
		schema["minimum"], schema["maximum"] = 0, math.MaxInt32
	}
}

// fit cuts descriptions to their first sentence, the deepest first, until the CRD leaves room.
func fit(crd object, fields []described) error {
	deepest := 0
	for _, field := range fields {
		deepest = max(deepest, field.depth)
	}
	for depth := deepest; ; depth-- {
		applied, err := json.Marshal(crd)
		if err != nil {
			return err
		}
		over := len(applied) - (annotationLimit - room)
		if over <= 0 {
			return nil
		}
		if depth < 0 {
			return fmt.Errorf("%d bytes too large for client-side apply, with every description cut to one sentence",
				over)
		}
		for _, field := range fields {
			if text, ok := field.schema["description"].(string); ok && field.depth == depth {
				field.schema["description"] = firstSentence(text)
			}
		}
	}
}

// unwrap undoes a comment's line breaks, since `kubectl explain` makes its own.
func unwrap(text string) string {
	paragraphs := strings.Split(text, "\n\n")
	for i, paragraph := range paragraphs {
		paragraphs[i] = strings.Join(strings.Fields(paragraph), " ")
	}
	return strings.Join(paragraphs, "\n\n")
}

func firstSentence(text string) string {
	text, _, _ = strings.Cut(text, "\n")
	if sentence, _, found := strings.Cut(text, ". "); found {
		return sentence + "."
	}
	return text
}

func child(parent object, key string) object {
	value, _ := parent[key].(object)
	return value
}
