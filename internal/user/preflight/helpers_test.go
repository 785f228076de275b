package preflight

import (
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/remora-ray/remora/internal/model/change"
	"github.com/remora-ray/remora/internal/model/manifest"
)

const (
	template    = `template: {spec: {containers: [{name: ray, image: ray}]}}`
	workers     = `{groupName: cpu, replicas: 2, maxReplicas: 2, ` + template + `}`
	clusterSpec = `{headGroupSpec: {` + template + `}, workerGroupSpecs: [` + workers + `]}`
)

var (
	now = time.Date(2026, time.March, 1, 12, 30, 0, 0, time.UTC)
	// withoutTokens keeps the notes on closed clusters out of the tests that are about something else.
	withoutTokens = Options{Manifest: manifest.Options{NoDefaultToken: true}}
)

// parse returns an object with the name "it".
func parse[T any](t testing.TB, text string) *T {
	t.Helper()
	var object T
	if err := yaml.UnmarshalStrict([]byte("metadata: {name: it, uid: it, generation: 1}\n"+text), &object); err != nil {
		t.Fatal(err)
	}
	return &object
}

// inventoryOf lists copies of objects, for a user with every right.
func inventoryOf(objects ...change.Object) *inventory {
	found := &inventory{listed: map[string]bool{}}
	for _, source := range sources {
		found.listed[source.kind] = true
	}
	for _, object := range objects {
		found.add(change.Copy(object))
	}
	return found
}

// started returns objects with the children and status that the operator gave them an hour ago.
func started(objects ...change.Object) []change.Object {
	for range 2 { // A dry run does not reconcile the clusters that it creates.
		d := newDryRun(inventoryOf(objects...), withoutTokens, now.Add(-time.Hour))
		d.run()
		objects = nil
		for _, key := range slices.Sorted(slices.Values(d.store.ListKeys())) {
			objects = append(objects, d.store.find(key))
		}
	}
	return objects
}

// all returns the objects of a type, to be edited in place.
func all[T change.Object](objects []change.Object) (found []T) {
	for _, object := range objects {
		if object, ok := object.(T); ok {
			found = append(found, object)
		}
	}
	return found
}

// findingOn returns the finding on the first object of a kind that has the name "it".
func findingOn(t *testing.T, kind string, found *inventory) Finding {
	t.Helper()
	got := findings(found, withoutTokens, now)
	i := slices.IndexFunc(got, func(f Finding) bool { return f.Kind == kind && f.Name == "it" })
	if i < 0 {
		t.Fatalf("no finding on a %s among %+v", kind, got)
	}
	return got[i]
}

// expect requires that finding to have an effect, and a note with some text. Without a text, it may have no note.
func expect(t *testing.T, name, kind string, effect Effect, text string, objects ...change.Object) Finding {
	t.Helper()
	got := findingOn(t, kind, inventoryOf(objects...))
	notes := strings.Join(got.Notes, "; ")
	if got.Effect != effect || !strings.Contains(notes, text) || text == "" && notes != "" {
		t.Errorf("%s: got %s with %q, want %s with %q", name, got.Effect, notes, effect, text)
	}
	return got
}
