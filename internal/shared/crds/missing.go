package crds

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	rayv1 "github.com/remora-ray/remora/api/ray/v1"
)

var kinds = []reflect.Type{
	reflect.TypeFor[rayv1.RayCluster](),
	reflect.TypeFor[rayv1.RayJob](),
	reflect.TypeFor[rayv1.RayService](),
	reflect.TypeFor[rayv1.RayCronJob](),
}

// Gaps are the kinds and fields of this build that the installed CRDs lack, such as RayJob.status.head.
type Gaps []string

// Fatal reports whether the operator could not store its state: the API server drops what a schema
// lacks. A missing field of a spec only keeps users from setting it.
func (g Gaps) Fatal() bool {
	return slices.ContainsFunc(g, func(gap string) bool { return !strings.Contains(gap, ".spec.") })
}

func (g Gaps) String() string {
	const shown = 3
	if len(g) <= shown {
		return strings.Join(g, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(g[:shown], ", "), len(g)-shown)
}

// Missing compares the API's Go types with the schemas that the API server publishes. Every account
// may read those, also one that may not read CRDs. They trail a change of a CRD by a moment.
func Missing(ctx context.Context, config *rest.Config) (Gaps, error) {
	server, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	document, err := server.RESTClient().Get().AbsPath("/openapi/v3/apis", rayv1.GroupVersion.String()).
		SetHeader("Accept", "application/json").DoRaw(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the schemas of %s: %w", rayv1.GroupVersion, err)
	}
	return missingFrom(document)
}

type schema struct {
	Properties           map[string]*schema `json:"properties"`
	Items                *schema            `json:"items"`
	AdditionalProperties json.RawMessage    `json:"additionalProperties"`
}

func missingFrom(document []byte) (gaps Gaps, err error) {
	var published struct {
		Components struct {
			Schemas map[string]*schema `json:"schemas"`
		} `json:"components"`
	}
	if err := json.Unmarshal(document, &published); err != nil {
		return nil, fmt.Errorf("read the schemas of %s: %w", rayv1.GroupVersion, err)
	}
	for _, kind := range kinds {
		gaps = append(gaps, published.Components.Schemas["io.ray.v1."+kind.Name()].lacks(kind, kind.Name())...)
	}
	return gaps, nil
}

// lacks looks only into our own types. Kubernetes' own follow its releases, and not ours.
func (s *schema) lacks(typ reflect.Type, path string) (gaps Gaps) {
	switch {
	case s == nil:
		return Gaps{path}
	case typ.Kind() == reflect.Pointer:
		return s.lacks(typ.Elem(), path)
	case typ.Kind() == reflect.Slice:
		return s.Items.lacks(typ.Elem(), path)
	case typ.Kind() == reflect.Map:
		var values schema
		_ = json.Unmarshal(s.AdditionalProperties, &values) // Anything but a schema describes no field.
		return values.lacks(typ.Elem(), path)
	case typ.Kind() != reflect.Struct || typ.PkgPath() != kinds[0].PkgPath():
		return nil
	}
	for field := range typ.Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name == "" {
			gaps = append(gaps, s.lacks(field.Type, path)...)
		} else {
			gaps = append(gaps, s.Properties[name].lacks(field.Type, path+"."+name)...)
		}
	}
	return gaps
}
