package openapi_test

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/google/go-cmp/cmp"

	"github.com/remora-ray/remora/internal/model/history"
	"github.com/remora-ray/remora/internal/model/usage"
	"github.com/remora-ray/remora/internal/server"
	"github.com/remora-ray/remora/internal/server/openapi"
	"github.com/remora-ray/remora/internal/server/verbs"
)

func load(t *testing.T) *openapi3.T {
	t.Helper()
	text, err := openapi.JSON()
	if err != nil {
		t.Fatal(err)
	}
	description, err := openapi3.NewLoader().LoadFromData(text)
	if err == nil {
		err = description.Validate(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	return description
}

func TestTheFileHasExactlyTheServersRoutes(t *testing.T) {
	var described, served []string
	for path, item := range load(t).Paths.Map() {
		for method := range item.Operations() {
			described = append(described, method+" "+path)
		}
	}
	_, patterns, _ := server.Patterns()
	for _, pattern := range patterns {
		served = append(served, strings.NewReplacer("...}", "}", "{$}", "").Replace(pattern))
	}
	slices.Sort(described)
	slices.Sort(served)
	if diff := cmp.Diff(described, served); diff != "" {
		t.Errorf("-described +served:\n%s", diff)
	}
}

func TestTheSchemasHaveExactlyTheFieldsOfTheReplies(t *testing.T) {
	schemas := load(t).Components.Schemas
	for name, reply := range map[string]any{
		"User": verbs.User{}, "Cause": verbs.Cause{}, "Runs": verbs.Items[history.Run]{}, "RunDetail": history.Detail{},
		"Files": verbs.Items[history.File]{}, "TaskSummaries": verbs.Items[history.Tasks]{},
		"Matches": history.Matches{}, "Outputs": history.Outputs{}, "Usage": usage.Report{},
	} {
		compare(t, name, schemas[name].Value, reflect.TypeOf(reply))
	}
}

var jsonTypes = map[reflect.Kind]string{
	reflect.String: "string", reflect.Bool: "boolean", reflect.Float64: "number", reflect.Slice: "array",
	reflect.Int: "integer", reflect.Int32: "integer", reflect.Int64: "integer",
	reflect.Struct: "object", reflect.Map: "object",
}

func compare(t *testing.T, path string, schema *openapi3.Schema, of reflect.Type) {
	switch of {
	case reflect.TypeFor[time.Time]():
		of = reflect.TypeFor[string]()
	case reflect.TypeFor[json.RawMessage]():
		of = reflect.TypeFor[map[string]any]()
	}
	switch kind := of.Kind(); {
	case kind == reflect.Pointer:
		compare(t, path, schema, of.Elem())
	case !schema.Type.Is(jsonTypes[kind]):
		t.Errorf("%s is described as %v, but is %s", path, schema.Type, of)
	case kind == reflect.Slice:
		compare(t, path+"[]", schema.Items.Value, of.Elem())
	case kind == reflect.Struct:
		unmatched := maps.Clone(schema.Properties)
		for _, field := range reflect.VisibleFields(of) {
			name, _, optional := strings.Cut(field.Tag.Get("json"), ",")
			if name == "" {
				continue
			}
			if unmatched[name] == nil || slices.Contains(schema.Required, name) == optional {
				t.Errorf("%s.%s must be described, with required being %t", path, name, !optional)
				continue
			}
			compare(t, path+"."+name, unmatched[name].Value, field.Type)
			delete(unmatched, name)
		}
		for name := range unmatched {
			t.Errorf("%s.%s matches no field", path, name)
		}
	}
}
