package main

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"
)

const source = `package v1
type RayJob struct { Spec *Spec ~json:"spec"~ }
type Spec struct {
	Shared ~json:",inline"~
	Groups map[string][]Group ~json:"groups,omitempty"~
}
type Shared struct { Mode string ~json:"mode"~ }
type Group struct { Template corev1.PodTemplateSpec ~json:"template"~ }
`

func parseSource(t *testing.T) ownTypes {
	t.Helper()
	dir := t.TempDir()
	code := strings.ReplaceAll(source, "~", "`")
	if err := os.CopyFS(dir, fstest.MapFS{"ray/v1/types.go": {Data: []byte(code)}}); err != nil {
		t.Fatal(err)
	}
	own, err := parseOwnTypes(dir)
	if err != nil {
		t.Fatal(err)
	}
	return own
}

func parseYAML(t *testing.T, text string) (parsed object) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &parsed); err != nil {
		t.Fatal(err)
	}
	return parsed
}

func crdWith(schema object) object {
	version := object{"name": "v1", "schema": object{"openAPIV3Schema": schema}}
	return object{"spec": object{"names": object{"kind": "RayJob"}, "versions": []any{version}}}
}

func TestOnlyForeignDescriptionsAndRepeatedAssumptionsGo(t *testing.T) {
	schema := parseYAML(t, `
properties:
  spec:
    description: "ours,\nwrapped"
    properties:
      mode: {description: inlined, default: a}
      groups:
        additionalProperties:
          x-kubernetes-list-type: atomic
          items:
            description: repeats the field's
            properties:
              template:
                description: ours
                properties:
                  description: {description: theirs, type: string}
                  mode: {description: theirs, default: TCP}
                  port: {x-kubernetes-int-or-string: true, anyOf: [{type: integer}, {type: string}], pattern: x}
                  ports: {x-kubernetes-list-type: map, x-kubernetes-map-type: atomic}
`)
	want := parseYAML(t, `
properties:
  spec:
    description: ours, wrapped
    properties:
      mode: {description: inlined, default: a}
      groups:
        additionalProperties:
          items:
            properties:
              template:
                description: ours
                properties:
                  description: {type: string}
                  mode: {default: TCP}
                  port: {x-kubernetes-int-or-string: true, pattern: x}
                  ports: {x-kubernetes-list-type: map, x-kubernetes-map-type: atomic}
`)
	if err := finish(crdWith(schema), parseSource(t)); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, schema); diff != "" {
		t.Errorf("schema (-want +got):\n%s", diff)
	}
}

func TestTheDeepestDescriptionsAreCutFirst(t *testing.T) {
	mode := object{"description": "Deep. " + strings.Repeat("x", annotationLimit)}
	spec := object{"description": "Shallow. And whole.", "properties": object{"mode": mode}}
	if err := finish(crdWith(object{"properties": object{"spec": spec}}), parseSource(t)); err != nil {
		t.Fatal(err)
	}
	if mode["description"] != "Deep." || spec["description"] != "Shallow. And whole." {
		t.Errorf("got %.20q and %q", mode["description"], spec["description"])
	}
}

func TestACRDThatCannotFitIsAnError(t *testing.T) {
	err := finish(crdWith(object{"pattern": strings.Repeat("x", annotationLimit-room)}), parseSource(t))
	if err == nil || !strings.Contains(err.Error(), "too large") {
		t.Errorf("got %v", err)
	}
}
